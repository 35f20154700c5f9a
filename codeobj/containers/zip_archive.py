"""A zip archive, such as a wheel (PKWARE's APPNOTE.TXT).

`zipfile` reads only the index. It unpacks bzip2 and LZMA without bound, and is slow to open a member for a glance.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from struct import Struct
from typing import TYPE_CHECKING, Any, NamedTuple

from hsamd.codeobj.buffers import gather, reason, require_within_limit, take
from hsamd.codeobj.compression import Inflater
from hsamd.codeobj.containers.tree import Container, Member
from hsamd.codeobj.file_types import HEAD_SIZE, MAGICS, FileType
from hsamd.codeobj.pieces import Piece, ahead, checksum_of, chunks_of
from hsamd.schemas.errors import InputError
from hsamd.schemas.view_file import ViewFile

if TYPE_CHECKING:
    from zipfile import ZipInfo

_LOCAL_HEADER = Struct("<4s22xHH")
"""Magic, and the lengths of the name and the extra field that follow."""
_COMPRESSIONS = {0: None, 8: "deflate", 12: "bzip2", 14: "lzma", 93: "zstd"}
_DEFLATE, _DEFLATE_WINDOW, _DEFLATE_JOB = 8, 1 << 15, 1 << 22
_ENCRYPTED, _SIZES_FOLLOW, _UTF8_NAME = 1, 1 << 3, 1 << 11
_EXTRA_FIELD, _ZIP64 = Struct("<HH"), 1


class Stored(NamedTuple):
    """A member's bytes as an archive has them."""

    data: memoryview
    method: int
    checksum: int
    size: int


class ZipArchive(Container):
    def members(self) -> Iterator[Member]:
        from zipfile import BadZipFile, ZipFile

        try:
            archive = ZipFile(ViewFile(self.data))
        except (BadZipFile, NotImplementedError, OSError, ValueError, OverflowError) as error:
            raise InputError(f"cut short or damaged: cannot read the zip archive's index: {reason(error)}") from error
        self._records: dict[Member, ZipInfo] = {}
        self._comment = archive.comment
        for info in archive.infolist():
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

    def stored(self, member: Member) -> Stored:
        info = self._records[member]
        return Stored(
            take(self.data, member.offset, info.compress_size, "the member"), info.compress_type, info.CRC, member.size
        )

    def write(self, members: Sequence[tuple[Member, Stored]]) -> list[Piece]:
        """The archive with these members alone, each with its old name, mode, date and extra fields."""
        from copy import copy
        from zipfile import ZIP64_LIMIT, ZipFile, ZipInfo

        class VerbatimInfo(ZipInfo):
            """`zipfile` would turn a name into UTF-8, and so garble one that is UTF-8 without saying so."""

            __slots__ = ()

            def _encodeFilenameFlags(self) -> tuple[bytes, int]:
                return self.orig_filename.encode("utf-8" if self.flag_bits & _UTF8_NAME else "cp437"), self.flag_bits

        file: Any = _Collector()
        with ZipFile(file, "w") as archive:
            archive.comment = self._comment
            for member, stored in members:
                info = copy(self._records[member])
                info.__class__ = VerbatimInfo
                info.compress_type, info.CRC, info.file_size = stored[1:]
                info.compress_size, info.header_offset = len(stored.data), file.tell()
                info.flag_bits &= ~_SIZES_FOLLOW
                info.extra = _without_sizes(info.extra)
                file.write(info.FileHeader(max(info.file_size, info.compress_size) > ZIP64_LIMIT))
                file.write(stored.data)
                archive.filelist.append(info)
            archive.start_dir = file.tell()
        return list(file.pieces)

    def _start_of(self, member: Member, size: int) -> memoryview:
        info = self._records[member]
        if info.flag_bits & _ENCRYPTED:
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


def store(contents: memoryview, *, deflate: bool) -> Stored:
    checksum = checksum_of([contents])
    if not deflate:
        return Stored(contents, 0, checksum, len(contents))
    jobs = (partial(_deflated, contents, start) for start in range(0, len(contents) or 1, _DEFLATE_JOB))
    return Stored(gather(ahead(jobs)), _DEFLATE, checksum, len(contents))


def _deflated(contents: memoryview, start: int) -> bytes:
    """A part of one stream. It starts from the bytes before it and ends on a byte, so the parts can be joined."""
    import zlib

    before, end = contents[max(start - _DEFLATE_WINDOW, 0) : start], start + _DEFLATE_JOB
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS, zdict=bytes(before))
    part = b"".join(map(compressor.compress, chunks_of([contents[start:end]])))
    return part + compressor.flush(zlib.Z_SYNC_FLUSH if end < len(contents) else zlib.Z_FINISH)


def _without_sizes(extra: bytes) -> bytes:
    """`zipfile` adds the field with 64-bit sizes where it is needed."""
    kept = b""
    while len(extra) >= _EXTRA_FIELD.size:
        tag, size = _EXTRA_FIELD.unpack_from(extra)
        field, extra = extra[: _EXTRA_FIELD.size + size], extra[_EXTRA_FIELD.size + size :]
        if tag != _ZIP64:
            kept += field
    return kept


class _Collector:
    """A file that keeps what is written to it as it is."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._size = 0

    def write(self, piece: Piece) -> int:
        self.pieces.append(piece)
        self._size += len(piece)
        return len(piece)

    def tell(self) -> int:
        return self._size

    def flush(self) -> None:
        pass
