"""Where the parts of an ELF file go when its bundles change. No address of the host's moves.

The bundles are packed at their section's start, or in a new last segment if they have grown. Their old segment is split
around the room that is left, and the whole pages between are cut from the file. That takes further program headers. The
table stays where it is, since strip and patchelf rely on that, so the small tables behind it move in after the bundles.
"""

from itertools import count
from typing import NamedTuple

from hsamd.codeobj.containers.bundle import PAGE
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.reader import Elf
from hsamd.codeobj.fatbin.elf_pointers import SHT_RELR, SYMBOL_VALUE, tables_of_the_loader
from hsamd.codeobj.fatbin.image import as_splices
from hsamd.codeobj.pieces import Piece, Splice, zeros
from hsamd.schemas.metadata.document import round_up

_VERSION_TABLES = (0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF)
_SHT_GNU_HASH = 0x6FFFFFF6
_MOVABLE = {r.SHT_NOTE, r.SHT_HASH, _SHT_GNU_HASH, r.SHT_DYNSYM, r.SHT_STRTAB, r.SHT_RELA, SHT_RELR, *_VERSION_TABLES}
"""Only the dynamic section and the program headers say where these are."""
_WORTH_KEEPING_ALIGNED = 16
"""Alignment to 2 MiB is given up where fewer such units than this are freed. x86-64's pages have 4 KiB."""


class Site(NamedTuple):
    """Where the bundles are."""

    elf: Elf
    number: int
    """The section's index."""
    header: r.Section
    load: r.Segment
    following: int
    """The address at which the host's bytes go on in that segment, or its end."""


def overlap(start: int, size: int, other_start: int, other_size: int) -> bool:
    return max(start, other_start) < min(start + size, other_start + other_size)


class Layout:
    """Where everything goes. The block is the bundles, and after them the tables that make way for program headers."""

    def __init__(self, site: Site, size: int, tables: list[int], *, has_grown: bool, is_split: bool) -> None:
        self.site, self.elf, self.size, self.has_grown, self.is_split = site, site.elf, size, has_grown, is_split
        elf, old, load = self.elf, site.header, site.load
        self.loads = [segment for segment in elf.segments if segment.type == r.PT_LOAD]
        self.page = max(PAGE, *(one.align for one in self.loads))
        self.offsets: dict[int, int] = {}
        """In the block, by the tables' section indexes. They keep their distances, as a segment may span several."""
        self.block_size = size
        if tables:
            first = elf.sections[tables[0]]
            alignment = max(elf.sections[index].addralign or 1 for index in tables)
            start = round_up(size, alignment) + first.addr % alignment
            self.offsets = {index: start + elf.sections[index].addr - first.addr for index in tables}
            self.block_size = self.offsets[tables[-1]] + elf.sections[tables[-1]].size
        self.kept = 0 if has_grown else self.block_size
        """What stays in use of the old section."""
        freed = old.size - self.kept
        if elf.header.machine == r.EM_X86_64 and freed < _WORTH_KEEPING_ALIGNED * self.page:
            self.page = max(PAGE, *(one.addralign for one in elf.sections if one.flags & r.SHF_ALLOC))
        self.cut = max(freed, 0) // self.page * self.page if is_split else 0
        self.after = site.following
        self.has_second_part = self.after < load.vaddr + load.memsz
        top = max(one.vaddr + one.memsz for one in self.loads)
        self.address = round_up(top, self.page) if has_grown else old.addr
        self.offset = round_up(len(elf.data) - self.cut, self.page) if has_grown else old.offset

    @staticmethod
    def plan(site: Site, size: int, *, has_grown: bool) -> "Layout | None":
        """None if the program headers that it takes have no room."""
        added = len(Layout(site, size, [], has_grown=has_grown, is_split=True).segments()) - len(site.elf.segments)
        # patchelf adds a header, and one for each note. It clears the way only if the sections are in the file's order.
        spare = 1 + len(site.elf.sections_of_type(r.SHT_NOTE))
        tables = _tables_in_the_way(site.elf, added + spare)
        if tables is None and _tables_in_the_way(site.elf, added) != []:
            return None
        return Layout(site, size, tables or [], has_grown=has_grown, is_split=True)

    def _shifted(self, offset: int) -> int:
        return offset - self.cut if offset >= self.site.header.file_end else offset

    def _placed(self, offset_in_block: int) -> tuple[int, int]:
        return self.address + offset_in_block, self.offset + offset_in_block

    def segments(self) -> list[r.Segment]:
        moved = {self.elf.sections[index].offset: offset for index, offset in self.offsets.items()}
        segments = []
        for segment in self.elf.segments:
            if segment.type == r.PT_LOAD:
                segments += self._loads_for(segment._replace(align=min(segment.align, self.page)))
                if self.has_grown and segment == self.loads[-1]:
                    place = self.offset, self.address, self.address, self.block_size, self.block_size
                    segments.append(r.Segment(r.PT_LOAD, r.PF_R, *place, self.page))
            elif segment.offset in moved and segment.filesz and segment.type != r.PT_PHDR:
                address, offset = self._placed(moved[segment.offset])
                segments.append(segment._replace(offset=offset, vaddr=address, paddr=address))
            else:
                segments.append(segment._replace(offset=self._shifted(segment.offset)))
        size = len(segments) * r.SEGMENT.size
        return [one._replace(filesz=size, memsz=size) if one.type == r.PT_PHDR else one for one in segments]

    def _loads_for(self, load: r.Segment) -> list[r.Segment]:
        if load.vaddr != self.site.load.vaddr or not self.is_split:
            return [load._replace(offset=self._shifted(load.offset))]
        size, skipped = self.site.header.addr + self.kept - load.vaddr, self.after - load.vaddr
        place = self._shifted(load.offset + skipped), self.after, load.paddr + skipped
        second = r.Segment(
            r.PT_LOAD, load.flags, *place, max(load.filesz - skipped, 0), load.memsz - skipped, load.align
        )
        parts = [load._replace(filesz=size, memsz=size)] if size else []
        return [*parts, second] if self.has_second_part else parts

    def _sections(self) -> list[r.Section]:
        sections = [section._replace(offset=self._shifted(section.offset)) for section in self.elf.sections]
        for index, offset_in_block in (self.offsets | {self.site.number: 0}).items():
            address, offset = self._placed(offset_in_block)
            sections[index] = sections[index]._replace(addr=address, offset=offset)
        sections[self.site.number] = sections[self.site.number]._replace(size=self.size)
        return sections

    def addresses_of_tables(self) -> dict[int, int]:
        """The new values of the dynamic entries and the symbols that name the moved tables, by their places."""
        elf = self.elf
        shifts = {index: self.address + offset - elf.sections[index].addr for index, offset in self.offsets.items()}
        values = {
            place: elf.sections[index].addr + shifts[index]
            for place, index in tables_of_the_loader(elf)
            if index in shifts
        }
        for table in (*elf.sections_of_type(r.SHT_DYNSYM), *elf.sections_of_type(r.SHT_SYMTAB)) if shifts else ():
            for place, symbol in zip(count(table.offset, r.SYMBOL.size), elf.symbols(table)):
                if symbol.shndx in shifts:
                    values[place + SYMBOL_VALUE] = symbol.value + shifts[symbol.shndx]
        return values

    def splices(self, block: list[Piece], values: dict[int, int]) -> list[Splice]:
        header, old, length = self.elf.header, self.site.header, len(self.elf.data)
        segments = b"".join(r.SEGMENT.pack(*segment) for segment in self.segments())
        sections = b"".join(r.SECTION.pack(*section) for section in self._sections())
        table_end = max([header.phoff + len(segments), *(self.elf.sections[index].file_end for index in self.offsets)])
        new_header = header._replace(
            phoff=self._shifted(header.phoff), shoff=self._shifted(header.shoff), phnum=len(segments) // r.SEGMENT.size
        )
        splices: list[Splice] = [
            (0, r.HEADER.size, [r.HEADER.pack(*new_header)]),
            (header.phoff, table_end - header.phoff, [segments, *zeros(table_end - header.phoff - len(segments))]),
            (old.offset, old.size, [*([] if self.has_grown else block), *zeros(old.size - self.kept - self.cut)]),
            (header.shoff, len(sections), [sections]),
        ]
        if self.has_grown:
            splices.append((length, 0, [*zeros(self.offset - (length - self.cut)), *block]))
        return splices + [one for one in as_splices(values, 0, length) if not header.phoff <= one[0] < table_end]


def _tables_in_the_way(elf: Elf, headers: int) -> list[int] | None:
    """The sections to move to make room for this many more program headers. None if that cannot be had."""
    if headers <= 0:
        return []
    start = elf.header.phoff + len(elf.segments) * r.SEGMENT.size
    end = start + headers * r.SEGMENT.size
    if not any(
        one.type == r.PT_LOAD and one.offset <= elf.header.phoff and end <= one.offset + one.filesz
        for one in elf.segments
    ):
        return None
    # What one segment spans moves together, as several notes do.
    for segment in sorted(elf.segments, key=lambda segment: segment.offset):
        if segment.type != r.PT_LOAD and overlap(segment.offset, segment.filesz, start, end - start):
            end = max(end, segment.offset + segment.filesz)
    if overlap(elf.header.shoff, len(elf.sections) * r.SECTION.size, start, end - start):
        return None
    tables = [index for index, one in enumerate(elf.sections) if one.file_end > start and one.offset < end and one.size]
    for section in (elf.sections[index] for index in tables):
        is_movable = section.type in _MOVABLE or elf.section_names[section.name] == ".interp"
        if not (is_movable and section.flags & r.SHF_ALLOC) or section.offset < start:
            return None
    return sorted(tables, key=lambda index: elf.sections[index].offset)
