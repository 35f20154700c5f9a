"""Whether the shapes of an operation's operands and results fit together.

This is what MLIR checks as it parses, and never more: where mlir-opt accepts a doubtful shape, so do we.
That leaves out `matmul` altogether.
"""

from collections.abc import Callable, Sequence

from hsamd.lowering.tosa.graph import ShapeType, TensorType
from hsamd.lowering.tosa.validation.subject import (
    Complaints,
    Shape,
    Subject,
    are_compatible,
    element_count,
    shape_of,
    spelt,
)

KERNEL_AXES = {
    "tosa.conv2d": (1, 2),
    "tosa.conv3d": (1, 2, 3),
    "tosa.depthwise_conv2d": (0, 1),
    "tosa.transpose_conv2d": (1, 2),
}
"""Where a convolution's weight has the sizes of its window."""
_UNKNOWN = -(1 << 63)
"""MLIR's number for a size that is not known."""


def shapes(subject: Subject) -> Complaints:
    traits = subject.operator.traits
    if "same_shape" in traits:
        yield from _same_shape(subject)
    elif "broadcast" in traits:
        yield from _broadcast(subject)
    if subject.op.name in _RULES:
        yield from _RULES[subject.op.name](subject)


def _result(subject: Subject, wanted: Sequence[int | None] | None) -> Complaints:
    for field, value in zip(subject.operator.results, subject.op.results, strict=True):
        if wanted is not None and not are_compatible(shape_of(value), tuple(wanted)):
            yield f"{field.name} has the shape {spelt(shape_of(value))}, but must have {spelt(tuple(wanted))}"


def _agree(what: str, *sizes: int | None) -> Complaints:
    if len(known := dict.fromkeys(size for size in sizes if size is not None)) > 1:
        yield f"{what} differ: {' and '.join(map(str, known))}"


def _same_shape(subject: Subject) -> Complaints:
    alike = [shape_of(value) for field, value in subject.values if field.kind not in ("scalar", "1d")]
    if odd := [shape for shape in alike[1:] if not are_compatible(alike[0], shape)]:
        yield f"the shapes {spelt(alike[0])} and {spelt(odd[0])} must be the same"


def _same_rank(subject: Subject) -> Complaints:
    shape = shape_of(subject.op.operands[0])
    return _result(subject, shape and [None] * len(shape))


def _broadcast(subject: Subject) -> Complaints:
    is_mul = subject.op.name == "tosa.mul"
    operands = subject.op.operands[:2] if is_mul else subject.op.operands
    ranked = [shape for value in operands if (shape := shape_of(value)) is not None]
    if len(set(map(len, ranked))) > 1 or any(len(set(sizes) - {1, None}) > 1 for sizes in zip(*ranked, strict=True)):
        yield f"{' and '.join(map(spelt, ranked))} do not broadcast: they need one rank, and sizes equal or 1"
    elif ranked:
        is_checked = len(ranked) == len(operands) and not is_mul
        wanted = [
            max(filter(None, sizes)) if is_checked and all(sizes) else None for sizes in zip(*ranked, strict=True)
        ]
        yield from _result(subject, wanted)


def _along_axis(rule: Callable[[Subject, Shape, int], Complaints]) -> Callable[[Subject], Complaints]:
    def check(subject: Subject) -> Complaints:
        shape, axis = shape_of(subject.op.operands[0]), subject.attributes["axis"]
        if shape is not None and 0 <= axis < len(shape):
            yield from rule(subject, shape, axis)
        elif shape is not None:
            yield f"axis is {axis}, but must be from 0 to {len(shape) - 1}"

    return check


def _concat(subject: Subject, first: Shape, axis: int) -> Complaints:
    wanted, parts = [*first[:axis], None, *first[axis + 1 :]], list(map(shape_of, subject.op.operands))
    if odd := [shape for shape in parts if not are_compatible(shape, tuple(wanted))]:
        yield f"the shapes {spelt(first)} and {spelt(odd[0])} differ in more than axis {axis}"
    elif all(sizes := [shape[axis] if shape else None for shape in parts]):
        wanted[axis] = sum(filter(None, sizes))
        yield from _result(subject, wanted)


def _shape_lengths(subject: Subject, length: int) -> Complaints:
    for field, value in subject.values:
        if isinstance(value.type, ShapeType) and value.type.rank != length:
            yield f"{field.name} has {value.type.rank} entries, but must have {length}"


def _pad(subject: Subject) -> Complaints:
    shape = subject.shape("input1")
    if shape is None or subject.shape("output") is None:
        return
    yield from _shape_lengths(subject, 2 * len(shape))
    if padding := subject.integers("padding", 2 * len(shape)):
        sides = zip(shape, padding[::2], padding[1::2], strict=True)
        yield from _result(subject, [size + a + b if size and min(a, b) >= 0 else None for size, a, b in sides])


def _reshape(subject: Subject) -> Complaints:
    before, after = subject.shape("input1"), subject.shape("output")
    yield from _agree("the numbers of elements of input1 and output", element_count(before), element_count(after))
    if after is not None:
        yield from _shape_lengths(subject, len(after))
        if sizes := subject.integers("shape", len(after)):
            yield from _result(subject, [size if size >= 0 else None for size in sizes])
            yield from _new_sizes(sizes, element_count(before))


def _new_sizes(sizes: list[int], count: int | None) -> Complaints:
    known = element_count(tuple(size for size in sizes if size > 0)) or 1
    if sizes.count(-1) > 1 or any(_UNKNOWN < size < -1 for size in sizes):
        yield f"shape is {sizes}, but may only have one negative size, which is -1"
    elif count is not None and (known != count if min(sizes) > 0 else known > count):
        yield f"shape is {sizes}, but input1 has {count} elements"


def _slice_or_tile(subject: Subject) -> Complaints:
    if shape := subject.shape("input1"):
        yield from _shape_lengths(subject, len(shape))
        yield from _same_rank(subject)


def _transpose(subject: Subject) -> Complaints:
    shape, order = subject.shape("input1"), subject.attributes["perms"]
    if sorted(order) != list(range(len(shape or order))):
        yield f"perms is {order}, but must have each of 0 to {len(shape or order) - 1} once"
    elif shape:
        yield from _result(subject, [shape[axis] for axis in order])


def _fft(subject: Subject) -> Complaints:
    real, last = (subject.sizes(subject.operator.operands[index].name, 3)[1:] for index in (0, -1))
    for what, known, size in zip(("height", "width"), real, last, strict=True):
        if known and size and size.bit_count() > 1:
            yield f"the input's {what} is {size}, but must be a power of two"


def _real_fft(subject: Subject) -> Complaints:
    yield from _fft(subject)
    batch, height, width = subject.sizes("input_real", 3)
    if subject.shape("output_real"):
        yield from _result(subject, (batch, height, width and width // 2 + 1))


def _rescale(subject: Subject) -> Complaints:
    shape = subject.shape("input")
    if shape == () and subject.attributes["per_channel"] and subject.shape("output") is not None:
        yield "per_channel needs an input of rank 1 or more"
    if not shape or not subject.shape("output"):
        return
    channels = shape[-1] if subject.attributes["per_channel"] else 1
    for name in ("multiplier", "shift"):
        yield from _agree(f"the length of {name} and the number of scales", *subject.sizes(name, 1), channels)


def _gather(subject: Subject) -> Complaints:
    values, indices = subject.sizes("values", 3), subject.sizes("indices", 2)
    yield from _agree("the batch sizes of values and indices", values[0], indices[0])
    yield from _result(subject, (*indices, values[2]))


def _scatter(subject: Subject) -> Complaints:
    values, indices, given = subject.sizes("values_in", 3), subject.sizes("indices", 2), subject.sizes("input", 3)
    result = subject.sizes("values_out", 3)
    yield from _agree("the batch sizes", values[0], indices[0], given[0], result[0])
    yield from _agree("the rows of values_in and values_out", values[1], result[1])
    yield from _agree("the widths of indices and input", indices[1], given[1])
    yield from _agree("the channels", values[2], given[2], result[2])
    if (rows := values[1] or result[1]) and (width := indices[1] or given[1]) and width > rows:
        yield f"indices has {width} places in a batch, but values_in has only {rows} rows"


def _sliding_window(subject: Subject, window: Shape, dilation: Sequence[int]) -> Complaints:
    """The result's height and width, and depth if it has one."""
    pad, stride = subject.attributes["pad"], subject.attributes["stride"]
    if min(pad) < 0 or min(*stride, *dilation, *(size for size in window if size is not None)) < 1:
        yield "pad must be at least 0, and kernel, stride and dilation at least 1"
        return
    wanted: list[int | None] = [None] * (len(window) + 2)
    for index, (size, taps) in enumerate(zip(subject.sizes("input", len(wanted))[1:-1], window, strict=True)):
        if size and taps and subject.shape("output"):
            span = size - 1 + pad[2 * index] + pad[2 * index + 1] - (taps - 1) * dilation[index]
            if span % stride[index]:
                yield f"the window moves {span} along dimension {index + 1}, no multiple of the stride {stride[index]}"
            else:
                wanted[index + 1] = span // stride[index] + 1
    yield from _result(subject, wanted)


def _pool(subject: Subject) -> Complaints:
    kernel, pad = subject.attributes["kernel"], subject.attributes["pad"]
    if any(amount >= kernel[index // 2] for index, amount in enumerate(pad)):
        yield f"pad is {pad}, but must be smaller than the kernel, {kernel}"
    yield from _sliding_window(subject, tuple(kernel), (1, 1))


def _convolution(subject: Subject) -> Complaints:
    axes = KERNEL_AXES[subject.op.name]
    weight = subject.sizes("weight", len(axes) + 2)
    yield from _sliding_window(subject, tuple(weight[axis] for axis in axes), subject.attributes["dilation"])
    yield from _bias(subject)


def _transposed_convolution(subject: Subject) -> Complaints:
    pad, stride = subject.attributes["out_pad"], subject.attributes["stride"]
    if min(stride) < 1:
        yield f"stride is {stride}, but must be at least 1"
    window = subject.sizes("weight", 4)[1:3]
    if any((taps := window[index // 2]) and amount <= -taps for index, amount in enumerate(pad)):
        yield f"out_pad is {pad}, but must take off less than the kernel, {spelt(window)}"
    sides = zip(subject.sizes("input", 4)[1:3], window, stride, pad[::2], pad[1::2], strict=True)
    wanted = [size and taps and (size - 1) * step + before + after + taps for size, taps, step, before, after in sides]
    yield from _result(subject, (None, *wanted, None))
    yield from _bias(subject)


def _bias(subject: Subject) -> Complaints:
    if (bias := subject.sizes("bias", 1)[0]) != 1:
        yield from _agree("the channels of bias and output", bias, subject.sizes("output", 1)[-1])


def _constant(subject: Subject) -> Complaints:
    stated, result = getattr(subject.attributes["values"], "type", None), subject.op.results[0].type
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
_RULES: dict[str, Callable[[Subject], Complaints]] = {
    **dict.fromkeys(["tosa.negate", "tosa.table", "tosa.apply_scale"], _same_shape),
    **dict.fromkeys(["tosa.slice", "tosa.tile"], _slice_or_tile),
    **dict.fromkeys(["tosa.avg_pool2d", "tosa.max_pool2d"], _pool),
    **dict.fromkeys(["tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d"], _convolution),
    **dict.fromkeys(["tosa.const", "tosa.const_shape"], _constant),
    **dict.fromkeys(
        _REDUCTIONS, _along_axis(lambda subject, shape, axis: _result(subject, (*shape[:axis], 1, *shape[axis + 1 :])))
    ),
    "tosa.argmax": _along_axis(lambda subject, shape, axis: _result(subject, shape[:axis] + shape[axis + 1 :])),
    "tosa.reverse": _along_axis(lambda subject, *_: _same_rank(subject)),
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
