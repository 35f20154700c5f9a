"""Reading little-endian ELF64: code objects, and the host files that carry them."""

from itertools import repeat
from struct import Struct
from typing import Any, TypeVar

from hsamd.codeobj.buffers import take, unpack
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.records import Header, Section, Segment, Symbol
from hsamd.schemas.caching import cached_property
from hsamd.schemas.errors import InputError

_WITHOUT_CONTENTS = (r.SHT_NULL, r.SHT_NOBITS)
_MAX_SECTIONS = 1 << 19
_MAX_OVERLAP, _MAX_NAME_SHARING = 4, 64
"""How many times its own size a file's sections or segments, and its names, may come to."""
_R = TypeVar("_R", bound=tuple[Any, ...])


def _records(record: type[_R], layout: Struct, table: memoryview) -> list[_R]:
    # A named tuple's own constructor is Python code, and three times as slow.
    return list(map(tuple.__new__, repeat(record), layout.iter_unpack(table)))


def _require_little_overlap(what: str, total: int, file_size: int) -> None:
    if total > _MAX_OVERLAP * file_size:
        raise InputError(f"damaged: its {what} overlap: they come to {total} bytes, but it has {file_size}")


class Strings:
    """A string table. Names that are not UTF-8 survive as surrogates."""

    def __init__(self, data: bytes, allowance: int = 0) -> None:
        self.data = data
        self.allowance = allowance
        """The bytes of names that may still be read. Any number of records can point into one long name."""

    def raw(self, offset: int) -> bytes:
        end = self.data.find(b"\0", offset)
        if end < 0 and offset:
            raise InputError(f"the name at offset {offset} runs past its string table of {len(self.data)} bytes")
        name = self.data[offset:end]
        self.allowance -= len(name)
        if self.allowance < 0:
            raise InputError(f"damaged: its names come to more than {_MAX_NAME_SHARING} times its size")
        return name

    def __getitem__(self, offset: int) -> str:
        return self.raw(offset).decode(errors="surrogateescape")


class Elf:
    """A view of the bytes, which are not copied. Opening checks that all sections lie within them."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.header = header = Header._make(unpack(r.HEADER, data, 0, "the ELF header"))
        count = header.shnum
        if header.shoff and not count:  # Too many for the header: the first section holds the number.
            count = Section._make(unpack(r.SECTION, data, header.shoff, "the section header table")).size
        self.sections = self._table(Section, r.SECTION, header.shoff, count, header.shentsize, "section")
        end = stored = 0
        for _, kind, _, _, offset, size, _, _, _, _ in self.sections:
            if kind not in _WITHOUT_CONTENTS:
                stored += size
                end = offset + size if offset + size > end else end
        if not end:
            end = max([segment.offset + segment.filesz for segment in self.segments if segment.filesz], default=0)
        self.size: int = max(
            r.HEADER.size,
            header.phoff + header.phnum * r.SEGMENT.size,
            header.shoff + len(self.sections) * r.SECTION.size,
            end,
        )
        """The length of the file as its headers give it."""
        if self.size > len(data):
            raise InputError(
                f"cut short or damaged: its ELF headers describe {self.size} bytes, but it has {len(data)}"
            )
        _require_little_overlap("sections", stored, self.size)
        self._string_tables: dict[int, bytes] = {}
        self._symbol_tables: dict[tuple[int, int], list[Symbol]] = {}

    @cached_property
    def segments(self) -> list[Segment]:
        header = self.header
        segments = self._table(Segment, r.SEGMENT, header.phoff, header.phnum, header.phentsize, "program")
        size = len(self.data)
        _require_little_overlap("segments", sum([min(segment.filesz, size) for segment in segments]), size)
        return segments

    def _table(self, record: type[_R], layout: Struct, offset: int, count: int, stride: int, kind: str) -> list[_R]:
        if not (offset and count):
            return []
        if stride != layout.size:
            raise InputError(f"damaged: its {kind} headers are {stride} bytes each, expected {layout.size}")
        table = take(self.data, offset, count * stride, f"the {kind} header table")
        if count > _MAX_SECTIONS:
            raise InputError(f"has {count} {kind} headers; the limit is {_MAX_SECTIONS}")
        return _records(record, layout, table)

    def section(self, index: int) -> Section:
        if index >= len(self.sections):
            raise InputError(f"damaged: it refers to section {index}, but has {len(self.sections)}")
        return self.sections[index]

    def contents(self, section: Section) -> memoryview:
        return self.data[section.offset : section.file_end]

    @property
    def section_names_index(self) -> int:
        return self.section(0).link if self.header.shstrndx == r.SHN_XINDEX else self.header.shstrndx

    @cached_property
    def section_names(self) -> Strings:
        return self.strings(self.section_names_index)

    def strings(self, index: int) -> Strings:
        if index not in self._string_tables:
            self._string_tables[index] = bytes(self.contents(self.section(index)))
        return Strings(self._string_tables[index], _MAX_NAME_SHARING * len(self.data))

    def sections_of_type(self, kind: int) -> list[Section]:
        return [section for section in self.sections if section.type == kind]

    def table(self, section: Section, layout: Struct) -> memoryview:
        """The contents of a section of fixed-size records."""
        contents = self.contents(section)
        if len(contents) % layout.size:
            name = self.section_names[section.name]
            raise InputError(
                f"damaged: {name} has {len(contents)} bytes, no multiple of its {layout.size}-byte records"
            )
        return contents

    def symbols(self, table: Section) -> list[Symbol]:
        place = table.offset, table.file_end
        if place not in self._symbol_tables:
            self._symbol_tables[place] = _records(Symbol, r.SYMBOL, self.table(table, r.SYMBOL))
        return self._symbol_tables[place]

    def file_offset(self, symbol: Symbol, size: int) -> int | None:
        """Where the symbol's first `size` bytes are stored, or None if no section holds them all."""
        _, _, _, index, value, _ = symbol
        if not 0 < index < len(self.sections) or index >= r.SHN_LORESERVE:
            return None
        _, kind, _, address, start, length, _, _, _, _ = self.sections[index]
        inside = value if self.header.type == r.ET_REL else value - address
        return start + inside if 0 <= inside <= length - size and kind not in _WITHOUT_CONTENTS else None
