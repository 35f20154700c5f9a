"""A zip archive, such as a wheel (PKWARE's APPNOTE.TXT).

`zipfile` reads only the index. It unpacks bzip2 and LZMA without bound, and is slow to open a member for a glance.
"""

from collections.abc import Iterator
from struct import Struct
from typing import TYPE_CHECKING

from hsamd.codeobj.buffers import gather, reason, require_within_limit, take
from hsamd.codeobj.compression import Inflater
from hsamd.codeobj.containers.tree import Container, Member
from hsamd.codeobj.file_types import HEAD_SIZE, MAGICS, FileType
from hsamd.schemas.errors import InputError
from hsamd.schemas.view_file import ViewFile

if TYPE_CHECKING:
    from zipfile import ZipInfo

_LOCAL_HEADER = Struct("<4s22xHH")
"""Magic, and the lengths of the name and the extra field that follow."""
_COMPRESSIONS = {0: None, 8: "deflate", 12: "bzip2", 14: "lzma", 93: "zstd"}


class ZipArchive(Container):
    def members(self) -> Iterator[Member]:
        from zipfile import BadZipFile, ZipFile

        try:
            index = ZipFile(ViewFile(self.data)).infolist()
        except (BadZipFile, NotImplementedError, OSError, ValueError, OverflowError) as error:
            raise InputError(f"cut short or damaged: cannot read the zip archive's index: {reason(error)}") from error
        self._records: dict[Member, ZipInfo] = {}
        for info in index:
            compression = _COMPRESSIONS.get(info.compress_type, f"method {info.compress_type}")
            offset = self._after_header(info.header_offset)
            member = Member(info.filename, "file", offset, info.file_size, info.compress_size, compression)
            self._records[member] = info
            yield member

    def _after_header(self, offset: int) -> int:
        """Where a member's bytes start. Where its header is missing, `offset` itself."""
        if not 0 <= offset <= len(self.data) - _LOCAL_HEADER.size:
            return offset
        magic, name_length, extra_length = _LOCAL_HEADER.unpack_from(self.data, offset)
        return offset + (_LOCAL_HEADER.size + name_length + extra_length if magic == MAGICS[FileType.ZIP][0] else 0)

    def peek(self, member: Member) -> memoryview:
        return self._start_of(member, min(HEAD_SIZE, member.size))

    def read(self, member: Member) -> memoryview:
        from zlib import crc32

        require_within_limit(member.size, member.stored_size or 0)
        contents = self._start_of(member, member.size)
        if crc32(contents) != self._records[member].CRC:
            raise InputError("damaged: it does not match its checksum")
        return contents

    def _start_of(self, member: Member, size: int) -> memoryview:
        info = self._records[member]
        if info.flag_bits & 1:
            raise InputError("is encrypted")
        if member.offset == info.header_offset:
            raise InputError(f"damaged: there is no member's header at byte {member.offset}")
        packed = take(self.data, member.offset, info.compress_size, "the member")
        if member.compression is None:
            return take(packed, 0, size, "the member")
        return gather(_inflater(packed, member.compression).chunks(size))


def _inflater(packed: memoryview, method: str) -> Inflater:
    if method == "deflate":
        import zlib

        return Inflater(packed, zlib.decompressobj(-zlib.MAX_WBITS), zlib.error)
    if method == "bzip2":
        import bz2

        return Inflater(packed, bz2.BZ2Decompressor(), OSError)
    if method == "lzma":
        import lzma

        # An .lzma file has the same five bytes of properties, then a size, which may be unknown.
        stream = memoryview(b"".join([packed[4:9], b"\xff" * 8, packed[9:]]))
        return Inflater(stream, lzma.LZMADecompressor(lzma.FORMAT_ALONE), lzma.LZMAError)
    if method == "zstd":
        return Inflater(packed)
    raise InputError(f"is packed by {method}; hsamd reads deflate, bzip2, LZMA and zstd")
