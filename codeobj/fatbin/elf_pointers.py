"""Every place in a linked ELF file that holds the address of a bundle, or of a table that may have to move."""

from collections.abc import Iterator
from itertools import count

from hsamd.codeobj.containers.host_file import DYNAMIC, WRAPPER, WRAPPER_MAGIC, WRAPPER_SECTIONS
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.reader import Elf
from hsamd.codeobj.fatbin.image import ADDRESS, Pointer, UnknownLayout

SHT_RELR = 19
RELATIVE = {r.EM_X86_64: 8, r.EM_AARCH64: 1027}
"""The type of the relocation that adds the load address, by machine."""
_ADDEND, SYMBOL_VALUE, _SYMBOL_SIZE = 16, 8, 16
"""Offsets of fields in their records."""
_ADDRESS_TAGS = {4, 5, 6, 7, 23, 36, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE}
"""DT_HASH, STRTAB, SYMTAB, RELA, JMPREL, RELR, GNU_HASH, VERSYM, VERDEF and VERNEED."""


def file_offset(elf: Elf, address: int, size: int) -> int | None:
    """Where the loader finds these bytes."""
    loads = (segment for segment in elf.segments if segment.type == r.PT_LOAD)
    return next(
        (one.offset + address - one.vaddr for one in loads if 0 <= address - one.vaddr <= one.filesz - size), None
    )


def pointers_into(elf: Elf, index: int) -> list[Pointer]:
    """Into the section with this index. Each wrapper must have one."""
    section = elf.sections[index]
    inside = range(section.addr, section.addr + section.size)
    pointers = list(_symbols(elf, index))
    relocated = set()
    for address, place, value in _relocations(elf, index):
        if address in inside:
            raise UnknownLayout("a relocation writes into its bundles")
        relocated.add(address)
        if place:
            pointers.append(Pointer(place, value - inside.start))
        # GNU ld also stores the result where the relocation applies.
        if (copy := _stored_at(elf, address)) and copy[1] == value:
            pointers.append(Pointer(copy[0], value - inside.start))
    wrappers = set(_wrapper_fields(elf))
    packed = set(_packed_relocations(elf))
    for address in sorted((wrappers | packed) - relocated):
        stored = _stored_at(elf, address)
        if stored and stored[1] in inside and (address in packed or elf.header.type == r.ET_EXEC):
            pointers.append(Pointer(stored[0], stored[1] - inside.start))
        elif address in wrappers:
            raise UnknownLayout(
                f"the wrapper at {address - ADDRESS.size:#x} points at no bundle in a way that hsamd knows"
            )
    if not wrappers:
        raise UnknownLayout("it has no wrappers, so what refers to its bundles is not known")
    return pointers


def tables_of_the_loader(elf: Elf) -> Iterator[tuple[int, int | None]]:
    """For each address in the dynamic section, its place and the index of the section that starts there."""
    by_address = {one.addr: index for index, one in enumerate(elf.sections) if one.flags & r.SHF_ALLOC and one.size}
    for table in elf.sections_of_type(r.SHT_DYNAMIC):
        entries = DYNAMIC.iter_unpack(elf.table(table, DYNAMIC))
        for place, (tag, value) in zip(count(table.offset, DYNAMIC.size), entries):
            if tag in _ADDRESS_TAGS:
                yield place + ADDRESS.size, by_address.get(value)


def _stored_at(elf: Elf, address: int) -> tuple[int, int] | None:
    place = file_offset(elf, address, ADDRESS.size)
    return None if place is None else (place, ADDRESS.unpack_from(elf.data, place)[0])


def _symbols(elf: Elf, index: int) -> Iterator[Pointer]:
    """As `-fgpu-rdc` exports one for its bundle."""
    for table in (*elf.sections_of_type(r.SHT_DYNSYM), *elf.sections_of_type(r.SHT_SYMTAB)):
        for place, symbol in zip(count(table.offset, r.SYMBOL.size), elf.symbols(table)):
            if symbol.shndx == index:
                size_place = place + _SYMBOL_SIZE if symbol.size else None
                yield Pointer(place + SYMBOL_VALUE, symbol.value - elf.sections[index].addr, size_place)


def _relocations(elf: Elf, index: int) -> Iterator[tuple[int, int | None, int]]:
    """Those that concern the section: the address that each applies to, the place of its addend, and its result."""
    section, relative = elf.sections[index], RELATIVE[elf.header.machine]
    inside = range(section.addr, section.addr + section.size)
    for table in elf.sections_of_type(r.SHT_RELA):
        if not table.flags & r.SHF_ALLOC:
            continue
        symbols = elf.symbols(elf.section(table.link)) if table.link else []
        records = r.RELA.iter_unpack(elf.table(table, r.RELA))
        for place, (address, kind, number, addend) in zip(count(table.offset, r.RELA.size), records):
            if 0 < number < len(symbols) and symbols[number].shndx == index:
                if addend:
                    raise UnknownLayout(f"the relocation at {address:#x} points into the middle of its bundles")
                yield address, None, symbols[number].value
            elif address in inside or (kind == relative and addend in inside):
                yield address, place + _ADDEND, addend


def _packed_relocations(elf: Elf) -> Iterator[int]:
    """An even word is an address. An odd one has a bit for each of the 63 words that follow."""
    for table in elf.sections_of_type(SHT_RELR):
        following = 0
        for (word,) in ADDRESS.iter_unpack(elf.table(table, ADDRESS)):
            if word & 1:
                yield from (following + bit * ADDRESS.size for bit in range(63) if (word >> (bit + 1)) & 1)
                following += 63 * ADDRESS.size
            else:
                yield word
                following = word + ADDRESS.size


def _wrapper_fields(elf: Elf) -> Iterator[int]:
    for section in elf.sections:
        if elf.section_names[section.name] in WRAPPER_SECTIONS:
            contents = elf.contents(section)
            for at in range(0, len(contents) - WRAPPER.size + 1, ADDRESS.size):
                if contents[at : at + len(WRAPPER_MAGIC)] == WRAPPER_MAGIC:
                    yield section.addr + at + ADDRESS.size
