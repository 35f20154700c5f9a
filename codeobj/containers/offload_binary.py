"""LLVM's OffloadBinary, which the new offload driver and OpenMP put in `.llvm.offloading` (OffloadBinary.h)."""

from collections.abc import Iterator
from functools import partial
from struct import Struct

from hsamd.codeobj.buffers import take, unpack
from hsamd.codeobj.containers import BadHeader, Member
from hsamd.codeobj.containers._offload import device_member

MAGIC = b"\x10\xff\x10\xad"
HOLDS_ONE_TARGET = True
_HEADER = Struct("<4xIQQ8x")
"""Version, total size, the entry's offset."""
_ENTRY = Struct("<8xQQQQ")
"""Offset and count of the string pairs; offset and size of the image."""
_PAIR = Struct("<QQ")
_MAX_PAIRS, _MAX_STRING = 64, 1024


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def measure(data: memoryview) -> int:
    version, size, entry_offset = unpack(_HEADER, data, 0, "the offload binary's header")
    if version != 1:
        raise BadHeader(f"an offload binary of version {version}; hsamd reads version 1")
    if not _HEADER.size <= entry_offset <= size - _ENTRY.size:
        raise BadHeader(f"damaged: an offload binary of {size} bytes has its entry at {entry_offset}")
    return int(size)


def members(data: memoryview) -> Iterator[Member]:
    binary = take(data, 0, measure(data), "the offload binary")
    pairs_offset, count, offset, size = unpack(_ENTRY, binary, _HEADER.unpack_from(binary)[2], "its entry")
    if count > _MAX_PAIRS:
        raise BadHeader(f"damaged: the offload binary claims {count} strings; expected at most {_MAX_PAIRS}")
    pairs = _PAIR.iter_unpack(take(binary, pairs_offset, count * _PAIR.size, "its string table"))
    strings = {_string(binary, key): _string(binary, value) for key, value in pairs}
    entry_id = f"{strings.get('triple', '')}--{strings.get('arch', '')}".rstrip("-")
    if size:
        yield from device_member(entry_id, partial(take, binary, offset, size, "the image"))


def _string(binary: memoryview, offset: int) -> str:
    return bytes(binary[offset : offset + _MAX_STRING]).partition(b"\0")[0].decode(errors="replace")
