"""An `ar` archive: a static library on Linux or Windows."""

from collections.abc import Iterator
from struct import Struct

from hsamd.codeobj.buffers import reason, take
from hsamd.codeobj.containers.tree import Container, Member
from hsamd.schemas.errors import InputError
from hsamd.schemas.view_file import ViewFile

_INDEX = Struct(">8x2s58xI")
"""The start of the first member's name, which is `/` for the symbol index, and the number of offsets that follow."""


class StaticLibrary(Container):
    def members(self) -> Iterator[Member]:
        import arpy

        try:
            archive = arpy.Archive(fileobj=ViewFile(self.data))
            while header := archive.read_next_header():
                if header.type in (arpy.HEADER_BSD, arpy.HEADER_NORMAL, arpy.HEADER_GNU):
                    yield Member.plain(header.name.decode(errors="replace"), "file", header.file_offset, header.size)
            take(self.data, 0, archive.next_header_offset - 1, "the last member")
        except (arpy.ArchiveFormatError, arpy.ArchiveAccessError, ValueError, OSError) as error:
            raise InputError(f"cut short or damaged: cannot read the archive: {reason(error)}") from error
        take(self.data, _last_indexed_member(self.data), 1, "the last member in its index")


def _last_indexed_member(data: memoryview) -> int:
    """Nothing else shows that an archive was cut between two members."""
    name, count = _INDEX.unpack_from(data) if len(data) >= _INDEX.size else (b"", 0)
    return int.from_bytes(data[_INDEX.size + 4 * (count - 1) :][:4], "big") if name == b"/ " and count else 0
