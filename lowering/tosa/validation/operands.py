"""What MLIR asks of the values of operands and attributes as it parses, and so whatever the options."""

import math
import re

from hsamd.lowering.tosa.validation.subject import Complaints, Subject, element_of

_DECIMAL = re.compile(r"[\s\[]*(-?\d+(?:\.\d*(?:[eE][-+]?\d+)?)?)", re.ASCII)
_FLOAT_FORMATS = {"f16": (11, -13), "bf16": (8, -125), "f32": (24, -125)}
"""Binary digits, and the exponent that `math.frexp` gives for the least normal number."""


def operand_values(subject: Subject) -> Complaints:
    name, given = subject.op.name, subject.attributes
    for field in subject.operator.operands:
        if field.name.endswith("_zp"):
            yield from _zero_point(subject, field.name)
    if name == "tosa.clamp" and not _are_in_order(subject) and not _may_wrap(subject):
        yield f"min_val is {given['min_val']}, but must be at most max_val, {given['max_val']}"
    elif name == "tosa.concat" and len({element_of(value) for value in subject.op.operands}) > 1:
        yield "the inputs must have one element type"
    elif name == "tosa.rescale" and subject.element("multiplier").name != (
        wanted := "i32" if given["scale32"] else "i16"
    ):
        yield f"multiplier must be of {wanted} when scale32 is {str(bool(given['scale32'])).lower()}"
    elif name == "tosa.resize" and min(scale := subject.integers("scale", 4) or [1]) < 1:
        yield f"scale is {scale}, but must be positive"
    elif name == "tosa.tile" and (dense := subject.constant("multiples")):
        multiples = subject.graph.integers(dense) or []
        if any(times < 1 and times != -1 for times in multiples):
            yield f"multiples is {multiples}, but each must be positive, or -1"


def _rounded(number: float, element: str) -> float:
    """As MLIR holds a literal of that type."""
    if element not in _FLOAT_FORMATS or not isinstance(number, float) or not math.isfinite(number):
        return number
    digits, least_exponent = _FLOAT_FORMATS[element]
    unit = 2.0 ** (max(math.frexp(number)[1], least_exponent) - digits)
    return round(number / unit, 0) * unit


def _are_in_order(subject: Subject) -> bool:
    low, high = (_rounded(subject.attributes[key], subject.element("input").name) for key in ("min_val", "max_val"))
    return low <= high


def _may_wrap(subject: Subject) -> bool:
    """MLIR reads `200 : i8` as -56."""
    width = subject.element("input").name.removeprefix("i")
    return width in ("8", "16") and subject.attributes["min_val"] >= 1 << int(width) - 1


def _zero_point(subject: Subject, name: str) -> Complaints:
    dense, element = subject.constant(name), subject.element(name).name.removeprefix("u")
    if dense is None or element == "i8":
        return
    if element == "i16" and subject.op.name == "tosa.rescale" and subject.attributes[name.replace("_zp", "_unsigned")]:
        if abs((subject.integers(name, 1) or [0])[0]) not in (0, 32768):
            yield f"{name} must be 0 or 32768 for unsigned i16"
    elif (number := _DECIMAL.match(subject.graph.source.text, dense.start, dense.end)) and _rounded(
        float(number[1]), element
    ):
        yield f"{name} must be 0 for {element}; only i8 has other zero points"
