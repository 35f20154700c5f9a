"""Rules on what ROCr's loader and comgr make of a linked code object."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from hsamd.codeobj.elf import notes, records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf, decode_note
from hsamd.schemas.errors import InputError
from hsamd.schemas.findings import Finding, Registry, declare

UNREADABLE_NOTE = declare("unreadable-note", "error")
rule: Registry[Callable[[AmdgpuElf], Iterator[str]]] = Registry()
_APPLIED = (r.R_ABS32_LO, r.R_ABS32_HI, r.R_ABS64, r.R_ABS32, r.R_RELATIVE64)
_REWRITE = "write the note again with 'hsamd embed'"


def check_loading(elf: AmdgpuElf) -> list[Finding]:
    findings = [declared.at((), message) for function, declared, _ in rule.entries for message in function(elf)]
    return findings + [UNREADABLE_NOTE.at((), f"{cause}; {_REWRITE}") for cause in _why_comgr_fails(elf)]


@rule("no-symtab", "error")
def _no_symtab(elf: AmdgpuElf) -> Iterator[str]:
    if not elf.sections:
        yield "there are no section headers, so ROCr refuses the file; do not strip a code object"
    elif not elf.sections_of_type(r.SHT_SYMTAB):
        yield "there is no .symtab, so ROCr finds no kernel; strip a code object with --strip-debug at most"


@rule("segments", "error")
def _segments(elf: AmdgpuElf) -> Iterator[str]:
    loads = [segment for segment in elf.segments if segment.type == r.PT_LOAD]
    if not loads:
        yield "there is no PT_LOAD segment, so ROCr refuses the file; link it again"
    if any(later.vaddr < earlier.vaddr for earlier, later in pairwise(loads)):
        yield "the PT_LOAD segments are not in address order, so ROCr copies out of bounds; link it again"
    if any(load.filesz > load.memsz or load.offset + load.filesz > len(elf.data) for load in loads if load.filesz):
        yield "a PT_LOAD segment ends beyond the file or beyond its own memory; link it again"


def _loader_relocations(elf: AmdgpuElf) -> Iterator[tuple[int, int, r.Symbol | None, str]]:
    """Address, type, symbol and symbol name of each relocation that ROCr looks at."""
    for table in elf.sections_of_type(r.SHT_RELA):
        if table.info == 0:
            symbol_table = elf.section(table.link)
            symbols, names = elf.symbols(symbol_table), elf.strings(symbol_table.link)
            for address, kind, index, _ in r.RELA.iter_unpack(elf.table(table, r.RELA)):
                symbol = symbols[index] if 0 < index < len(symbols) else None
                yield address, kind, symbol, names[symbol.name] if symbol else ""


@rule("relocation", "error")
def _relocation(elf: AmdgpuElf) -> Iterator[str]:
    for section in elf.sections:
        if section.flags & r.SHF_ALLOC and (section.type == r.SHT_REL or (section.type == r.SHT_RELA and section.info)):
            name = elf.section_names[section.name]
            yield f"ROCr silently skips the relocations in {name}; it applies only SHT_RELA sections whose sh_info is 0"
    for address, kind, symbol, _ in _loader_relocations(elf):
        if kind not in _APPLIED:
            yield f"ROCr rejects the relocation of type {kind} at {address:#x}; link it with 'hsamd link'"
        elif symbol and symbol.type == r.STT_SECTION:
            yield f"ROCr rejects the relocation against a section at {address:#x}; use RELATIVE64 or a named symbol"


@rule("undefined-symbol", "warning")
def _undefined_symbol(elf: AmdgpuElf) -> Iterator[str]:
    for name in {name: None for _, _, symbol, name in _loader_relocations(elf) if symbol and not symbol.shndx}:
        yield f"'{name}' is undefined, so loading fails unless the host defines it first; link its definition in"


@rule("dropped-note", "error")
def _dropped_note(elf: AmdgpuElf) -> Iterator[str]:
    stored = elf.metadata_notes
    first, *later = [decode_note(note) for note in stored] if len(stored) > 1 else [{}]
    has_printf = "amdhsa.printf" in first
    for number, document in enumerate(later, 2):
        if document.get("amdhsa.version") != first.get("amdhsa.version"):
            cause = "its amdhsa.version differs from the first's"
        elif has_printf and "amdhsa.printf" in document:
            cause = "an earlier note has amdhsa.printf too"
        else:
            has_printf |= "amdhsa.printf" in document
            continue
        yield f"comgr drops note {number} and its kernels, because {cause}; 'hsamd link' merges notes"


@rule("stale-note", "error")
def _stale_note(elf: AmdgpuElf) -> Iterator[str]:
    segments = [segment for segment in elf.segments if segment.type == r.PT_NOTE]
    if [(s.offset, s.filesz) for s in segments] == [(s.offset, s.size) for s in elf.sections_of_type(r.SHT_NOTE)]:
        return
    try:
        seen = [bytes(note.contents) for segment in segments for note in elf.notes_in(segment) if note.is_metadata]
    except InputError:  # comgr then falls back on the sections.
        return
    if seen and seen != [bytes(note.contents) for note in elf.metadata_notes]:
        yield f"HIP reads other metadata (in PT_NOTE) than llvm-readelf shows (in the section); {_REWRITE}"


def _why_comgr_fails(elf: AmdgpuElf) -> list[str]:
    """comgr reads the segments, and the sections only if those give no metadata."""
    if not elf.metadata_notes:
        return []
    segments = [(s.offset, s.filesz, s.align) for s in elf.segments if s.type == r.PT_NOTE]
    sections = [(s.offset, s.size, s.addralign) for s in elf.sections_of_type(r.SHT_NOTE)]
    causes = []
    for areas in (segments, sections):
        verdicts = [_read_strictly(elf.data[offset : offset + size], alignment) for offset, size, alignment in areas]
        causes += [verdict for verdict in verdicts if isinstance(verdict, str)]
        if True in verdicts and not causes:
            break
    return causes[:1]


def _read_strictly(area: memoryview, alignment: int) -> str | bool:
    """Why comgr cannot read these notes, or else whether they have metadata."""
    offset, has_metadata = 0, False
    while offset + r.NOTE.size <= len(area):
        name_size, size, note_type = r.NOTE.unpack_from(area, offset)
        owner = bytes(area[offset + r.NOTE.size :][:name_size])
        if (owner.rstrip(b"\0"), note_type) in (notes.METADATA, notes.V2_METADATA):
            has_metadata = True
            if name_size != len(owner.rstrip(b"\0")) + 1:
                return f"the note's name size is {name_size}, which comgr does not recognise; it counts exactly one NUL"
        offset += r.NOTE.size + name_size + -name_size % notes.ALIGNMENT + size + -size % notes.ALIGNMENT
    if has_metadata and alignment > notes.ALIGNMENT:
        return f"the note is aligned to {alignment}, which comgr cannot read; it needs 4"
    if has_metadata and offset != len(area):
        return f"the notes take {offset} bytes with their padding, but their area has {len(area)}, so comgr fails"
    return has_metadata
