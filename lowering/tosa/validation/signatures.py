"""Whether an operation has the operands, attributes, results and regions of its operator. Other rules count on it."""

from collections.abc import Callable, Sequence
from typing import Any

from hsamd.lowering.tosa.graph import Constant, Element, Op, ShapeType, TensorType, Value
from hsamd.lowering.tosa.validation.op_view import Messages, element_of, is_constant
from hsamd.lowering.tosa.validation.operators import Field, Operator

_ENUMERATIONS = {
    "nan_mode": ("PROPAGATE", "IGNORE"),
    "resize_mode": ("NEAREST_NEIGHBOR", "BILINEAR"),
    "rounding_mode": ("SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"),
}
_ATTRIBUTE_KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "any": ("anything", lambda _: True),
    "bool": ("true or false", lambda value: isinstance(value, int) and value in (0, 1)),
    "int": ("an integer", lambda value: type(value) is int),
    "number": ("a number", lambda value: isinstance(value, int | float)),
    "string": ("a string", lambda value: isinstance(value, str)),
    "type": ("a scalar type", lambda value: isinstance(value, Element)),
    "elements": (
        "a dense constant",
        lambda value: isinstance(value, Constant | list) or str(value).startswith("sparse<"),
    ),
}


def signature(op: Op, operator: Operator) -> Messages:
    miscounted = [*_count("operand", operator.operands, op.operands), *_count("result", operator.results, op.results)]
    yield from miscounted
    for field, value in () if miscounted else operator.values(op):
        if wanted := _unmet_by_value(field, value):
            yield f"{field.name} must be {wanted}, but is a {value.type}"
        elif isinstance(value.type, ShapeType) and value.producer is not op and not _is_resolvable(value):
            yield f"{field.name} must come from a tosa.const_shape"
    for field in operator.attributes:
        if field.name not in op.attributes:
            if not field.is_optional:
                yield f"the attribute {field.name} is missing"
        elif wanted := _unmet_by_attribute(field, op.attributes[field.name]):
            yield f"the attribute {field.name} must be {wanted}"
    if len(op.regions) != len(operator.regions) or any(len(region) != 1 for region in op.regions):
        yield f"takes {len(operator.regions)} regions of one block each"


def _count(noun: str, fields: Sequence[Field], values: Sequence[Value]) -> Messages:
    is_open = any(field.is_list for field in fields)
    # Only concat's list, of tensors of rank 1 or more, may not be empty.
    least = sum(not field.is_list or field.kind == "nd" for field in fields)
    if len(values) < least or (len(values) > least and not is_open):
        names = f" ({', '.join(field.name for field in fields)})" if fields else ""
        yield f"takes {'at least ' * is_open}{least} {noun}{'s' * (least != 1)}{names}, but has {len(values)}"


def _is_resolvable(value: Value) -> bool:
    """The draft's shape operators are reported where they stand."""
    return is_constant(value) or (value.producer is not None and value.producer.name.startswith("tosa."))


def _unmet_by_value(field: Field, value: Value) -> str | None:
    kind, found = field.kind, value.type
    if kind == "any":
        return None
    if kind.startswith("shape"):
        rank = kind.removeprefix("shape")
        fits = isinstance(found, ShapeType) and rank in ("", str(found.rank))
        return None if fits else f"a !tosa.shape<{rank or 'N'}>"
    if not isinstance(found, TensorType):
        return "a tensor"
    if field.elements and str(element_of(value)) not in field.elements:
        return f"a tensor of {' or '.join(field.elements)}"
    if found.shape is None or (kind == "tensor" and 0 not in found.shape):
        return None
    if 0 in found.shape:
        return "a tensor with no size of 0"
    if kind == "scalar":
        return None if found.shape == (1,) else "a tensor of shape [1]"
    if kind == "nd":
        return None if found.shape else "a tensor of rank 1 or more"
    return None if kind == f"{len(found.shape)}d" else f"a tensor of rank {kind[0]}"


def _unmet_by_attribute(field: Field, value: Any) -> str | None:
    if field.kind in _ENUMERATIONS:
        return None if value in _ENUMERATIONS[field.kind] else " or ".join(_ENUMERATIONS[field.kind])
    if field.kind.endswith("ints"):
        count = field.kind.removesuffix("ints")
        fits = isinstance(value, list) and all(type(item) is int for item in value) and count in ("", str(len(value)))
        return None if fits else " ".join(filter(None, ["an array of", count, "integers"]))
    wanted, accepts = _ATTRIBUTE_KINDS[field.kind]
    return None if accepts(value) else wanted
