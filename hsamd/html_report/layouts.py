"""An argument list as the page draws it."""

from typing import Any, NamedTuple

from hsamd.launch.layout import PADDING, Field, layout_of
from hsamd.schemas.metadata.document import maps_in

_ROLES = {"by_value": "value", "global_buffer": "pointer", "dynamic_shared_pointer": "pointer"}


class Box(NamedTuple):
    offset: int
    size: int
    role: str
    """The class in `page.css` that gives its colour."""
    label: str
    type: str = ""
    kind: str = ""


def boxes_of(arguments: Any, kernarg_size: int | None) -> list[Box]:
    """The arguments that have a place, by offset, and the padding around them."""
    placed = [one for one in maps_in(arguments) if _is_count(one.get(".offset")) and _is_count(one.get(".size"))]
    size = kernarg_size if placed and _is_count(kernarg_size) else 0
    return list(map(_box, layout_of({".args": placed, ".kernarg_segment_size": size})))


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 64


def _box(field: Field) -> Box:
    if not field.is_explicit:
        return Box(field.offset, field.size, PADDING if field.position is None else "hidden", field.kind)
    label = field.name or f"arg{field.position}"
    return Box(field.offset, field.size, _ROLES.get(field.kind, "other"), label, field.type_name or "", field.kind)
