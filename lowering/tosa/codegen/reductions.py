"""Operators that run along one axis: the reductions, argmax and matmul."""

import operator
from collections.abc import Callable
from functools import partial

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.tosa.codegen.arithmetic import extreme, is_nan, less, wide, widened
from hsamd.lowering.tosa.codegen.context import LowerOp, OpContext
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.tensors import BOOLS, FLOATS, NUMBERS, Scalars, Tensor, with_size


def _reduce(scalars: Scalars, combine: Callable[[Expr, Expr], Expr], op: OpContext) -> Tensor:
    source = op.input(0, among=scalars)
    axis = op.axis(source)

    def compute(item: WorkItem) -> Expr:
        # Starting from the first element needs no neutral one, which would depend on the type and the NaN mode.
        total = item.b.variable(wide(source.scalar), widened(item.read(source, *item.coordinates)))
        for index in item.each(source.shape[axis] - 1):
            total.store(combine(total.load(), widened(item.read_along(source, axis, index + 1))))
        return total.load().to(source.scalar)

    return op.add_node([source], source.scalar, with_size(source.shape, axis, 1), compute)


def _reduce_to_extreme(op: OpContext, *, largest: bool) -> Tensor:
    return _reduce(NUMBERS, partial(extreme, largest=largest, propagates_nan=op.propagates_nan), op)


def _argmax(op: OpContext) -> Tensor:
    source, scalar, propagates_nan = op.input(0, among=NUMBERS), op.result_scalar(t.I32, t.I64), op.propagates_nan
    axis = op.axis(source)

    def beats(value: Expr, best: Expr) -> Expr:
        """Never on a tie, so the first of equals wins; two NaNs are a tie."""
        if source.scalar.is_integer:
            return value > best
        nan, number = (value, best) if propagates_nan else (best, value)
        return value.builder.select(is_nan(value) | is_nan(best), is_nan(nan) & ~is_nan(number), value > best)

    def compute(item: WorkItem) -> Expr:
        b, before, after = item.b, item.coordinates[:axis], item.coordinates[axis:]
        best = b.variable(wide(source.scalar), widened(item.read(source, *before, b.constant(0, t.U32), *after)))
        winner = b.variable(t.U32, 0)
        for index in item.each(source.shape[axis]):
            value = widened(item.read(source, *before, index, *after))
            with b.if_(beats(value, best.load())):
                best.store(value)
                winner.store(index)
        return winner.load().to(scalar)

    return op.add_node([source], scalar, with_size(source.shape, axis), compute)


class Products:
    """What matmul and the convolutions share: a sum of products of two operands, each less its zero point."""

    def __init__(self, op: OpContext, rank: int, first_zero_point: int) -> None:
        self.left = op.input(0, rank, among=NUMBERS)
        is_integer = self.left.scalar.is_integer
        self.right = op.input(1, rank, among=(t.I8, self.left.scalar) if is_integer else (self.left.scalar,))
        self.scalar = op.result_scalar(*(t.I32, t.I64) if is_integer else FLOATS)
        sides = enumerate((self.left, self.right), first_zero_point)
        self._zero_points = [op.zero_point(index, side.scalar) for index, side in sides]
        self.inputs = [self.left, self.right, *self._zero_points]

    def start(self, item: WorkItem) -> Expr:
        return item.b.variable(wide(self.scalar), 0)

    def add(self, item: WorkItem, total: Expr, *factors: Expr) -> None:
        x, y = (
            less(factor.to(wide(self.scalar)), item.read_only_element(zero_point))
            for factor, zero_point in zip(factors, self._zero_points, strict=True)
        )
        total.store(total.load() + x * y)


def _matmul(op: OpContext) -> Tensor:
    products = Products(op, 3, 2)
    left, right = products.left, products.right
    batches, rows, depth = left.shape
    op.require(right.shape[:2] == (batches, depth), f"{list(left.shape)} cannot be multiplied by {list(right.shape)}")

    def compute(item: WorkItem) -> Expr:
        batch, row, column = item.coordinates
        total = products.start(item)
        for index in item.each(depth):
            products.add(item, total, item.read(left, batch, row, index), item.read(right, batch, index, column))
        return total.load().to(products.scalar)

    return op.add_node(products.inputs, products.scalar, (batches, rows, right.shape[2]), compute)


LOWERINGS: dict[str, LowerOp] = {
    "argmax": _argmax,
    "matmul": _matmul,
    "reduce_all": partial(_reduce, BOOLS, operator.and_),
    "reduce_any": partial(_reduce, BOOLS, operator.or_),
    "reduce_max": partial(_reduce_to_extreme, largest=True),
    "reduce_min": partial(_reduce_to_extreme, largest=False),
    "reduce_product": partial(_reduce, NUMBERS, operator.mul),
    "reduce_sum": partial(_reduce, NUMBERS, operator.add),
}
