"""What the offload formats share: entry IDs, a bundle's table, and the sections of a host file that hold code."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from struct import Struct
from typing import NamedTuple

from hsamd.codeobj.containers import BadHeader, Member
from hsamd.schemas.errors import InputError, TargetError
from hsamd.schemas.gpu.target import Target

BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
BUNDLE_HEADER = Struct("<24sQ")
BUNDLE_ENTRY = Struct("<QQQ")
"""Offset, size, and the length of the ID that follows."""
_MAX_ENTRIES, _MAX_ID_LENGTH = 4096, 1024

# A Windows image cuts section names to eight characters.
_CODE_SECTIONS = (".hip_fatbin", ".hip_fat", ".llvm.offloading", ".llvm.of")
_KPACK_SECTIONS = (".rocm_kpack_ref", ".kpackrf")
_CUDA_SECTIONS = (".nv_fatbin", ".nv_fatb", "__nv_relfatbin")


class TableEntry(NamedTuple):
    offset: int
    size: int
    id: str


def read_table(read: Callable[[int], bytes | memoryview]) -> list[TableEntry]:
    """A bundle's entries, in the order of their payloads. `read(n)` gives the bundle's next n bytes."""
    magic, count = BUNDLE_HEADER.unpack(read(BUNDLE_HEADER.size))
    if magic != BUNDLE_MAGIC:
        raise InputError("damaged: it does not unpack to an offload bundle")
    if not 0 < count <= _MAX_ENTRIES:
        raise BadHeader(f"damaged: the bundle claims {count} entries; expected 1 to {_MAX_ENTRIES}")
    entries = []
    for _ in range(count):
        offset, size, id_length = BUNDLE_ENTRY.unpack(read(BUNDLE_ENTRY.size))
        if not 0 < id_length <= _MAX_ID_LENGTH:
            raise InputError(f"damaged: a bundle entry claims an ID of {id_length} bytes")
        entries.append(TableEntry(offset, size, bytes(read(id_length)).rstrip(b"\0").decode(errors="replace")))
    return sorted(entries)


def device_member(entry_id: str, read: Callable[[], memoryview]) -> Iterator[Member]:
    """The member for an entry, unless it is the host's or another vendor's."""
    if not entry_id.startswith("host-") and any(word in entry_id for word in ("amdgcn", "amdgpu", "-amd-")):
        target = None
        with suppress(TargetError):
            target = Target.parse(entry_id)
        yield Member(str(target or entry_id), "code", read, target)


class HostSection(NamedTuple):
    name: str
    contents: memoryview
    is_data: bool


def host_members(data: memoryview, sections: Iterator[HostSection]) -> Iterator[Member]:
    """The sections that can hold device code. A file that has lost some, as a broken download has, is searched."""
    try:
        found = [member for section in sections for member in _section_member(*section)]
    except InputError:
        yield Member("", "data", lambda: data)
        raise
    yield from found


def _section_member(name: str, contents: memoryview, is_data: bool) -> Iterator[Member]:
    prefix = BUNDLE_MAGIC.decode()
    if not contents:
        return
    if name.startswith(prefix):  # -fgpu-rdc: one section for each entry, and no table
        yield from device_member(name.removeprefix(prefix), lambda: contents)
    elif name in _CODE_SECTIONS:
        yield Member(name, "section", lambda: contents)
    elif name in _KPACK_SECTIONS:
        yield Member(name, "kpack-reference", lambda: contents)
    elif is_data and name not in _CUDA_SECTIONS:
        yield Member(name, "data", lambda: contents)
