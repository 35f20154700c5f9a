"""Operators that move elements and compute nothing."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from operator import and_

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.tosa.codegen.context import LowerOp, OpContext
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.tensors import MAX_BUFFERS, Tensor, with_size

_INDEXES = (t.I32, t.I64)
_INFERRED = -1
"""In the shape operand of a reshape, slice or tile: what the other sizes leave, or the result's type says."""


def _rearranged(
    op: OpContext, source: Tensor, shape: Sequence[int], origin: Callable[[Sequence[Expr]], Sequence[Expr]]
) -> Tensor:
    """`origin` takes coordinates in the result to coordinates in the source."""
    return op.add_node([source], source.scalar, shape, lambda item: item.read(source, *origin(item.coordinates)))


def _reshape(op: OpContext) -> Tensor:
    source, sizes = op.input(0), op.constant_integers(1, getattr(op.op.operands[1].type, "rank", 0))
    rest = prod(source.shape) // max(prod(size for size in sizes if size != _INFERRED), 1)
    shape = tuple(rest if size == _INFERRED else size for size in sizes)
    fits = prod(shape) == prod(source.shape) and min(shape, default=1) > 0
    op.require(fits, f"{list(source.shape)} cannot be reshaped to {sizes}")
    return Tensor(source.storage, shape)


def _transpose(op: OpContext) -> Tensor:
    source = op.input(0)
    axes = list(range(len(source.shape)))
    order = op.integers("perms", len(axes), least=0)
    op.require(sorted(order) == axes, f"{order} is no permutation")
    shape = [source.shape[axis] for axis in order]
    moved = [axis for axis in order if source.shape[axis] > 1]
    if moved == sorted(moved):
        return Tensor(source.storage, tuple(shape))
    return _rearranged(op, source, shape, lambda at: [at[order.index(axis)] for axis in axes])


def _slice(op: OpContext) -> Tensor:
    source = op.input(0)
    starts, sizes = (op.constant_integers(index, len(source.shape)) for index in (1, 2))
    shape = [
        size if size != _INFERRED else op.stated_size(axis) or source.shape[axis] - starts[axis]
        for axis, size in enumerate(sizes)
    ]
    fits = all(0 <= start <= whole - size for start, size, whole in zip(starts, shape, source.shape, strict=True))
    op.require(fits, f"{list(shape)} from {starts} does not lie within {list(source.shape)}")
    return _rearranged(op, source, shape, lambda at: [x + start for x, start in zip(at, starts, strict=True)])


def _reverse(op: OpContext) -> Tensor:
    source = op.input(0)
    axis = op.axis(source)
    last = source.shape[axis] - 1
    return _rearranged(op, source, source.shape, lambda at: [*at[:axis], last - at[axis], *at[axis + 1 :]])


def _tile(op: OpContext) -> Tensor:
    source = op.input(0)
    multiples = op.constant_integers(1, len(source.shape))
    shape = [
        size * ((op.stated_size(axis) or 0) // size if times == _INFERRED else times)
        for axis, (size, times) in enumerate(zip(source.shape, multiples, strict=True))
    ]
    return _rearranged(op, source, shape, lambda at: [x % size for x, size in zip(at, source.shape, strict=True)])


def _pad(op: OpContext) -> Tensor:
    source = op.input(0)
    padding, filler = op.constant_integers(1, 2 * len(source.shape)), op.input(2, 1, source.scalar)
    op.require(min(padding, default=0) >= 0, f"the padding {padding} must not be negative")
    shape = [size + padding[2 * axis] + padding[2 * axis + 1] for axis, size in enumerate(source.shape)]

    def compute(item: WorkItem) -> Expr:
        b = item.b
        # The subtraction wraps, so one comparison finds the padding on both sides.
        inner = [x - before for x, before in zip(item.coordinates, padding[::2], strict=True)]
        within = (x < size for x, size in zip(inner, source.shape, strict=True))
        value = b.variable(source.scalar, item.read_only_element(filler))
        with b.if_(reduce(and_, within, b.constant(True, t.BOOL))):
            value.store(item.read(source, *inner))
        return value.load()

    return op.add_node([source, filler], source.scalar, shape, compute)


def _concat(op: OpContext) -> Tensor:
    first = op.input(0)
    axis = op.axis(first)
    parts = [op.input(index, len(first.shape), first.scalar) for index in range(len(op.op.operands))]
    for part in parts:
        fits = with_size(part.shape, axis) == with_size(first.shape, axis)
        op.require(fits, f"{list(first.shape)} and {list(part.shape)} differ along another axis than {axis}")
    at_once = MAX_BUFFERS - 1
    while len(parts) > 1:
        parts = [_joined(op, parts[start : start + at_once], axis) for start in range(0, len(parts), at_once)]
    return parts[0]


def _joined(op: OpContext, parts: Sequence[Tensor], axis: int) -> Tensor:
    first = parts[0]
    if len(parts) == 1:
        return first

    def compute(item: WorkItem) -> Expr:
        place, value = item.coordinates[axis], item.b.variable(first.scalar)
        for part in parts:
            with item.b.if_(place < part.shape[axis]):
                value.store(item.read_along(part, axis, place))
            place -= part.shape[axis]  # Once it has wrapped, it is within no later part.
        return value.load()

    shape = with_size(first.shape, axis, sum(part.shape[axis] for part in parts))
    return op.add_node(parts, first.scalar, shape, compute)


def _gather(op: OpContext) -> Tensor:
    values, indexes = op.input(0, rank=3), op.input(1, 2, among=_INDEXES)
    batches, rows, channels = values.shape
    op.require(indexes.shape[0] == batches, f"the values have {batches} batches, and the indices {indexes.shape[0]}")

    def compute(item: WorkItem) -> Expr:
        batch, place, channel = item.coordinates
        # TOSA leaves the result of a stray index open, but it must not reach outside the buffer.
        row = item.b.min(item.read(indexes, batch, place).to(t.U32), rows - 1)
        return item.read(values, batch, row, channel)

    return op.add_node([values, indexes], values.scalar, (*indexes.shape, channels), compute)


def _scatter(op: OpContext) -> Tensor:
    values, indexes = op.input(0, rank=3), op.input(1, 2, among=_INDEXES)
    updates, (batches, _, channels) = op.input(2, 3, values.scalar), values.shape
    fits = indexes.shape[0] == batches and updates.shape == (*indexes.shape, channels)
    op.require(fits, f"{list(updates.shape)} cannot go into {list(values.shape)} at {list(indexes.shape)} indices")

    def compute(item: WorkItem) -> Expr:
        batch, row, channel = item.coordinates
        value = item.b.variable(values.scalar, item.read(values, *item.coordinates))
        for place in item.each(indexes.shape[1]):
            with item.b.if_(item.read(indexes, batch, place) == row.to(indexes.scalar)):
                value.store(item.read(updates, batch, place, channel))
        return value.load()

    return op.add_node([values, indexes, updates], values.scalar, values.shape, compute)


LOWERINGS: dict[str, LowerOp] = {
    "concat": _concat,
    "gather": _gather,
    "identity": lambda op: op.input(0),
    "pad": _pad,
    "reshape": _reshape,
    "reverse": _reverse,
    "scatter": _scatter,
    "slice": _slice,
    "tile": _tile,
    "transpose": _transpose,
}
