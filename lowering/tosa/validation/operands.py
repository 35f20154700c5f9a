"""What MLIR asks of the values of operands and attributes as it parses, and so whatever the options."""

import math

from hsamd.lowering.tosa.element_types import element_info
from hsamd.lowering.tosa.validation.op_view import Messages, OpView, element_of


def operand_values(view: OpView) -> Messages:
    name, given = view.op.name, view.attributes
    for field in view.operator.operands:
        if field.name.endswith("_zp"):
            yield from _zero_point(view, field.name)
    if name == "tosa.clamp" and not _are_in_order(view) and not _may_wrap(view):
        yield f"min_val is {given['min_val']}, but must be at most max_val, {given['max_val']}"
    elif name == "tosa.concat" and len({element_of(value) for value in view.op.operands}) > 1:
        yield "the inputs must have one element type"
    elif name == "tosa.rescale" and view.element("multiplier").name != (wanted := "i32" if given["scale32"] else "i16"):
        yield f"multiplier must be of {wanted} when scale32 is {str(bool(given['scale32'])).lower()}"
    elif name == "tosa.resize" and min(scale := view.integers("scale", 4) or [1]) < 1:
        yield f"scale is {scale}, but must be positive"
    elif name == "tosa.tile" and (constant := view.constant("multiples")):
        multiples = constant.integers() or []
        if any(times < 1 and times != -1 for times in multiples):
            yield f"multiples is {multiples}, but each must be positive, or -1"


def _rounded(number: float, element: str) -> float:
    """As MLIR holds a literal of that type."""
    precision = element_info(element).precision
    if precision is None or not isinstance(number, float) or not math.isfinite(number):
        return number
    digits, least_exponent = precision
    unit = 2.0 ** (max(math.frexp(number)[1], least_exponent) - digits)
    return round(number / unit, 0) * unit


def _are_in_order(view: OpView) -> bool:
    low, high = (_rounded(view.attributes[key], view.element("input").name) for key in ("min_val", "max_val"))
    return low <= high


def _may_wrap(view: OpView) -> bool:
    """MLIR reads `200 : i8` as -56."""
    width = view.element("input").name.removeprefix("i")
    return width in ("8", "16") and view.attributes["min_val"] >= 1 << int(width) - 1


def _zero_point(view: OpView, name: str) -> Messages:
    constant, element = view.constant(name), view.element(name).name.removeprefix("u")
    if constant is None or element == "i8":
        return
    if element == "i16" and view.op.name == "tosa.rescale" and view.attributes[name.replace("_zp", "_unsigned")]:
        if abs((view.integers(name, 1) or [0])[0]) not in (0, 32768):
            yield f"{name} must be 0 or 32768 for unsigned i16"
    elif (number := constant.first_number()) and _rounded(number, element):
        yield f"{name} must be 0 for {element}; only i8 has other zero points"
