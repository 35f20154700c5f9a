"""Layouts as structs in C, ctypes and Rust. Padding is spelled out, and each offset and the size are asserted."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hsamd.launch.host_types import BYTE, Scalar
from hsamd.launch.identifiers import distinct, identifier
from hsamd.launch.layout import Field, Layout, size_of

_MAX_NAME = 80


class NamedLayout(NamedTuple):
    short_name: str
    """What the struct is named after."""
    description: str
    layout: Layout


class _Member(NamedTuple):
    name: str
    offset: int
    scalar: Scalar
    length: int | None
    """None if it is not an array."""
    note: str


class _Struct(NamedTuple):
    name: str
    members: list[_Member]
    size: int
    packing: int | None
    """The highest alignment that keeps the offsets and the size, if the members' own would not."""


def _quoted(text: str) -> str:
    """Text for a line comment: ASCII on one line, and with no backslash at its end to continue that line."""
    return json.dumps(text)


def _member(field: Field) -> _Member:
    scalar = field.host_type.scalar if field.host_type else BYTE
    is_array = field.host_type is None or field.host_type.length > 1
    declared = " ".join(filter(None, (field.type_name, field.name)))
    note = _quoted(declared) if declared not in ("", field.identifier) else ""
    length = field.size // scalar.size if is_array else None
    return _Member(field.identifier, field.offset, scalar, length, note)


def _struct(name: str, layout: Layout) -> _Struct:
    members, size = [_member(field) for field in layout if field.size], size_of(layout)
    widest = max((member.scalar.size for member in members), default=1)
    # A segment's size is not rounded up to its alignment, while a struct's would be.
    places = [(member.offset, member.scalar.size) for member in members] + [(size, widest)]
    packing = min((offset & -offset for offset, alignment in places if offset % alignment), default=None)
    return _Struct(name, members, size, packing)


def _noted(line: str, marker: str, member: _Member) -> str:
    return f"    {line}  {marker} {member.note}" if member.note else f"    {line}"


def _c(struct: _Struct) -> Iterator[str]:
    name = struct.name
    if not struct.members:
        yield "// It takes no bytes of arguments, and C has no empty struct."
        return
    if struct.packing:
        yield f"#pragma pack(push, {struct.packing})"
    yield f"typedef struct {name} {{"
    for member in struct.members:
        yield _noted(f"{member.scalar.c} {member.name}{f'[{member.length}]' if member.length else ''};", "//", member)
    yield f"}} {name};"
    if struct.packing:
        yield "#pragma pack(pop)"
    for member in struct.members:
        yield f'static_assert(offsetof({name}, {member.name}) == {member.offset}, "offset of {member.name}");'
    yield f'static_assert(sizeof({name}) == {struct.size}, "size of {name}");'


def _ctypes(struct: _Struct) -> Iterator[str]:
    yield f"class {struct.name}(ctypes.Structure):"
    if struct.packing:
        yield '    _layout_ = "ms"'  # From Python 3.14 on, `_pack_` warns without it.
        yield f"    _pack_ = {struct.packing}"
    yield "    _fields_ = ("
    for member in struct.members:
        spelled = f"ctypes.{member.scalar.ctypes}" + (f" * {member.length}" if member.length else "")
        yield _noted(f'    ("{member.name}", {spelled}),', "#", member)
    yield "    )\n\n"
    for member in struct.members:
        yield f"assert {struct.name}.{member.name}.offset == {member.offset}"
    yield f"assert ctypes.sizeof({struct.name}) == {struct.size}"


def _rust(struct: _Struct) -> Iterator[str]:
    yield f"#[repr(C, packed({struct.packing}))]" if struct.packing else "#[repr(C)]"
    yield "#[derive(Clone, Copy)]"
    yield "#[allow(dead_code, non_camel_case_types, non_snake_case)]"
    yield f"pub struct {struct.name} {{"
    for member in struct.members:
        spelled = f"[{member.scalar.rust}; {member.length}]" if member.length else member.scalar.rust
        yield _noted(f"pub {member.name}: {spelled},", "//", member)
    yield "}"
    for member in struct.members:
        yield f"const _: () = assert!(::std::mem::offset_of!({struct.name}, {member.name}) == {member.offset});"
    yield f"const _: () = assert!(::std::mem::size_of::<{struct.name}>() == {struct.size});"


class _Language(NamedTuple):
    comment: str
    prelude: str
    write: Callable[[_Struct], Iterator[str]]


LANGUAGES = {
    "c": _Language("//", "".join(f"#include <{h}.h>\n" for h in ("assert", "stdbool", "stddef", "stdint")), _c),
    "ctypes": _Language("#", "import ctypes\n", _ctypes),
    "rust": _Language("//", "", _rust),
}


def write_structs(layouts: Sequence[NamedLayout], language: str) -> str:
    """One source file. The layouts must be fillable."""
    comment, prelude, write = LANGUAGES[language]
    stems = (identifier(named.short_name)[:_MAX_NAME].rstrip("_") or "kernel" for named in layouts)
    parts = [f"{comment} Kernel arguments, generated by hsamd.\n{prelude}"]
    for named, name in zip(layouts, distinct([f"{stem}_args" for stem in stems]), strict=True):
        lines = [f"{comment} {_quoted(named.description)}", *write(_struct(name, named.layout)), ""]
        parts.append("\n".join(lines))
    return "\n".join(parts)
