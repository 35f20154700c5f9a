"""A zip archive, such as a wheel (PKWARE's APPNOTE.TXT).

`zipfile` reads only the index. It unpacks bzip2 and LZMA without bound, and is slow to open a member for a glance.
"""

from collections.abc import Iterator
from functools import partial
from struct import Struct
from typing import TYPE_CHECKING

from hsamd.codeobj.buffers import gather, reason, require_within_limit, take, unpack
from hsamd.codeobj.compression import Inflater
from hsamd.codeobj.containers import HEAD_SIZE, Member
from hsamd.schemas.errors import InputError
from hsamd.schemas.view_file import ViewFile

if TYPE_CHECKING:
    from zipfile import ZipInfo

MAGIC = b"PK\x03\x04"
_LOCAL_HEADER = Struct("<4s22xHH")
"""Magic, and the lengths of the name and the extra field that follow."""
_STORED, _DEFLATE, _BZIP2, _LZMA, _ZSTD = 0, 8, 12, 14, 93


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def members(data: memoryview) -> Iterator[Member]:
    from zipfile import BadZipFile, ZipFile

    try:
        index = ZipFile(ViewFile(data)).infolist()
    except (BadZipFile, NotImplementedError, OSError, ValueError, OverflowError) as error:
        raise InputError(f"cut short or damaged: cannot read the zip archive's index: {reason(error)}") from error
    for info in index:
        if info.file_size:
            read, peek = partial(_read, data, info), partial(_peek, data, info)
            yield Member(info.filename, "file", read, peek=peek, unpacked_size=info.file_size)


def _peek(data: memoryview, info: "ZipInfo") -> bytes:
    return bytes(_start_of(data, info, min(HEAD_SIZE, info.file_size)))


def _read(data: memoryview, info: "ZipInfo") -> memoryview:
    from zlib import crc32

    require_within_limit(info.file_size, info.compress_size)
    contents = _start_of(data, info, info.file_size)
    if crc32(contents) != info.CRC:
        raise InputError("damaged: it does not match its checksum")
    return contents


def _start_of(data: memoryview, info: "ZipInfo", size: int) -> memoryview:
    if info.flag_bits & 1:
        raise InputError("is encrypted")
    offset = info.header_offset
    magic, name_length, extra_length = unpack(_LOCAL_HEADER, data, offset, "the member's header")
    if magic != MAGIC:
        raise InputError(f"damaged: there is no member's header at byte {offset}")
    packed = take(data, offset + _LOCAL_HEADER.size + name_length + extra_length, info.compress_size, "the member")
    if info.compress_type == _STORED:
        return take(packed, 0, size, "the member")
    return gather(_inflater(packed, info.compress_type).chunks(size))


def _inflater(packed: memoryview, method: int) -> Inflater:
    if method == _DEFLATE:
        import zlib

        return Inflater(packed, zlib.decompressobj(-zlib.MAX_WBITS), zlib.error)
    if method == _BZIP2:
        import bz2

        return Inflater(packed, bz2.BZ2Decompressor(), OSError)
    if method == _LZMA:
        import lzma

        # An .lzma file has the same five bytes of properties, then a size, which may be unknown.
        stream = memoryview(b"".join([packed[4:9], b"\xff" * 8, packed[9:]]))
        return Inflater(stream, lzma.LZMADecompressor(lzma.FORMAT_ALONE), lzma.LZMAError)
    if method == _ZSTD:
        return Inflater(packed)
    raise InputError(f"is packed by method {method}; hsamd reads deflate, bzip2, LZMA and zstd")
