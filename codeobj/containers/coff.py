"""A Windows DLL, executable or object: all three have COFF's section table (Microsoft's "PE Format")."""

from collections.abc import Iterator
from functools import cached_property
from struct import Struct
from typing import NamedTuple

from hsamd.codeobj.buffers import take, unpack
from hsamd.codeobj.containers.host_file import HostFile, HostSection
from hsamd.codeobj.file_types import BIG_COFF_ID, MAGICS, FileType

_PE_POINTER = Struct("<60xI")
_PE_SIGNATURE = b"PE\0\0"
_HEADER = Struct("<2xH4xIIH2x")
"""Section count, the symbol table's offset and count, the optional header's size."""
_BIG_HEADER = Struct("<44xIII")
_SECTION = Struct("<8sIIII12xI")
"""Name, size and address in memory, size and offset in the file, flags."""
_LENGTH, _DIRECTORY, _IMPORT = Struct("<I"), Struct("<II"), Struct("<12xI4x")
_HOLDS_INITIALISED_DATA = 0x40
_PE32_PLUS, _DIRECTORIES = b"\x0b\x02", 112
IMPORTS, CERTIFICATES, BASE_RELOCATIONS = 1, 4, 5
_MAX_NAME = 1024


class CoffSection(NamedTuple):
    name: str
    address: int
    """Relative to the image's base."""
    offset: int
    size: int
    flags: int


class Coff(HostFile):
    optional_header = slice(0, 0)
    """Where an image has it. It is known once `table` is."""

    @cached_property
    def table(self) -> list[CoffSection]:
        """The sections that have bytes in the file."""
        data, start = self.data, 0
        if data[:2] in MAGICS[FileType.COFF]:
            start = unpack(_PE_POINTER, data, 0, "the DOS header")[0] + len(_PE_SIGNATURE)
            if take(data, start - 4, 4, "the PE signature") != _PE_SIGNATURE:
                return []
        if data[12:28] == BIG_COFF_ID:
            count, symbols, symbol_count = unpack(_BIG_HEADER, data, 0, "the COFF header")
            table, strings = _BIG_HEADER.size, symbols + 20 * symbol_count
        else:
            count, symbols, symbol_count, optional_size = unpack(_HEADER, data, start, "the COFF header")
            table, strings = start + _HEADER.size + optional_size, symbols + 18 * symbol_count
            self.optional_header = slice(start + _HEADER.size, table)
        if symbols:
            take(data, strings, unpack(_LENGTH, data, strings, "the string table")[0], "the string table")
        sections = []
        for label, loaded_size, address, size, offset, flags in _SECTION.iter_unpack(
            take(data, table, count * _SECTION.size, "the section table")
        ):
            label = label.rstrip(b"\0")
            is_long = label[:1] == b"/" and label[1:].isdigit()
            name = _name_at(data[strings + int(label[1:]) :] if is_long else memoryview(label))
            if offset:
                take(data, offset, size, f"section {name}")
                # An image pads a section in the file beyond its size in memory.
                used = min(loaded_size, size) if start and loaded_size else size
                sections.append(CoffSection(name, address, offset, used, flags))
        return sections

    def sections(self) -> Iterator[HostSection]:
        return ((one.name, one.offset, one.size, bool(one.flags & _HOLDS_INITIALISED_DATA)) for one in self.table)

    def is_unlinked(self) -> bool:
        return self.data[:2] not in MAGICS[FileType.COFF]

    def directory(self, number: int) -> tuple[int, int]:
        """The address and size of one of a 64-bit image's tables, or zeros."""
        header = self.data[self.optional_header] if self.table else self.data[:0]
        place = _DIRECTORIES + number * _DIRECTORY.size
        is_there = header[:2] == _PE32_PLUS and place + _DIRECTORY.size <= len(header)
        return _DIRECTORY.unpack_from(header, place) if is_there else (0, 0)

    def offset_of(self, address: int) -> int | None:
        return next(
            (one.offset + address - one.address for one in self.table if 0 <= address - one.address < one.size), None
        )

    def at(self, address: int) -> memoryview:
        """From an address on. It is empty if the file does not hold that."""
        return self.data[self.offset_of(address) or len(self.data) :]

    def libraries(self) -> Iterator[str]:
        address, size = self.directory(IMPORTS)
        imports = self.at(address)[: min(size, _MAX_NAME * _IMPORT.size)]
        for (name,) in _IMPORT.iter_unpack(imports[: len(imports) - len(imports) % _IMPORT.size]):
            yield _name_at(self.at(name))


def _name_at(data: memoryview) -> str:
    return bytes(data[:_MAX_NAME]).partition(b"\0")[0].decode(errors="replace")
