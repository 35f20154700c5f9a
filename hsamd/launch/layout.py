"""A kernel's kernarg segment as a sequence of fields: explicit arguments, hidden ones, and the padding between."""

from itertools import pairwise
from typing import Any, NamedTuple

from hsamd.launch.host_types import POINTER, UNSIGNED, HostType, parse_type
from hsamd.launch.identifiers import distinct, identifier
from hsamd.schemas.errors import MetadataError, NotSupportedError
from hsamd.schemas.metadata import hidden
from hsamd.schemas.metadata.document import Document, once

PADDING = "padding"
_MAX_SIZE = 1 << 24
_HANDLE_KINDS = ("dynamic_shared_pointer", "image", "sampler", "queue", "pipe")


class Field(NamedTuple):
    position: int | None
    """Its index in `.args`. None for padding."""
    offset: int
    size: int
    kind: str
    name: str | None = None
    type_name: str | None = None
    host_type: HostType | None = None
    """None if the metadata does not say what the bytes mean."""
    identifier: str = ""

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def is_explicit(self) -> bool:
        return self.position is not None and not hidden.is_hidden(self.kind)

    def __str__(self) -> str:
        return f"argument {self.position}" + (f" ('{self.name}')" if self.name else "")


Layout = tuple[Field, ...]
"""In the order of their offsets."""


def layout_of(kernel: Document) -> Layout:
    """For a kernel with V3 keys. It reaches to the end of the segment, or of the last argument if that is further."""
    size = kernel.get(".kernarg_segment_size", 0)
    return once(_lay_out, kernel.get(".args", []), _count(size, ".kernarg_segment_size"))


def size_of(layout: Layout) -> int:
    return max((field.end for field in layout), default=0)


def require_fillable(layout: Layout) -> None:
    """A table can show any layout, but a struct or a packer needs a place of its own for each value."""
    if size_of(layout) > _MAX_SIZE:
        raise NotSupportedError(f"the arguments take {size_of(layout):,} bytes; expected at most {_MAX_SIZE:,}")
    occupied = [field for field in layout if field.size]
    for before, field in pairwise(occupied):
        if field.offset < before.end:
            raise MetadataError(f"{field} starts at byte {field.offset}, inside {before}, which ends at {before.end}")


def _lay_out(arguments: Any, segment_size: int) -> Layout:
    if not (isinstance(arguments, list) and all(isinstance(argument, dict) for argument in arguments)):
        raise MetadataError(".args: expected a list of maps")
    fields = [_field(position, argument) for position, argument in enumerate(arguments)]
    end = 0
    for start, stop in [*sorted((field.offset, field.end) for field in fields), (segment_size, segment_size)]:
        if start > end:
            fields.append(Field(None, end, start - end, PADDING, identifier=f"pad{end}"))
        end = max(end, stop)
    # Names that the author chose come first, so that they are the last to be changed.
    fields.sort(key=lambda field: field.identifier != field.name)
    words = distinct([field.identifier for field in fields])
    named = (field._replace(identifier=word) for field, word in zip(fields, words, strict=True))
    return tuple(sorted(named, key=lambda field: (field.offset, field.size)))


def _field(position: int, argument: Document) -> Field:
    offset, size = (_count(argument.get(key), f"argument {position}, {key}") for key in (".offset", ".size"))
    kind = _text(argument.get(".value_kind")) or "unknown"
    name, type_name = _text(argument.get(".name")), _text(argument.get(".type_name"))
    word = identifier(kind if hidden.is_hidden(kind) else name or "") or f"arg{position}"
    return Field(position, offset, size, kind, name, type_name, _host_type(kind, type_name, size), word)


def _host_type(kind: str, type_name: str | None, size: int) -> HostType | None:
    if kind == "global_buffer" and size == POINTER.size:
        return HostType(POINTER)
    if kind == "global_buffer" or kind in _HANDLE_KINDS or hidden.is_hidden(kind):
        return HostType(UNSIGNED[size]) if size in UNSIGNED else None
    named = parse_type(type_name) if type_name else None
    return named if named and named.fills(size) else None


def _count(value: object, place: str) -> int:
    if type(value) is not int or not 0 <= value < 1 << 64:
        found = "nothing" if value is None else "a number out of range" if type(value) is int else type(value).__name__
        raise MetadataError(f"{place}: expected a number of bytes, found {found.removeprefix('Shared').lower()}")
    return value


def _text(value: object) -> str | None:
    return str(value) if isinstance(value, str | int | float) else None
