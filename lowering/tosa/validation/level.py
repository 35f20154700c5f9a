"""The limits of level 8K. Level `none` has no limits, as in mlir-opt."""

from collections.abc import Iterator

from hsamd.lowering.tosa.element_types import element_info
from hsamd.lowering.tosa.graph import TensorType, element_count
from hsamd.lowering.tosa.validation.op_view import Messages, OpView
from hsamd.lowering.tosa.validation.shapes import KERNEL_AXES

LIMITS = {
    "MAX_RANK": 6,
    "MAX_KERNEL": 8192,
    "MAX_STRIDE": 8192,
    "MAX_SCALE": 256,
    "MAX_LOG2_SIZE": 31,
    "MAX_NESTING": 6,
    "MAX_TENSOR_LIST_SIZE": 64,
}
_ATTRIBUTE_LIMITS = {"stride": "MAX_STRIDE"} | dict.fromkeys(["kernel", "pad", "out_pad", "dilation"], "MAX_KERNEL")
_UNLIMITED = ("tosa.yield", "tosa.apply_scale")
"""MLIR's own additions to the operators."""
_HINT = "level none allows it"

Measure = tuple[str, int, str]
"""What was measured, its value, and the name of its limit."""


def level(view: OpView) -> Messages:
    if view.options.level == "none" or view.op.name in _UNLIMITED:
        return
    measures = [*_windows(view), *_structure(view)]
    for name, tensor, has_rank_limit in _tensors(view):
        count = element_count(tensor.shape)
        if count is None:
            yield f"{name} is a {tensor}, but level 8k needs every size to be known; {_HINT}"
        elif count > 1 and (size := count * _element_bytes(tensor)) >> LIMITS["MAX_LOG2_SIZE"]:
            measures.append(
                (f"{name} has {size:,} bytes; the number of bits in that", size.bit_length(), "MAX_LOG2_SIZE")
            )
        if has_rank_limit and len(tensor.shape or ()) > LIMITS["MAX_RANK"]:
            measures.append((f"the rank of {name}", len(tensor.shape or ()), "MAX_RANK"))
    if view.op.name == "tosa.pad" and view.options.follows_mlir:
        # It has two entries for each dimension, so MLIR 22 refuses to pad a tensor of rank 4.
        length = getattr(view.op.operands[1].type, "rank", 0)
        measures.append(("the length of padding, which MLIR 22 takes for a rank,", length, "MAX_RANK"))
    for what, value, limit in measures:
        if value > LIMITS[limit]:
            yield f"{what} is {value}, above level 8k's {limit} of {LIMITS[limit]}; {_HINT}"


def _element_bytes(tensor: TensorType) -> int:
    info = element_info(tensor.element.name.removeprefix("u"))
    return 1 if info.status == "other" else info.bits // 8 or 1


def _tensors(view: OpView) -> Iterator[tuple[str, TensorType, bool]]:
    """Control flow and custom operators pass lists of tensors on, whatever their rank."""
    if view.op.name == "tosa.variable":
        yield "the variable", view.variable_type(), True
    for field, value in view.values:
        if isinstance(value.type, TensorType):
            name = f"{value.name} in {field.name}".lstrip() if field.is_list else field.name
            yield name, value.type, not field.name.endswith("_list")


def _windows(view: OpView) -> Iterator[Measure]:
    name = view.op.name
    for field in view.operator.attributes:
        if field.name in _ATTRIBUTE_LIMITS:
            for index, value in enumerate(view.attributes[field.name]):
                yield f"{field.name}[{index}]", value, _ATTRIBUTE_LIMITS[field.name]
    if name in KERNEL_AXES and (weight := view.shape("weight")):
        is_dilated = name != "tosa.transpose_conv2d"
        for index, axis in enumerate(KERNEL_AXES[name]):
            dilation = view.attributes["dilation"][index] if is_dilated else 1
            what = f"dimension {axis} of weight" + (f" times dilation[{index}]" if is_dilated else "")
            yield what, (weight[axis] or 0) * dilation, "MAX_KERNEL"
    elif name in ("tosa.fft2d", "tosa.rfft2d"):
        for what, size in zip(("height", "width"), view.sizes("input_real", 3)[1:], strict=True):
            yield f"the input's {what}", size or 0, "MAX_KERNEL"
    elif name == "tosa.resize" and (scale := view.integers("scale", 4)):
        for letter, numerator, denominator in zip("yx", scale[::2], scale[1::2], strict=True):
            yield f"scale_{letter}_n / scale_{letter}_d", numerator // max(denominator, 1), "MAX_SCALE"


def _structure(view: OpView) -> Iterator[Measure]:
    op, operator = view.op, view.operator
    for fields, values in ((operator.operands, op.operands), (operator.results, op.results)):
        if fields and fields[-1].is_list:
            yield f"the length of {fields[-1].name}", len(values) - len(fields) + 1, "MAX_TENSOR_LIST_SIZE"
    if op.regions:
        depth = 1  # The function's body counts.
        while op.parent is not None and op.name not in ("func.func", "builtin.module"):
            op, depth = op.parent, depth + 1
        yield "the depth of its regions", depth, "MAX_NESTING"
