"""The `.debug_*` sections of a code object, unpacked and relocated for a DWARF reader."""

from functools import cached_property
from struct import Struct

from hsamd.codeobj.buffers import unpack
from hsamd.codeobj.compression import Inflater
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.schemas.errors import InputError, located

_SHF_GROUP, _SHF_COMPRESSED = 0x200, 0x800
_COMPRESSION_HEADER = Struct("<I4xQ8x")
_ZLIB, _ZSTD = 1, 2
_MAX_RATIO, _ANY_RATIO_UP_TO = 500, 64 << 20
_REL, _SECTION_INDEX = Struct("<QII"), Struct("<I")
_WIDTHS = {r.R_ABS32: 4, r.R_ABS64: 8}
_SECTION_SPACING = 1 << 40


class DebugSections:
    def __init__(self, elf: AmdgpuElf) -> None:
        self.elf = elf
        # A section in a group holds a type unit, which has no code.
        self.indexes = {
            elf.section_names[section.name]: index
            for index, section in enumerate(elf.sections)
            if section.type == r.SHT_PROGBITS and section.size and not section.flags & (r.SHF_ALLOC | _SHF_GROUP)
        }

    def shift(self, index: int) -> int:
        """What `read` adds to a section's addresses. Before linking all start at 0, so they would be confused."""
        is_moved = not self.elf.is_linked and self.elf.section(index).flags & r.SHF_EXECINSTR
        return index * _SECTION_SPACING if is_moved else 0

    def read(self, name: str) -> bytes:
        """Empty if there is no such section."""
        if name not in self.indexes:
            return b""
        index = self.indexes[name]
        with located(name):
            data = self._unpacked(self.elf.sections[index])
            for table in () if self.elf.is_linked else self.elf.sections:
                if table.type in (r.SHT_RELA, r.SHT_REL) and table.info == index:
                    self._relocate(data, table)
        return bytes(data)

    def _unpacked(self, section: r.Section) -> bytearray:
        stored = self.elf.contents(section)
        if not section.flags & _SHF_COMPRESSED:
            return bytearray(stored)
        method, size = unpack(_COMPRESSION_HEADER, stored, 0, "the compression header")
        if method not in (_ZLIB, _ZSTD):
            raise InputError(f"is compressed by method {method}, which is neither zlib nor zstd")
        if size > max(_ANY_RATIO_UP_TO, _MAX_RATIO * len(stored)):
            raise InputError(f"damaged: its {len(stored)} bytes claim to unpack to {size}")
        return bytearray().join(Inflater(stored[_COMPRESSION_HEADER.size :]).chunks(size))

    def _relocate(self, data: bytearray, table: r.Section) -> None:
        """pyelftools knows no AMDGPU relocation."""
        layout = r.RELA if table.type == r.SHT_RELA else _REL
        symbols = self.elf.symbols(self.elf.section(table.link))
        for offset, kind, index, *stated in layout.iter_unpack(self.elf.table(table, layout)):
            width = _WIDTHS.get(kind)
            if not width:  # Offsets and code addresses use no other kind.
                continue
            if offset + width > len(data) or index >= len(symbols):
                raise InputError(f"damaged: the relocation at {offset:#x} is outside it, or has no symbol")
            addend = stated[0] if stated else int.from_bytes(data[offset : offset + width], "little")
            value = symbols[index].value + addend + self.shift(self._section_of(symbols[index], index))
            data[offset : offset + width] = (value % (1 << 8 * width)).to_bytes(width, "little")

    def _section_of(self, symbol: r.Symbol, index: int) -> int:
        if symbol.shndx == r.SHN_XINDEX:
            return int(unpack(_SECTION_INDEX, self._large_indexes, 4 * index, "a symbol's section index")[0])
        return symbol.shndx if symbol.shndx < r.SHN_LORESERVE else r.SHN_UNDEF

    @cached_property
    def _large_indexes(self) -> memoryview:
        return next(map(self.elf.contents, self.elf.sections_of_type(r.SHT_SYMTAB_SHNDX)), memoryview(b""))
