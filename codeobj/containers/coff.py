"""A Windows DLL, executable or object: all three have COFF's section table (Microsoft's "PE Format")."""

from collections.abc import Iterator
from struct import Struct

from hsamd.codeobj.buffers import take, unpack
from hsamd.codeobj.containers import Member
from hsamd.codeobj.containers._offload import HostSection, host_members

MAGIC = b"MZ"
_PE_POINTER = Struct("<60xI")
_PE_SIGNATURE = b"PE\0\0"
_HEADER = Struct("<2xH4xIIH2x")
"""Section count, the symbol table's offset and count, the optional header's size."""
_BIG_HEADER = Struct("<44xIII")
_BIG_OBJECT_ID = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_SECTION = Struct("<8sI4xII12xI")
"""Name, size in memory, size and offset in the file, flags."""
_LENGTH = Struct("<I")
_MACHINES = (b"\x64\x86", b"\x64\xaa")  # x86-64, ARM64
_HOLDS_INITIALISED_DATA = 0x40


def recognises(head: bytes) -> bool:
    is_object = head.startswith(_MACHINES) and len(head) > 2 and not any(head[16:18])
    return is_object or head[12:28] == _BIG_OBJECT_ID or (head.startswith(MAGIC) and b"\0" in head)


def members(data: memoryview) -> Iterator[Member]:
    return host_members(data, _sections(data))


def _sections(data: memoryview) -> Iterator[HostSection]:
    start = 0
    if data[:2] == MAGIC:
        start = unpack(_PE_POINTER, data, 0, "the DOS header")[0] + len(_PE_SIGNATURE)
        if take(data, start - 4, 4, "the PE signature") != _PE_SIGNATURE:
            return
    if data[12:28] == _BIG_OBJECT_ID:
        count, symbols, symbol_count = unpack(_BIG_HEADER, data, 0, "the COFF header")
        table, strings = _BIG_HEADER.size, symbols + 20 * symbol_count
    else:
        count, symbols, symbol_count, optional_size = unpack(_HEADER, data, start, "the COFF header")
        table, strings = start + _HEADER.size + optional_size, symbols + 18 * symbol_count
    if symbols:
        take(data, strings, unpack(_LENGTH, data, strings, "the string table")[0], "the string table")
    for label, loaded_size, size, offset, flags in _SECTION.iter_unpack(
        take(data, table, count * _SECTION.size, "the section table")
    ):
        label = label.rstrip(b"\0")
        if label[:1] == b"/" and label[1:].isdigit():
            place = strings + int(label[1:])
            label = bytes(data[place : place + 1024]).partition(b"\0")[0]
        name = label.decode(errors="replace")
        if offset:
            # An image pads a section in the file beyond its size in memory.
            contents = take(data, offset, size, f"section {name}")[: loaded_size if start and loaded_size else size]
            yield HostSection(name, contents, bool(flags & _HOLDS_INITIALISED_DATA))
