"""A Windows DLL, executable or object: all three have COFF's section table (Microsoft's "PE Format")."""

from collections.abc import Iterator
from struct import Struct

from hsamd.codeobj.buffers import take, unpack
from hsamd.codeobj.containers.host_file import HostFile, HostSection
from hsamd.codeobj.file_types import BIG_COFF_ID, MAGICS, FileType

_PE_POINTER = Struct("<60xI")
_PE_SIGNATURE = b"PE\0\0"
_HEADER = Struct("<2xH4xIIH2x")
"""Section count, the symbol table's offset and count, the optional header's size."""
_BIG_HEADER = Struct("<44xIII")
_SECTION = Struct("<8sI4xII12xI")
"""Name, size in memory, size and offset in the file, flags."""
_LENGTH = Struct("<I")
_HOLDS_INITIALISED_DATA = 0x40


class Coff(HostFile):
    def sections(self) -> Iterator[HostSection]:
        data, start = self.data, 0
        if data[:2] in MAGICS[FileType.COFF]:
            start = unpack(_PE_POINTER, data, 0, "the DOS header")[0] + len(_PE_SIGNATURE)
            if take(data, start - 4, 4, "the PE signature") != _PE_SIGNATURE:
                return
        if data[12:28] == BIG_COFF_ID:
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
                take(data, offset, size, f"section {name}")
                # An image pads a section in the file beyond its size in memory.
                used = min(loaded_size, size) if start and loaded_size else size
                yield name, offset, used, bool(flags & _HOLDS_INITIALISED_DATA)
