"""An `ar` archive: a static library on Linux or Windows."""

from collections.abc import Iterator
from functools import partial
from struct import Struct

from hsamd.codeobj.buffers import reason, take
from hsamd.codeobj.containers import Member
from hsamd.schemas.errors import InputError
from hsamd.schemas.view_file import ViewFile

MAGIC = b"!<arch>\n"
_INDEX = Struct(">8x2s58xI")
"""The start of the first member's name, which is `/` for the symbol index, and the number of offsets that follow."""


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def members(data: memoryview) -> Iterator[Member]:
    import arpy

    try:
        archive = arpy.Archive(fileobj=ViewFile(data))
        while header := archive.read_next_header():
            if header.type in (arpy.HEADER_BSD, arpy.HEADER_NORMAL, arpy.HEADER_GNU):
                read = partial(take, data, header.file_offset, header.size, "the member")
                yield Member(header.name.decode(errors="replace"), "file", read)
        take(data, 0, archive.next_header_offset - 1, "the last member")
    except (arpy.ArchiveFormatError, arpy.ArchiveAccessError, ValueError, OSError) as error:
        raise InputError(f"cut short or damaged: cannot read the archive: {reason(error)}") from error
    take(data, _last_indexed_member(data), 1, "the last member in its index")


def _last_indexed_member(data: memoryview) -> int:
    """Nothing else shows that an archive was cut between two members."""
    name, count = _INDEX.unpack_from(data) if len(data) >= _INDEX.size else (b"", 0)
    return int.from_bytes(data[_INDEX.size + 4 * (count - 1) :][:4], "big") if name == b"/ " and count else 0
