"""An argument list as the page draws it."""

from typing import Any, NamedTuple

from hsamd.schemas.metadata.document import maps_in, name_of
from hsamd.schemas.metadata.hidden import is_hidden

_ROLES = {"by_value": "value", "global_buffer": "pointer", "dynamic_shared_pointer": "pointer"}


class Box(NamedTuple):
    offset: int
    size: int
    role: str
    """The class in `page.css` that gives its colour."""
    label: str
    type: str = ""


def boxes_of(arguments: Any, kernarg_size: int | None) -> tuple[Box, ...]:
    """The arguments that have a place, by offset, and the padding around them."""
    placed = []
    for index, argument in enumerate(maps_in(arguments)):
        offset, size, kind = argument.get(".offset"), argument.get(".size"), str(argument.get(".value_kind", ""))
        if type(offset) is not int or type(size) is not int or min(offset, size) < 0:
            continue
        if is_hidden(kind):
            placed.append(Box(offset, size, "hidden", kind))
        else:
            label, type_name = name_of(argument) or f"arg{index}", str(argument.get(".type_name", kind))
            placed.append(Box(offset, size, _ROLES.get(kind, "other"), label, type_name))
    boxes, end = [], 0
    for box in sorted(placed):
        boxes += [*_padding(end, box.offset), box]
        end = max(end, box.offset + box.size)
    return (*boxes, *_padding(end, kernarg_size or 0)) if boxes else ()


def _padding(start: int, end: int) -> list[Box]:
    return [Box(start, end - start, "padding", "padding")] if end > start else []
