"""`resize`: an image sampled at other places."""

from typing import NamedTuple

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.tosa.codegen.arithmetic import wide
from hsamd.lowering.tosa.codegen.context import MAX_INTEGER, LowerOp, OpContext
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.tensors import FLOATS, NUMBERS, Tensor


class _Axis(NamedTuple):
    """Pixel i of the result lies at (i * step + offset) / unit in the image."""

    size: int
    unit: int
    step: int
    offset: int
    border: int

    @property
    def span(self) -> int:
        return (self.size - 1) * self.unit - self.offset + self.border

    def neighbours(self, coordinate: Expr) -> tuple[Expr, Expr, Expr]:
        """The pixels on either side, and the distance from the first in parts of `unit`."""
        b, place = coordinate.builder, coordinate * self.step + (self.offset + self.unit)  # So that it is not negative.
        second = place / self.unit
        return b.min(b.max(second, 1) - 1, self.size - 1), b.min(second, self.size - 1), place % self.unit

    def blend(self, first: Expr, second: Expr, distance: Expr) -> Expr:
        """Integers come out multiplied by `unit`."""
        scalar = t.element_of(first.type)
        whole, part = (self.unit, distance.to(scalar)) if scalar.is_integer else (1, distance.to(scalar) / self.unit)
        return first * (whole - part) + second * part


def _resize(op: OpContext) -> Tensor:
    image, is_bilinear = op.input(0, 4, among=NUMBERS), op.op.attributes.get("mode") == "BILINEAR"
    scale, offsets, borders = op.constant_integers(1, 4), op.constant_integers(2, 2), op.constant_integers(3, 2)
    rows, columns = axes = list(map(_Axis, image.shape[1:3], scale[::2], scale[1::2], offsets, borders))
    for axis in axes:
        fits = min(axis.unit, axis.step) > 0 and 0 <= axis.offset + axis.unit <= MAX_INTEGER - max(axis.span, axis.step)
        op.require(fits, f"the scale {scale} or the offset {offsets} is out of range")
    scalar = image.scalar
    if is_bilinear:
        scalar = op.result_scalar(*(t.I32, t.I64) if scalar.is_integer else FLOATS)

    def compute(item: WorkItem) -> Expr:
        batch, row, column, channel = item.coordinates
        (top, bottom, down), (left, right, across) = rows.neighbours(row), columns.neighbours(column)
        if not is_bilinear:
            y = item.b.select(2 * down >= rows.unit, bottom, top)
            return item.read(image, batch, y, item.b.select(2 * across >= columns.unit, right, left), channel)

        def in_row(y: Expr) -> Expr:
            first, second = (item.read(image, batch, y, x, channel).to(wide(scalar)) for x in (left, right))
            return columns.blend(first, second, across)

        return rows.blend(in_row(top), in_row(bottom), down).to(scalar)

    shape = (image.shape[0], *(axis.span // axis.step + 1 for axis in axes), image.shape[3])
    return op.add_node([image], scalar, shape, compute)


LOWERINGS: dict[str, LowerOp] = {"resize": _resize}
