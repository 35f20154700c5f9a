"""Operators that run along one axis: the reductions, argmax and matmul."""

import operator
from collections.abc import Callable
from functools import partial

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.tosa.codegen.arithmetic import extreme, is_nan
from hsamd.lowering.tosa.codegen.context import LowerOp, OpContext
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.tensors import Tensor, with_size


def _numbers(op: OpContext, rank: int | None = None) -> Tensor:
    tensor = op.input(0, rank)
    if tensor.scalar == t.BOOL:
        op.unsupported("operands of bool")
    return tensor


def _reduce(combine: Callable[[Expr, Expr], Expr], op: OpContext, *, of_bools: bool = False) -> Tensor:
    source = op.input(0, scalar=t.BOOL) if of_bools else _numbers(op)
    axis = op.axis(source)

    def compute(item: WorkItem) -> Expr:
        # Starting from the first element needs no neutral one, which would depend on the type and the NaN mode.
        total = item.b.variable(source.scalar, item.read(source, *item.coordinates))
        for index in item.each(source.shape[axis] - 1):
            total.store(combine(total.load(), item.read_along(source, axis, index + 1)))
        return total.load()

    return op.add_node([source], source.scalar, with_size(source.shape, axis, 1), compute)


def _reduce_to_extreme(op: OpContext, *, largest: bool) -> Tensor:
    return _reduce(partial(extreme, largest=largest, propagates_nan=op.propagates_nan), op)


def _argmax(op: OpContext) -> Tensor:
    source, propagates_nan = _numbers(op), op.propagates_nan
    axis = op.axis(source)

    def beats(value: Expr, best: Expr) -> Expr:
        """Never on a tie, so the first of equals wins; two NaNs are a tie."""
        if source.scalar != t.F32:
            return value > best
        nan, number = (value, best) if propagates_nan else (best, value)
        return value.builder.select(is_nan(value) | is_nan(best), is_nan(nan) & ~is_nan(number), value > best)

    def compute(item: WorkItem) -> Expr:
        b, before, after = item.b, item.coordinates[:axis], item.coordinates[axis:]
        best = b.variable(source.scalar, item.read(source, *before, b.constant(0, t.U32), *after))
        winner = b.variable(t.U32, 0)
        for index in item.each(source.shape[axis]):
            value = item.read(source, *before, index, *after)
            with b.if_(beats(value, best.load())):
                best.store(value)
                winner.store(index)
        return winner.load().to(t.I32)

    return op.add_node([source], t.I32, with_size(source.shape, axis), compute)


def _matmul(op: OpContext) -> Tensor:
    left = _numbers(op, rank=3)
    right = op.input(1, 3, left.scalar)
    op.require_zero_points(2, 3)
    batches, rows, depth = left.shape
    op.require(right.shape[:2] == (batches, depth), f"{list(left.shape)} cannot be multiplied by {list(right.shape)}")

    def compute(item: WorkItem) -> Expr:
        batch, row, column = item.coordinates
        total = item.b.variable(left.scalar, 0)
        for index in item.each(depth):
            total.store(total.load() + item.read(left, batch, row, index) * item.read(right, batch, index, column))
        return total.load()

    return op.add_node([left, right], left.scalar, (batches, rows, right.shape[2]), compute)


LOWERINGS: dict[str, LowerOp] = {
    "argmax": _argmax,
    "matmul": _matmul,
    "reduce_all": partial(_reduce, operator.and_, of_bools=True),
    "reduce_any": partial(_reduce, operator.or_, of_bools=True),
    "reduce_max": partial(_reduce_to_extreme, largest=True),
    "reduce_min": partial(_reduce_to_extreme, largest=False),
    "reduce_product": partial(_reduce, operator.mul),
    "reduce_sum": partial(_reduce, operator.add),
}
