"""What MLIR asks of the values of operands and attributes as it parses, and so whatever the options."""

import re

from hsamd.lowering.tosa.validation.subject import Complaints, Subject, element_of

_NOT_ZERO = re.compile(r"[\s\[]*-?[0.]*[1-9]")
"""The start of a decimal number."""


def operand_values(subject: Subject) -> Complaints:
    name, given = subject.op.name, subject.attributes
    for field in subject.operator.operands:
        if field.name.endswith("_zp"):
            yield from _zero_point(subject, field.name)
    if name == "tosa.clamp" and not given["min_val"] <= given["max_val"] and not _may_wrap(subject):
        yield f"min_val is {given['min_val']}, but must be at most max_val, {given['max_val']}"
    elif name == "tosa.concat" and len({element_of(value) for value in subject.op.operands}) > 1:
        yield "the inputs must have one element type"
    elif name == "tosa.rescale" and subject.element("multiplier").name != (
        wanted := "i32" if given["scale32"] else "i16"
    ):
        yield f"multiplier must be of {wanted} when scale32 is {str(bool(given['scale32'])).lower()}"
    elif name == "tosa.resize" and min(scale := subject.integers("scale", 4) or [1]) < 1:
        yield f"scale is {scale}, but must be positive"


def _may_wrap(subject: Subject) -> bool:
    """MLIR reads `200 : i8` as -56."""
    width = subject.element("input").name.removeprefix("i")
    return width in ("8", "16") and subject.attributes["min_val"] >= 1 << int(width) - 1


def _zero_point(subject: Subject, name: str) -> Complaints:
    dense, element = subject.constant(name), subject.element(name).name.removeprefix("u")
    if dense is None or element == "i8":
        return
    if element == "i16" and subject.attributes.get(name.replace("_zp", "_unsigned")):
        if abs((subject.integers(name, 1) or [0])[0]) not in (0, 32768):
            yield f"{name} must be 0 or 32768 for unsigned i16"
    elif _NOT_ZERO.match(subject.graph.source.text, dense.start, dense.end):
        yield f"{name} must be 0 for {element}; only i8 has other zero points"
