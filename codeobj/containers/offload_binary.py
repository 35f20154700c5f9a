"""LLVM's OffloadBinary, which the new offload driver and OpenMP put in `.llvm.offloading` (OffloadBinary.h)."""

from collections.abc import Iterator
from struct import Struct

from hsamd.codeobj.buffers import take, unpack
from hsamd.codeobj.containers.bundle import entry_member
from hsamd.codeobj.containers.tree import BadHeader, Member, SizedContainer

_HEADER = Struct("<4xIQQQ")
"""Version, total size, the entries' offset, and their count. Version 1 has one entry, and its size in that place."""
_ENTRY = Struct("<4xIQQQQ")
"""Flags; offset and count of the string records; offset and size of the image."""
_STRING_RECORDS = {1: Struct("<QQ"), 2: Struct("<QQQ")}
"""By version: the offsets of a key and its value, and then the value's size."""
_HAS_NO_IMAGE = 1
_MAX_ENTRIES, _MAX_STRINGS, _MAX_STRING = 4096, 64, 1024


class OffloadBinary(SizedContainer):
    def _header(self) -> tuple[int, int, int, int]:
        version, size, entries_offset, count = unpack(_HEADER, self.data, 0, "the offload binary's header")
        if version not in _STRING_RECORDS:
            raise BadHeader(f"an offload binary of version {version}; hsamd reads versions 1 and 2")
        count = 1 if version == 1 else count
        if not 0 < count <= _MAX_ENTRIES:
            raise BadHeader(f"damaged: the offload binary claims {count} entries; expected 1 to {_MAX_ENTRIES}")
        if not _HEADER.size <= entries_offset <= size - count * _ENTRY.size:
            raise BadHeader(f"damaged: an offload binary of {size} bytes has its entries at {entries_offset}")
        return version, size, entries_offset, count

    def measure(self) -> int:
        return self._header()[1]

    def members(self) -> Iterator[Member]:
        version, total, entries_offset, count = self._header()
        binary = take(self.data, 0, total, "the offload binary")
        entries = _ENTRY.iter_unpack(take(binary, entries_offset, count * _ENTRY.size, "its entries"))
        for flags, strings_offset, string_count, offset, size in entries:
            if version == 1 or not flags & _HAS_NO_IMAGE:
                entry_id = _entry_id(binary, _STRING_RECORDS[version], strings_offset, string_count)
                take(binary, offset, size, "the image")
                yield entry_member(offset, size, entry_id)


def _entry_id(binary: memoryview, record: Struct, offset: int, count: int) -> str:
    if count > _MAX_STRINGS:
        raise BadHeader(f"damaged: the offload binary claims {count} strings; expected at most {_MAX_STRINGS}")
    records = record.iter_unpack(take(binary, offset, count * record.size, "its string table"))
    strings = {_string(binary, key): _string(binary, *value) for key, *value in records}
    return f"{strings.get('triple', '')}--{strings.get('arch', '')}".rstrip("-")


def _string(binary: memoryview, offset: int, size: int = _MAX_STRING) -> str:
    return bytes(binary[offset : offset + min(size, _MAX_STRING)]).partition(b"\0")[0].decode(errors="replace")
