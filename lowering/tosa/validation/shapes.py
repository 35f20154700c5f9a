"""Whether the shapes of an operation's operands and results fit together.

This is what MLIR checks as it parses, and never more: where mlir-opt accepts a doubtful shape, so do we.
That leaves out `matmul` altogether.
"""

from collections.abc import Callable, Sequence

from hsamd.lowering.tosa.graph import PartialShape, ShapeType, TensorType, are_compatible, element_count
from hsamd.lowering.tosa.validation.op_view import Messages, OpView, format_shape, shape_of

KERNEL_AXES = {
    "tosa.conv2d": (1, 2),
    "tosa.conv3d": (1, 2, 3),
    "tosa.depthwise_conv2d": (0, 1),
    "tosa.transpose_conv2d": (1, 2),
}
"""Where a convolution's weight has the sizes of its window."""
_UNKNOWN = -(1 << 63)
"""MLIR's number for a size that is not known."""


def shapes(view: OpView) -> Messages:
    traits = view.operator.traits
    if "same_shape" in traits:
        yield from _same_shape(view)
    elif "broadcast" in traits:
        yield from _broadcast(view)
    if view.op.name in _RULES:
        yield from _RULES[view.op.name](view)


def _result(view: OpView, wanted: Sequence[int | None] | None) -> Messages:
    for field, value in zip(view.operator.results, view.op.results, strict=True):
        shape = shape_of(value)
        if wanted is not None and not are_compatible(shape, tuple(wanted)):
            yield f"{field.name} has the shape {format_shape(shape)}, but must have {format_shape(tuple(wanted))}"


def _agree(what: str, *sizes: int | None) -> Messages:
    if len(known := dict.fromkeys(size for size in sizes if size is not None)) > 1:
        yield f"{what} differ: {' and '.join(map(str, known))}"


def _same_shape(view: OpView) -> Messages:
    alike = [shape_of(value) for field, value in view.values if field.kind not in ("scalar", "1d")]
    if odd := [shape for shape in alike[1:] if not are_compatible(alike[0], shape)]:
        yield f"the shapes {format_shape(alike[0])} and {format_shape(odd[0])} must be the same"


def _same_rank(view: OpView) -> Messages:
    shape = shape_of(view.op.operands[0])
    return _result(view, shape and [None] * len(shape))


def _broadcast(view: OpView) -> Messages:
    is_mul = view.op.name == "tosa.mul"
    operands = view.op.operands[:2] if is_mul else view.op.operands
    ranked = [shape for value in operands if (shape := shape_of(value)) is not None]
    if len(set(map(len, ranked))) > 1 or any(len(set(sizes) - {1, None}) > 1 for sizes in zip(*ranked, strict=True)):
        yield f"{' and '.join(map(format_shape, ranked))} do not broadcast: they need one rank, and sizes equal or 1"
    elif ranked:
        is_checked = len(ranked) == len(operands) and not is_mul
        wanted = [
            max(filter(None, sizes)) if is_checked and all(sizes) else None for sizes in zip(*ranked, strict=True)
        ]
        yield from _result(view, wanted)


def _along_axis(rule: Callable[[OpView, PartialShape, int], Messages]) -> Callable[[OpView], Messages]:
    def check(view: OpView) -> Messages:
        shape, axis = shape_of(view.op.operands[0]), view.attributes["axis"]
        if shape is not None and 0 <= axis < len(shape):
            yield from rule(view, shape, axis)
        elif shape is not None:
            yield f"axis is {axis}, but must be from 0 to {len(shape) - 1}"

    return check


def _concat(view: OpView, first: PartialShape, axis: int) -> Messages:
    wanted, parts = [*first[:axis], None, *first[axis + 1 :]], list(map(shape_of, view.op.operands))
    if odd := [shape for shape in parts if not are_compatible(shape, tuple(wanted))]:
        yield f"the shapes {format_shape(first)} and {format_shape(odd[0])} differ in more than axis {axis}"
    elif all(sizes := [shape[axis] if shape else None for shape in parts]):
        wanted[axis] = sum(filter(None, sizes))
        yield from _result(view, wanted)


def _shape_lengths(view: OpView, length: int) -> Messages:
    for field, value in view.values:
        if isinstance(value.type, ShapeType) and value.type.rank != length:
            yield f"{field.name} has {value.type.rank} entries, but must have {length}"


def _pad(view: OpView) -> Messages:
    shape = view.shape("input1")
    if shape is None or view.shape("output") is None:
        return
    yield from _shape_lengths(view, 2 * len(shape))
    if padding := view.integers("padding", 2 * len(shape)):
        sides = zip(shape, padding[::2], padding[1::2], strict=True)
        yield from _result(view, [size + a + b if size and min(a, b) >= 0 else None for size, a, b in sides])


def _reshape(view: OpView) -> Messages:
    before, after = view.shape("input1"), view.shape("output")
    yield from _agree("the numbers of elements of input1 and output", element_count(before), element_count(after))
    if after is not None:
        yield from _shape_lengths(view, len(after))
        if sizes := view.integers("shape", len(after)):
            yield from _result(view, [size if size >= 0 else None for size in sizes])
            yield from _new_sizes(sizes, element_count(before))


def _new_sizes(sizes: list[int], count: int | None) -> Messages:
    known = element_count(tuple(size for size in sizes if size > 0)) or 1
    if sizes.count(-1) > 1 or any(_UNKNOWN < size < -1 for size in sizes):
        yield f"shape is {sizes}, but may only have one negative size, which is -1"
    elif count is not None and (known != count if min(sizes) > 0 else known > count):
        yield f"shape is {sizes}, but input1 has {count} elements"


def _slice_or_tile(view: OpView) -> Messages:
    if shape := view.shape("input1"):
        yield from _shape_lengths(view, len(shape))
        yield from _same_rank(view)


def _transpose(view: OpView) -> Messages:
    shape, order = view.shape("input1"), view.attributes["perms"]
    if sorted(order) != list(range(len(shape or order))):
        yield f"perms is {order}, but must have each of 0 to {len(shape or order) - 1} once"
    elif shape:
        yield from _result(view, [shape[axis] for axis in order])


def _fft(view: OpView) -> Messages:
    real, last = (view.sizes(view.operator.operands[index].name, 3)[1:] for index in (0, -1))
    for what, known, size in zip(("height", "width"), real, last, strict=True):
        if known and size and size.bit_count() > 1:
            yield f"the input's {what} is {size}, but must be a power of two"


def _real_fft(view: OpView) -> Messages:
    yield from _fft(view)
    batch, height, width = view.sizes("input_real", 3)
    if view.shape("output_real"):
        yield from _result(view, (batch, height, width and width // 2 + 1))


def _rescale(view: OpView) -> Messages:
    shape = view.shape("input")
    if shape == () and view.attributes["per_channel"] and view.shape("output") is not None:
        yield "per_channel needs an input of rank 1 or more"
    if not shape or not view.shape("output"):
        return
    channels = shape[-1] if view.attributes["per_channel"] else 1
    for name in ("multiplier", "shift"):
        yield from _agree(f"the length of {name} and the number of scales", *view.sizes(name, 1), channels)


def _gather(view: OpView) -> Messages:
    values, indices = view.sizes("values", 3), view.sizes("indices", 2)
    yield from _agree("the batch sizes of values and indices", values[0], indices[0])
    yield from _result(view, (*indices, values[2]))


def _scatter(view: OpView) -> Messages:
    values, indices, given = view.sizes("values_in", 3), view.sizes("indices", 2), view.sizes("input", 3)
    result = view.sizes("values_out", 3)
    yield from _agree("the batch sizes", values[0], indices[0], given[0], result[0])
    yield from _agree("the rows of values_in and values_out", values[1], result[1])
    yield from _agree("the widths of indices and input", indices[1], given[1])
    yield from _agree("the channels", values[2], given[2], result[2])
    if (rows := values[1] or result[1]) and (width := indices[1] or given[1]) and width > rows:
        yield f"indices has {width} places in a batch, but values_in has only {rows} rows"


def _sliding_window(view: OpView, window: PartialShape, dilation: Sequence[int]) -> Messages:
    """The result's height and width, and depth if it has one."""
    pad, stride = view.attributes["pad"], view.attributes["stride"]
    if min(pad) < 0 or min(*stride, *dilation, *(size for size in window if size is not None)) < 1:
        yield "pad must be at least 0, and kernel, stride and dilation at least 1"
        return
    wanted: list[int | None] = [None] * (len(window) + 2)
    for index, (size, taps) in enumerate(zip(view.sizes("input", len(wanted))[1:-1], window, strict=True)):
        if size and taps and view.shape("output"):
            span = size - 1 + pad[2 * index] + pad[2 * index + 1] - (taps - 1) * dilation[index]
            if span % stride[index]:
                yield f"the window moves {span} along dimension {index + 1}, no multiple of the stride {stride[index]}"
            else:
                wanted[index + 1] = span // stride[index] + 1
    yield from _result(view, wanted)


def _pool(view: OpView) -> Messages:
    kernel, pad = view.attributes["kernel"], view.attributes["pad"]
    if any(amount >= kernel[index // 2] for index, amount in enumerate(pad)):
        yield f"pad is {pad}, but must be smaller than the kernel, {kernel}"
    yield from _sliding_window(view, tuple(kernel), (1, 1))


def _convolution(view: OpView) -> Messages:
    axes = KERNEL_AXES[view.op.name]
    weight = view.sizes("weight", len(axes) + 2)
    yield from _sliding_window(view, tuple(weight[axis] for axis in axes), view.attributes["dilation"])
    yield from _bias(view)


def _transposed_convolution(view: OpView) -> Messages:
    pad, stride = view.attributes["out_pad"], view.attributes["stride"]
    if min(stride) < 1:
        yield f"stride is {stride}, but must be at least 1"
    window = view.sizes("weight", 4)[1:3]
    if any((taps := window[index // 2]) and amount <= -taps for index, amount in enumerate(pad)):
        yield f"out_pad is {pad}, but must take off less than the kernel, {format_shape(window)}"
    sides = zip(view.sizes("input", 4)[1:3], window, stride, pad[::2], pad[1::2], strict=True)
    wanted = [size and taps and (size - 1) * step + before + after + taps for size, taps, step, before, after in sides]
    yield from _result(view, (None, *wanted, None))
    yield from _bias(view)


def _bias(view: OpView) -> Messages:
    if (bias := view.sizes("bias", 1)[0]) != 1:
        yield from _agree("the channels of bias and output", bias, view.sizes("output", 1)[-1])


def _constant(view: OpView) -> Messages:
    stated, result = getattr(view.attributes["values"], "type", None), view.op.results[0].type
    if isinstance(stated, TensorType) and isinstance(result, TensorType):
        is_alike = stated.element == result.element or result.element.quantisation
        if stated.shape != result.shape or not is_alike:
            yield f"values is a {stated}, but the result is a {result}"
    elif isinstance(stated, TensorType) and isinstance(result, ShapeType):
        if stated.element.name != "index" or len(stated.shape or ()) != 1:
            yield f"values is a {stated}, but must be a tensor of index, of rank 1"
        elif result.rank:
            yield from _agree("the lengths of values and the result", element_count(stated.shape), result.rank)
    elif stated is not None:
        yield f"values is a {stated}, but must be a tensor"


_REDUCTIONS = [f"tosa.reduce_{name}" for name in ("all", "any", "max", "min", "product", "sum")]
_RULES: dict[str, Callable[[OpView], Messages]] = {
    **dict.fromkeys(["tosa.negate", "tosa.table", "tosa.apply_scale"], _same_shape),
    **dict.fromkeys(["tosa.slice", "tosa.tile"], _slice_or_tile),
    **dict.fromkeys(["tosa.avg_pool2d", "tosa.max_pool2d"], _pool),
    **dict.fromkeys(["tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d"], _convolution),
    **dict.fromkeys(["tosa.const", "tosa.const_shape"], _constant),
    **dict.fromkeys(
        _REDUCTIONS, _along_axis(lambda view, shape, axis: _result(view, (*shape[:axis], 1, *shape[axis + 1 :])))
    ),
    "tosa.argmax": _along_axis(lambda view, shape, axis: _result(view, shape[:axis] + shape[axis + 1 :])),
    "tosa.reverse": _along_axis(lambda view, *_: _same_rank(view)),
    "tosa.concat": _along_axis(_concat),
    "tosa.mul": _broadcast,
    "tosa.pad": _pad,
    "tosa.reshape": _reshape,
    "tosa.transpose": _transpose,
    "tosa.fft2d": _fft,
    "tosa.rfft2d": _real_fft,
    "tosa.rescale": _rescale,
    "tosa.transpose_conv2d": _transposed_convolution,
    "tosa.gather": _gather,
    "tosa.scatter": _scatter,
}
