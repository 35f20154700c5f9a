"""LLVM's OffloadBinary, which the new offload driver and OpenMP put in `.llvm.offloading` (OffloadBinary.h)."""

from collections.abc import Iterator
from struct import Struct

from hsamd.codeobj.buffers import take, unpack
from hsamd.codeobj.containers.bundle import entry_member
from hsamd.codeobj.containers.tree import BadHeader, Member, SizedContainer

_HEADER = Struct("<4xIQQ8x")
"""Version, total size, the entry's offset."""
_ENTRY = Struct("<8xQQQQ")
"""Offset and count of the string pairs; offset and size of the image."""
_PAIR = Struct("<QQ")
_MAX_PAIRS, _MAX_STRING = 64, 1024


class OffloadBinary(SizedContainer):
    def measure(self) -> int:
        version, size, entry_offset = unpack(_HEADER, self.data, 0, "the offload binary's header")
        if version != 1:
            raise BadHeader(f"an offload binary of version {version}; hsamd reads version 1")
        if not _HEADER.size <= entry_offset <= size - _ENTRY.size:
            raise BadHeader(f"damaged: an offload binary of {size} bytes has its entry at {entry_offset}")
        return int(size)

    def members(self) -> Iterator[Member]:
        binary = take(self.data, 0, self.measure(), "the offload binary")
        pairs_offset, count, offset, size = unpack(_ENTRY, binary, _HEADER.unpack_from(binary)[2], "its entry")
        if count > _MAX_PAIRS:
            raise BadHeader(f"damaged: the offload binary claims {count} strings; expected at most {_MAX_PAIRS}")
        pairs = _PAIR.iter_unpack(take(binary, pairs_offset, count * _PAIR.size, "its string table"))
        strings = {_string(binary, key): _string(binary, value) for key, value in pairs}
        entry_id = f"{strings.get('triple', '')}--{strings.get('arch', '')}".rstrip("-")
        take(binary, offset, size, "the image")
        yield entry_member(offset, size, entry_id)


def _string(binary: memoryview, offset: int) -> str:
    return bytes(binary[offset : offset + _MAX_STRING]).partition(b"\0")[0].decode(errors="replace")
