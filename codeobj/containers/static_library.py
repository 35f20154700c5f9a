"""An `ar` archive: a static library on Linux or Windows."""

from collections.abc import Iterator
from functools import partial

from hsamd.codeobj.buffers import reason, take
from hsamd.codeobj.containers import Member
from hsamd.codeobj.containers._streams import ViewFile
from hsamd.schemas.errors import InputError


def recognises(head: bytes) -> bool:
    return head.startswith(b"!<arch>\n")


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
