"""Writing a loadable code object: first every address is settled, then the bytes follow.

The layout is lld's. ROCr reads `.symtab` and the section headers, comgr `.dynsym` and PT_NOTE, so it has them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import starmap
from struct import Struct, pack

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.notes import ALIGNMENT
from hsamd.schemas.errors import LinkError

PAGE = 0x1000
MAX_FILE_SIZE = 4 << 30
_DYNAMIC = Struct("<qQ")
_DT_NULL, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_RELA, _DT_RELASZ, _DT_RELAENT, _DT_STRSZ, _DT_SYMENT = 0, *range(4, 12)
_ARRAY_TAGS = {r.SHT_INIT_ARRAY: (25, 27), r.SHT_FINI_ARRAY: (26, 28)}
"""The tags of an array's address and size."""
_SEGMENT_FLAGS = (r.PF_R, r.PF_R | r.PF_X, r.PF_R | r.PF_W)
_NOT_LOADED = len(_SEGMENT_FLAGS)


@dataclass(eq=False, slots=True)
class OutputSection:
    """`index`, `address` and `offset` are known once the section is part of a `SharedObject`."""

    name: bytes
    type: int
    flags: int
    alignment: int = 1
    entsize: int = 0
    size: int = 0
    index: int = 0
    address: int = 0
    offset: int = 0
    link: int = 0
    info: int = 0
    pieces: list[tuple[int, bytes | memoryview]] = field(default_factory=list)
    wanted_address: int = 0
    """If that is taken, this section and all after it move up by whole pages."""

    def add(self, contents: bytes | memoryview, alignment: int = 1, size: int | None = None) -> int:
        """Append contents, or `size` zeros, and return where they start."""
        start = self.size + -self.size % alignment
        self.pieces.append((start, contents))
        self.size = start + (len(contents) if size is None else size)
        if alignment > self.alignment:
            self.alignment = alignment
        return start


@dataclass(eq=False, slots=True)
class OutputSymbol:
    name: bytes
    info: int
    other: int
    section: OutputSection
    offset: int
    size: int


UNDEFINED = OutputSection(b"*UND*", r.SHT_NULL, 0)
ABSOLUTE = OutputSection(b"*ABS*", r.SHT_NULL, 0, index=r.SHN_ABS)


def _order(section: OutputSection) -> int:
    """Twice the segment's number. Sections without contents go last in theirs, since the file ends before them."""
    flags = section.flags
    if not flags & r.SHF_ALLOC:
        return 2 * _NOT_LOADED
    return 2 if flags & r.SHF_EXECINSTR else 4 + (section.type == r.SHT_NOBITS) if flags & r.SHF_WRITE else 0


class SharedObject:
    """Constructing it places everything and copies the contents into `image`, where a linker can patch them."""

    def __init__(
        self,
        sections: Sequence[OutputSection],
        notes: bytes,
        exported: Sequence[OutputSymbol],
        local: Sequence[OutputSymbol] = (),
        relocation_count: int = 0,
    ) -> None:
        self._exported, self._local = exported, local
        count = 1 + len(exported)
        dynamic_names = b"\0".join([b"", *[symbol.name for symbol in exported], b""])
        self._note = OutputSection(b".note", r.SHT_NOTE, r.SHF_ALLOC, ALIGNMENT)
        self._note.add(notes)
        self._dynsym = OutputSection(b".dynsym", r.SHT_DYNSYM, r.SHF_ALLOC, 8, r.SYMBOL.size, count * r.SYMBOL.size)
        self._hash = OutputSection(b".hash", r.SHT_HASH, r.SHF_ALLOC, 4, 4)
        # One bucket, which chains every symbol to the one before it. ROCr reads no hash table.
        self._hash.add(pack(f"<{3 + count}I", 1, count, count - 1, 0, *range(count - 1)))
        self._dynstr = OutputSection(b".dynstr", r.SHT_STRTAB, r.SHF_ALLOC)
        self._dynstr.add(dynamic_names)
        self._rela = OutputSection(
            b".rela.dyn", r.SHT_RELA, r.SHF_ALLOC, 8, r.RELA.size, relocation_count * r.RELA.size
        )
        self._arrays = [section for section in sections if section.type in _ARRAY_TAGS]
        # Among the data it would be in the way of sections that want an address. No loader writes to it.
        access = r.SHF_ALLOC if any(one.wanted_address for one in sections) else r.SHF_ALLOC | r.SHF_WRITE
        self._dynamic = OutputSection(b".dynamic", r.SHT_DYNAMIC, access, 8, _DYNAMIC.size)
        self._dynamic.size = len(self._dynamic_entries()) * _DYNAMIC.size
        self._symtab = OutputSection(
            b".symtab", r.SHT_SYMTAB, 0, 8, r.SYMBOL.size, (count + len(local)) * r.SYMBOL.size
        )
        # `.strtab` starts with `.dynstr`, so that an exported symbol's record serves both tables.
        strtab = OutputSection(b".strtab", r.SHT_STRTAB, 0)
        strtab.add(dynamic_names)
        strtab.add(b"".join([symbol.name + b"\0" for symbol in local]))
        shstrtab = OutputSection(b".shstrtab", r.SHT_STRTAB, 0)

        tables = [self._note, self._dynsym, self._hash, self._dynstr, self._rela, self._dynamic]
        self._sections = sorted([*[table for table in tables if table.size], *sections], key=_order)
        self._sections += self._symtab, strtab, shstrtab
        if len(self._sections) >= r.SHN_LORESERVE:
            raise LinkError(f"the code object would have {len(self._sections)} sections, more than ELF can number")
        shstrtab.add(b"\0".join([b"", *[section.name for section in self._sections], b""]))
        self._place()
        self._dynsym.link = self._dynamic.link = self._dynstr.index
        self._hash.link = self._rela.link = self._dynsym.index
        self._symtab.link = strtab.index
        self._dynsym.info, self._symtab.info = 1, 1 + len(local)

    def _place(self) -> None:
        numbers = [_order(section) // 2 for section in self._sections]
        self._segment_count = len({*numbers} - {_NOT_LOADED}) + 2 + bool(self._note.size)
        offset = address = r.HEADER.size + self._segment_count * r.SEGMENT.size
        # Each is [flags, offset, address, end offset, end address]. ROCr needs the first to start at address 0.
        self._loads = [[r.PF_R, 0, 0, offset, address]]
        shift = 0
        for index, section in enumerate(self._sections):
            number = numbers[index]
            starts_segment = number != _NOT_LOADED and _SEGMENT_FLAGS[number] != self._loads[-1][0]
            if section.wanted_address and number != _NOT_LOADED:
                shift = max(shift, -((section.wanted_address - address) // PAGE) * PAGE)
                gap = section.wanted_address + shift - address
                offset, address = offset + ((address + gap - offset) % PAGE if starts_segment else gap), address + gap
            elif starts_segment:
                address += -address % PAGE + offset % PAGE
            padding = -(offset if number == _NOT_LOADED else address) % section.alignment
            offset, address = offset + padding, address + padding
            section.index, section.offset = index + 1, offset
            if section.type != r.SHT_NOBITS:
                offset += section.size
            if number != _NOT_LOADED:
                if starts_segment:
                    self._loads.append([_SEGMENT_FLAGS[number], section.offset, address, section.offset, 0])
                section.address = address
                address += section.size
                load = self._loads[-1]
                load[3:] = load[3] if section.type == r.SHT_NOBITS else offset, address
        self._table_offset = offset + -offset % 8
        if offset > MAX_FILE_SIZE or address >> 48:
            raise LinkError(
                f"the code object would take {max(offset, address)} bytes; the limit is {MAX_FILE_SIZE >> 30} GiB"
            )
        self.image = bytearray(self._table_offset + (len(self._sections) + 1) * r.SECTION.size)
        view = memoryview(self.image)
        for section in self._sections:
            for start, contents in section.pieces:
                if contents:
                    view[section.offset + start : section.offset + start + len(contents)] = contents

    def _dynamic_entries(self) -> list[tuple[int, int]]:
        entries = [(_DT_SYMTAB, self._dynsym.address), (_DT_SYMENT, r.SYMBOL.size), (_DT_HASH, self._hash.address)]
        entries += (_DT_STRTAB, self._dynstr.address), (_DT_STRSZ, self._dynstr.size)
        if self._rela.size:
            entries += (_DT_RELA, self._rela.address), (_DT_RELASZ, self._rela.size), (_DT_RELAENT, r.RELA.size)
        for array in self._arrays:
            entries += zip(_ARRAY_TAGS[array.type], (array.address, array.size), strict=True)
        return [*entries, (_DT_NULL, 0)]

    def finish(self, version: int, flags: int, relocations: Sequence[tuple[int, int, int, int]] = ()) -> bytes:
        """`relocations` are `RELA` records, in which the exported symbols are numbered from 1."""
        exported = _pack_symbols(self._exported, 1)
        self._store(self._dynsym.offset + r.SYMBOL.size, exported)
        self._store(self._symtab.offset + r.SYMBOL.size, _pack_symbols(self._local, self._dynstr.size) + exported)
        self._store(self._rela.offset, b"".join(starmap(r.RELA.pack, relocations)))
        self._store(self._dynamic.offset, b"".join(starmap(_DYNAMIC.pack, self._dynamic_entries())))

        count = len(self._sections)
        sizes = (r.HEADER.size, r.SEGMENT.size, self._segment_count, r.SECTION.size, count + 1, count)
        identity = (r.IDENT, r.OSABI_HSA, version - 2, r.ET_DYN, r.EM_AMDGPU, 1, 0)
        start, size = r.HEADER.size, self._segment_count * r.SEGMENT.size
        headers = [
            r.HEADER.pack(*identity, start, self._table_offset, flags, *sizes),
            r.SEGMENT.pack(r.PT_PHDR, r.PF_R, start, start, start, size, size, 8),
        ]
        for access, offset, address, end_offset, end in self._loads:
            headers.append(
                r.SEGMENT.pack(r.PT_LOAD, access, offset, address, address, end_offset - offset, end - address, PAGE)
            )
        for kind, s in ((r.PT_DYNAMIC, self._dynamic), (r.PT_NOTE, self._note)):
            if s.size:
                access = _SEGMENT_FLAGS[_order(s) // 2]
                headers.append(
                    r.SEGMENT.pack(kind, access, s.offset, s.address, s.address, s.size, s.size, s.alignment)
                )
        self._store(0, b"".join(headers))

        name, headers, record = 1, [], r.SECTION.pack
        for s in self._sections:
            headers.append(
                record(name, s.type, s.flags, s.address, s.offset, s.size, s.link, s.info, s.alignment, s.entsize)
            )
            name += len(s.name) + 1
        self._store(self._table_offset + r.SECTION.size, b"".join(headers))
        return bytes(self.image)

    def _store(self, offset: int, data: bytes) -> None:
        self.image[offset : offset + len(data)] = data


def _pack_symbols(symbols: Sequence[OutputSymbol], first_name: int) -> bytes:
    name, records, record = first_name, [], r.SYMBOL.pack
    for s in symbols:
        records.append(record(name, s.info, s.other, s.section.index, s.section.address + s.offset, s.size))
        name += len(s.name) + 1
    return b"".join(records)
