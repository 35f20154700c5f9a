"""What strict alignment with the specification adds: constant operands, and the conditions that mlir-opt enforces."""

from collections.abc import Callable

from hsamd.lowering.tosa.graph import element_count
from hsamd.lowering.tosa.validation.op_view import Messages, OpView, is_constant

CONSTANT_OPERANDS = {
    *("input_zp", "input1_zp", "weight_zp", "output_zp", "a_zp", "b_zp"),
    *("multiplier", "shift", "table", "pad_const"),
}
_MAX_IMAGE_SIZE, _MAX_NUMERATOR, _MAX_DOWNSCALE = 16383, 2048, 16


def constant_operands(view: OpView) -> Messages:
    if "dynamic" in view.options.extensions or view.op.name == "tosa.apply_scale":
        return
    for field, value in view.values:
        if field.name in CONSTANT_OPERANDS and not is_constant(value):
            yield f"{field.name} must be a constant, but {value.name} is not; extension dynamic allows it"


def conditions(view: OpView, *, may_capture: bool) -> Messages:
    if view.op.name in _CONDITIONS:
        yield from _CONDITIONS[view.op.name](view)
    elif view.op.regions and not may_capture:
        yield from _isolated_regions(view)


def _mul(view: OpView) -> Messages:
    element, (shift,) = view.element("input1"), view.integers("shift", 1) or [0]
    if element.name != "i32" and shift:
        yield f"shift is {shift}, but must be 0 for {element}"
    elif not 0 <= shift <= 63:
        yield f"shift is {shift}, but must be from 0 to 63"


def _table(view: OpView) -> Messages:
    element, length = view.element("input1"), element_count(view.shape("table"))
    wanted = 256 if element.name == "i8" else 513
    if length not in (None, wanted):
        yield f"table has {length} entries, but must have {wanted} for {element}"


def _pad(view: OpView) -> Messages:
    constant = view.constant("padding")
    if (least := min((constant and constant.integers()) or [0])) < 0:
        yield f"padding has {least}, but must not be negative"


def _rescale(view: OpView) -> Messages:
    given = view.attributes
    types = {side: view.element(side).name for side in ("input", "output")}
    unsigned = [f"{side}_unsigned" for side in types if given[f"{side}_unsigned"]]
    if given["scale32"] and types["input"] == "i48":
        yield "scale32 must be false for an input of i48"
    if not given["scale32"] and given["rounding_mode"] == "DOUBLE_ROUND":
        yield "rounding_mode DOUBLE_ROUND needs scale32"
    if len(unsigned) == 2:
        yield "input_unsigned and output_unsigned cannot both be true"
    for side, element in types.items():
        if unsigned and element in ("i32", "i48"):
            yield f"{' and '.join(unsigned)} must be false for an {side} of {element}"


def _resize(view: OpView) -> Messages:
    before, after = view.shape("input"), view.shape("output")
    if before is None or after is None:
        yield "input and output must have a rank"
        return
    largest = max(size or 0 for size in before[1:3] + after[1:3])
    if None not in before + after and largest > _MAX_IMAGE_SIZE:
        yield f"a height or width is {largest}, but must be at most {_MAX_IMAGE_SIZE}"
    scale, offsets, borders = view.integers("scale", 4), view.integers("offset", 2), view.integers("border", 2)
    if not (scale and offsets and borders) or min(scale) < 1:
        return
    for index, letter in enumerate("yx"):
        (numerator, denominator), offset, border = scale[2 * index : 2 * index + 2], offsets[index], borders[index]
        ranges = {
            f"scale_{letter}_n": (numerator, 1, _MAX_NUMERATOR),
            f"scale_{letter}_d": (denominator, 1, _MAX_DOWNSCALE * numerator - 1),
            f"offset_{letter}": (offset, -numerator, _MAX_DOWNSCALE * numerator - 1),
            f"border_{letter}": (border, -_MAX_DOWNSCALE * numerator, numerator - 1),
        }
        for name, (value, least, most) in ranges.items():
            if not least <= value <= most:
                yield f"{name} is {value}, but must be from {least} to {most}"
        if (size := before[index + 1]) is not None:
            span = (size - 1) * numerator - offset + border
            if span % denominator:
                yield f"the scaled extent in {letter}, {span}, must be a multiple of scale_{letter}_d, {denominator}"
            elif after[index + 1] not in (None, wanted := span // denominator + 1):
                yield f"dimension {index + 1} of output is {after[index + 1]}, but the scale gives {wanted}"


def _scatter(view: OpView) -> Messages:
    constant = view.constant("indices")
    indices = constant and constant.integers(of_any_size=True)
    width = view.sizes("indices", 2)[1]
    if indices and width and width > 1:
        batches = (indices[start : start + width] for start in range(0, len(indices), width))
        if any(len(set(batch)) < width for batch in batches):
            yield "indices must not repeat within a batch"


def _isolated_regions(view: OpView) -> Messages:
    for name, (block,) in zip(view.operator.regions, view.op.regions, strict=True):
        ops = [inner for op in block.ops for inner in op.walk()]
        blocks = [block, *(inner for op in ops for region in op.regions for inner in region)]
        own = {value for inner in blocks for value in inner.arguments} | {value for op in ops for value in op.results}
        if outer := dict.fromkeys(value.name for op in ops for value in op.operands if value not in own):
            yield f"{name} uses {', '.join(outer)} from outside, but may only use its own arguments"


_CONDITIONS: dict[str, Callable[[OpView], Messages]] = {
    "tosa.mul": _mul,
    "tosa.table": _table,
    "tosa.pad": _pad,
    "tosa.rescale": _rescale,
    "tosa.resize": _resize,
    "tosa.scatter": _scatter,
}
