"""ELF notes. They are aligned to 4 bytes, although the file is ELF64 and whatever their section claims."""

from collections.abc import Iterable
from typing import NamedTuple

from hsamd.codeobj.buffers import skip_zeros, take, unpack
from hsamd.codeobj.elf.records import NOTE
from hsamd.schemas.errors import InputError

METADATA = (b"AMDGPU", 32)
V2_VERSION = (b"AMD", 1)
V2_ISA = (b"AMD", 3)
V2_METADATA = (b"AMD", 10)
ALIGNMENT = 4
_MAX_NOTES = 1 << 17


class Note(NamedTuple):
    kind: tuple[bytes, int]
    """Owner and type."""
    contents: memoryview | bytes

    @property
    def is_metadata(self) -> bool:
        return self.kind in (METADATA, V2_METADATA)


def read_notes(area: memoryview) -> list[Note]:
    """The notes of a section or segment."""
    mask = ALIGNMENT - 1
    notes: list[Note] = []
    offset = 0
    while offset < len(area):
        if not area[offset]:  # Zeros are padding, or as many empty notes.
            following = skip_zeros(area, offset)
            if following == len(area):
                break
            offset = following - (following - offset) % NOTE.size
        if len(notes) == _MAX_NOTES:
            raise InputError(f"has more than {_MAX_NOTES} notes")
        name_size, size, note_type = unpack(NOTE, area, offset, "a note's header")
        owner = bytes(take(area, offset + NOTE.size, name_size, "a note's name")).rstrip(b"\0")
        start = (offset + NOTE.size + name_size + mask) & ~mask
        notes.append(Note((owner, note_type), take(area, start, size, "a note")))
        offset = (start + size + mask) & ~mask
    return notes


def pack_notes(notes: Iterable[Note]) -> bytes:
    parts: list[bytes | memoryview] = []
    for (owner, note_type), contents in notes:
        name = owner + b"\0"
        header = NOTE.pack(len(name), len(contents), note_type)
        parts += header, name, bytes(-len(name) % ALIGNMENT), contents, bytes(-len(contents) % ALIGNMENT)
    return b"".join(parts)
