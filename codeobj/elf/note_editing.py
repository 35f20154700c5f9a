"""Replacing a code object's metadata note without moving anything that is loaded.

comgr reads the note through PT_NOTE and `llvm-readelf` through its section, so both are pointed at the new one.
"""

from bisect import bisect_left

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.elf.notes import ALIGNMENT, Note, pack_notes
from hsamd.schemas.errors import InputError

_SECTION_NAME = b".note\0"


def replace_metadata_note(elf: AmdgpuElf, image: bytearray, note: Note) -> None:
    """Make `note` the only metadata note in `image`, a copy of the file's bytes."""
    if not elf.sections:
        raise InputError("has no section headers, so ROCm cannot load it; edit the file from before it was stripped")
    sections, segments = list(elf.sections), list(elf.segments)
    homes = _note_sections(elf)
    old_areas = [sections[index] for index in homes]
    packed = pack_notes([*(kept for area in old_areas for kept in elf.notes_in(area) if not kept.is_metadata), note])
    starts = sorted(area.offset for area in old_areas)
    views = [index for index, segment in enumerate(segments) if _must_follow(elf, segment, starts)]
    for area in old_areas:
        image[area.offset : area.file_end] = bytes(area.size)
    for index in homes[1:]:
        sections[index] = sections[index]._replace(size=0)

    table_offset = elf.header.shoff
    if homes and len(packed) <= old_areas[0].size and not _is_last(elf, old_areas[0]):
        home = old_areas[0]._replace(size=len(packed), addralign=ALIGNMENT)
        image[home.offset : home.file_end] = packed
    else:
        del image[_reusable_from(elf, homes) :]
        if not homes:
            homes = [_add_section(elf, image, sections)]
        home = sections[homes[0]]._replace(offset=_append(image, packed, 8), size=len(packed), addralign=ALIGNMENT)
        if elf.is_linked:  # It now lies outside every loaded segment.
            home = home._replace(flags=home.flags & ~r.SHF_ALLOC, addr=0)
        # The runtime takes the end of the section headers for the end of the file.
        table_offset = _append(image, bytes(len(sections) * r.SECTION.size), 8)
    sections[homes[0]] = home

    for index in views:
        segments[index] = r.Segment(r.PT_NULL, 0, 0, 0, 0, 0, 0, 0)
    for index in views[:1]:
        loaded_size = home.size if home.flags & r.SHF_ALLOC else 0
        segments[index] = r.Segment(
            r.PT_NOTE, r.PF_R, home.offset, home.addr, home.addr, home.size, loaded_size, ALIGNMENT
        )
    count = len(sections) if len(sections) < r.SHN_LORESERVE else 0
    sections[0] = sections[0]._replace(size=0 if count else len(sections))
    r.HEADER.pack_into(image, 0, *elf.header._replace(shoff=table_offset, shnum=count))
    for index, segment in enumerate(segments):
        r.SEGMENT.pack_into(image, elf.header.phoff + index * r.SEGMENT.size, *segment)
    for index, section in enumerate(sections):
        r.SECTION.pack_into(image, table_offset + index * r.SECTION.size, *section)


def _note_sections(elf: AmdgpuElf) -> list[int]:
    """The sections that hold metadata, else the one that should: V2's loader reads only the last note section."""
    candidates = [index for index, section in enumerate(elf.sections) if section.type == r.SHT_NOTE]
    holding = [index for index in candidates if any(note.is_metadata for note in elf.notes_in(elf.sections[index]))]
    return holding or [index for index in candidates if elf.section_names[elf.sections[index].name] == ".note"][-1:]


def _must_follow(elf: AmdgpuElf, segment: r.Segment, old_starts: list[int]) -> bool:
    """Whether the segment is a view of the old note, or a stale one that another tool left behind."""
    if segment.type != r.PT_NOTE:
        return False
    if bisect_left(old_starts, segment.offset) < bisect_left(old_starts, segment.offset + segment.filesz):
        return True
    try:
        found = elf.notes_in(segment)
    except InputError:
        return True
    return not any(note.kind[0] for note in found) or any(note.is_metadata for note in found)


def _end_of_the_rest(elf: AmdgpuElf, without: set[r.Section]) -> int:
    return max(
        elf.header.phoff + len(elf.segments) * r.SEGMENT.size,
        r.HEADER.size,
        *[section.file_end for section in elf.sections if section not in without],
        *[segment.offset + segment.filesz for segment in elf.segments if segment.type != r.PT_NOTE],
    )


def _is_last(elf: AmdgpuElf, section: r.Section) -> bool:
    return section.offset >= _end_of_the_rest(elf, {section})


def _reusable_from(elf: AmdgpuElf, homes: list[int]) -> int:
    """Where the file can be cut, so that repeated edits do not pile up old notes and section headers."""
    if len(elf.data) > elf.size:  # Trailing bytes that no header describes are someone else's.
        return len(elf.data)
    return _end_of_the_rest(elf, {elf.sections[index] for index in homes})


def _add_section(elf: AmdgpuElf, image: bytearray, sections: list[r.Section]) -> int:
    names, index = elf.section_names.data, elf.section_names_index
    if _SECTION_NAME not in names:
        names += _SECTION_NAME
        sections[index] = sections[index]._replace(offset=_append(image, names, 1), size=len(names))
    sections.append(r.Section(names.index(_SECTION_NAME), r.SHT_NOTE, r.SHF_ALLOC, 0, 0, 0, 0, 0, ALIGNMENT, 0))
    return len(sections) - 1


def _append(image: bytearray, data: bytes, alignment: int) -> int:
    image += bytes(-len(image) % alignment) + data
    return len(image) - len(data)
