"""Convolutions and pools: operators that slide a window over an image in NHWC order."""

from collections.abc import Iterator, Sequence
from math import inf, nan

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.tosa.codegen.arithmetic import extreme
from hsamd.lowering.tosa.codegen.context import LowerOp, OpContext
from hsamd.lowering.tosa.codegen.indexing import WorkItem, scaled
from hsamd.lowering.tosa.codegen.tensors import Shape, Tensor


class _Window:
    def __init__(self, op: OpContext, image: Tensor, kernel: Sequence[int], dilation: Sequence[int] = (1, 1)) -> None:
        if image.scalar != t.F32:
            op.unsupported(f"operands of {image.scalar}")
        self.image, self.kernel, self.dilation = image, kernel, dilation
        self.stride, self.pad = op.integers("stride", 2, least=1), op.integers("pad", 4, least=0)

    def result_shape(self, channels: int) -> Shape:
        def size(axis: int) -> int:
            padded = self.image.shape[1 + axis] + self.pad[2 * axis] + self.pad[2 * axis + 1]
            return (padded - 1 - (self.kernel[axis] - 1) * self.dilation[axis]) // self.stride[axis] + 1

        return self.image.shape[0], size(0), size(1), channels

    def taps(self, item: WorkItem) -> Iterator[tuple[Expr, Expr, Expr, Expr]]:
        """A loop over the window, without the padding: the row and column in the image, then in the window."""
        for y, row in self._along(item, 0):
            for x, column in self._along(item, 1):
                yield y, x, row, column

    def _along(self, item: WorkItem, axis: int) -> Iterator[tuple[Expr, Expr]]:
        before, after = self.pad[2 * axis : 2 * axis + 2]
        start = scaled(item.coordinates[1 + axis], self.stride[axis])
        for tap in item.each(self.kernel[axis]):
            place = start + scaled(tap, self.dilation[axis])
            if before or after:
                place -= before  # It wraps, so one comparison finds the padding on both sides.
                with item.b.if_(place < self.image.shape[1 + axis]):
                    yield place, tap
            else:
                yield place, tap


def _convolution_operands(op: OpContext) -> list[Tensor]:
    image = op.input(0, rank=4)
    op.require_zero_points(3, 4)
    return [image, op.input(1, 4, image.scalar), op.input(2, 1, image.scalar)]


def _require_channels(op: OpContext, image: Tensor, bias: Tensor, taken: int, given: int) -> None:
    op.require(image.shape[3] == taken, f"the input has {image.shape[3]} channels, and the weights take {taken}")
    op.require(bias.shape[0] in (1, given), f"the bias has {bias.shape[0]} channels, and the weights give {given}")


def _conv2d(op: OpContext) -> Tensor:
    image, weights, bias = inputs = _convolution_operands(op)
    filters, height, width, channels = weights.shape
    window = _Window(op, image, (height, width), op.integers("dilation", 2, least=1))
    _require_channels(op, image, bias, channels, filters)

    def compute(item: WorkItem) -> Expr:
        batch, _, _, filter_ = item.coordinates
        total = item.b.variable(t.F32, 0)
        for y, x, row, column in window.taps(item):
            for channel in item.each(channels):
                weight = item.read(weights, filter_, row, column, channel)
                total.store(total.load() + item.read(image, batch, y, x, channel) * weight)
        return total.load() + item.read(bias, filter_)

    return op.add_node(inputs, t.F32, window.result_shape(filters), compute)


def _depthwise_conv2d(op: OpContext) -> Tensor:
    image, weights, bias = inputs = _convolution_operands(op)
    height, width, channels, multiplier = weights.shape
    window = _Window(op, image, (height, width), op.integers("dilation", 2, least=1))
    _require_channels(op, image, bias, channels, channels * multiplier)

    def compute(item: WorkItem) -> Expr:
        batch, _, _, filter_ = item.coordinates
        channel, copy = filter_ / multiplier, filter_ % multiplier
        total = item.b.variable(t.F32, 0)
        for y, x, row, column in window.taps(item):
            weight = item.read(weights, row, column, channel, copy)
            total.store(total.load() + item.read(image, batch, y, x, channel) * weight)
        return total.load() + item.read(bias, filter_)

    return op.add_node(inputs, t.F32, window.result_shape(channels * multiplier), compute)


def _pool_window(op: OpContext) -> _Window:
    window = _Window(op, op.input(0, rank=4), op.integers("kernel", 2, least=1))
    fits = all(pad < window.kernel[side // 2] for side, pad in enumerate(window.pad))
    op.require(fits, f"the padding {window.pad} must be smaller than the kernel {window.kernel}")
    return window


def _avg_pool2d(op: OpContext) -> Tensor:
    window = _pool_window(op)
    image = window.image
    op.require_zero_points(1, 2)

    def compute(item: WorkItem) -> Expr:
        batch, _, _, channel = item.coordinates
        total, count = item.b.variable(t.F32, 0), item.b.variable(t.U32, 0)
        for y, x, _, _ in window.taps(item):
            total.store(total.load() + item.read(image, batch, y, x, channel))
            count.store(count.load() + 1)
        return total.load() / count.load().to(t.F32)

    return op.add_node([image], t.F32, window.result_shape(image.shape[3]), compute)


def _max_pool2d(op: OpContext) -> Tensor:
    window, propagates_nan = _pool_window(op), op.propagates_nan
    image = window.image

    def compute(item: WorkItem) -> Expr:
        batch, _, _, channel = item.coordinates
        best = item.b.variable(t.F32, -inf if propagates_nan else nan)
        for y, x, _, _ in window.taps(item):
            value = item.read(image, batch, y, x, channel)
            best.store(extreme(best.load(), value, largest=True, propagates_nan=propagates_nan))
        return best.load()

    return op.add_node([image], t.F32, window.result_shape(image.shape[3]), compute)


LOWERINGS: dict[str, LowerOp] = {
    "avg_pool2d": _avg_pool2d,
    "conv2d": _conv2d,
    "depthwise_conv2d": _depthwise_conv2d,
    "max_pool2d": _max_pool2d,
}
