"""Convolutions and pools: operators that slide a window over an image, in NHWC or NDHWC order."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import inf, nan

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.tosa.codegen.arithmetic import apply_scale, extreme, less, limits, saturated, wide, widened
from hsamd.lowering.tosa.codegen.context import MAX_ATTRIBUTE, LowerOp, OpContext
from hsamd.lowering.tosa.codegen.indexing import WorkItem, scaled
from hsamd.lowering.tosa.codegen.reductions import Products
from hsamd.lowering.tosa.codegen.tensors import FLOATS, NUMBERS, Shape, Tensor


class _Window:
    def __init__(self, op: OpContext, image: Tensor, kernel: Sequence[int]) -> None:
        self.image, self.kernel, rank = image, kernel, len(kernel)
        self.stride = op.integers("stride", rank, least=1)
        self.dilation = op.integers("dilation", rank, least=1) if "dilation" in op.op.attributes else [1] * rank
        self.pad = self._padding(op)

    def _padding(self, op: OpContext) -> list[int]:
        return op.integers("pad", 2 * len(self.kernel), least=0)

    def result_shape(self, channels: int) -> Shape:
        return self.image.shape[0], *map(self._size, range(len(self.kernel))), channels

    def _size(self, axis: int) -> int:
        padded = self.image.shape[1 + axis] + self.pad[2 * axis] + self.pad[2 * axis + 1]
        return (padded - 1 - (self.kernel[axis] - 1) * self.dilation[axis]) // self.stride[axis] + 1

    def taps(self, item: WorkItem, axis: int = 0) -> Iterator[tuple[list[Expr], list[Expr]]]:
        """A loop over the window, without the padding: the place in the image, and the place in the window."""
        if axis == len(self.kernel):
            yield [], []
            return
        for place, tap in self._along(item, axis):
            for places, taps in self.taps(item, axis + 1):
                yield [place, *places], [tap, *taps]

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


class _TransposedWindow(_Window):
    """Each pixel of the image spreads over a window of the result. A work-item finds the pixels that reach it."""

    def _padding(self, op: OpContext) -> list[int]:
        return op.integers("out_pad", 4, least=-MAX_ATTRIBUTE)

    def _size(self, axis: int) -> int:
        spread = (self.image.shape[1 + axis] - 1) * self.stride[axis] + self.kernel[axis]
        return spread + self.pad[2 * axis] + self.pad[2 * axis + 1]

    def _along(self, item: WorkItem, axis: int) -> Iterator[tuple[Expr, Expr]]:
        stride, end = self.stride[axis], item.coordinates[1 + axis] + -self.pad[2 * axis] % (1 << 32)
        for tap in item.each(self.kernel[axis]):
            start = end - tap  # If it wraps, it lies beyond the image.
            with item.b.if_((start % stride == 0) & (start / stride < self.image.shape[1 + axis])):
                yield start / stride, tap


def _convolution(op: OpContext, *, rank: int = 4, slide: type[_Window] = _Window, is_depthwise: bool = False) -> Tensor:
    products = Products(op, rank, 3)
    image, weights = products.left, products.right
    bias = op.input(2, 1, among=(t.I32, t.I64) if image.scalar.is_integer else FLOATS)
    if is_depthwise:
        *kernel, channels, copies = weights.shape
        filters = channels * copies
    else:
        filters, *kernel, channels = weights.shape
    window = slide(op, image, kernel)
    op.require(
        image.shape[-1] == channels, f"the input has {image.shape[-1]} channels, and the weights take {channels}"
    )
    op.require(bias.shape[0] in (1, filters), f"the bias has {bias.shape[0]} channels, and the weights give {filters}")

    def compute(item: WorkItem) -> Expr:
        batch, *_, filter_ = item.coordinates
        total = products.start(item)
        for place, tap in window.taps(item):
            for channel in [filter_ / copies] if is_depthwise else item.each(channels):
                entry = (*tap, channel, filter_ % copies) if is_depthwise else (filter_, *tap, channel)
                products.add(item, total, item.read(image, batch, *place, channel), item.read(weights, *entry))
        return (total.load() + item.read(bias, filter_).to(wide(products.scalar))).to(products.scalar)

    return op.add_node([*products.inputs, bias], products.scalar, window.result_shape(filters), compute)


def _pool_window(op: OpContext) -> _Window:
    window = _Window(op, op.input(0, 4, among=NUMBERS), op.integers("kernel", 2, least=1))
    fits = all(pad < window.kernel[side // 2] for side, pad in enumerate(window.pad))
    op.require(fits, f"the padding {window.pad} must be smaller than the kernel {window.kernel}")
    return window


def _avg_pool2d(op: OpContext) -> Tensor:
    window = _pool_window(op)
    image, scalar = window.image, window.image.scalar
    input_zero, output_zero = op.zero_point(1, scalar), op.zero_point(2, scalar)

    def compute(item: WorkItem) -> Expr:
        batch, *_, channel = item.coordinates
        total, count = item.b.variable(wide(scalar), 0), item.b.variable(t.U32, 0)
        for place, _tap in window.taps(item):
            value = widened(item.read(image, batch, *place, channel))
            total.store(total.load() + less(value, item.read_only_element(input_zero)))
            count.store(count.load() + 1)
        if not scalar.is_integer:
            return (total.load() / count.load().to(wide(scalar))).to(scalar)
        # TOSA divides by way of a reciprocal of 31 bits, which decides how halves are rounded.
        digits = (32 - item.b.clz(count.load() - 1)).to(t.I64)
        mean = apply_scale(total.load(), (((1 << 30) + 1) << digits) / count.load().to(t.I64), 30 + digits)
        return saturated(mean + item.read_only_element(output_zero).to(t.I64), scalar)

    return op.add_node([image, input_zero, output_zero], scalar, window.result_shape(image.shape[3]), compute)


def _max_pool2d(op: OpContext) -> Tensor:
    window, propagates_nan = _pool_window(op), op.propagates_nan
    image, scalar = window.image, window.image.scalar
    weakest = limits(scalar)[0] if scalar.is_integer else -inf if propagates_nan else nan

    def compute(item: WorkItem) -> Expr:
        batch, *_, channel = item.coordinates
        best = item.b.variable(wide(scalar), weakest)
        for place, _tap in window.taps(item):
            value = widened(item.read(image, batch, *place, channel))
            best.store(extreme(best.load(), value, largest=True, propagates_nan=propagates_nan))
        return best.load().to(scalar)

    return op.add_node([image], scalar, window.result_shape(image.shape[3]), compute)


LOWERINGS: dict[str, LowerOp] = {
    "avg_pool2d": _avg_pool2d,
    "conv2d": _convolution,
    "conv3d": partial(_convolution, rank=5),
    "depthwise_conv2d": partial(_convolution, is_depthwise=True),
    "max_pool2d": _max_pool2d,
    "transpose_conv2d": partial(_convolution, slide=_TransposedWindow),
}
