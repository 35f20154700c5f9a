"""A compressed file of any length, read once from its start to its end while threads unpack what comes next."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import repeat, takewhile
from typing import Any

from hsamd.codeobj.buffers import CHUNK, Allowance, reason
from hsamd.codeobj.compression import zstd_frame_length, zstd_reader
from hsamd.codeobj.file_types import COMPRESSIONS
from hsamd.codeobj.pieces import THREADS, ahead
from hsamd.schemas.errors import InputError
from hsamd.schemas.metadata.document import round_up
from hsamd.schemas.view_file import ViewFile

_FIRST_PIECE, _PIECE, _MAX_XZ_BLOCK = 1 << 16, 2 * CHUNK, 200 * CHUNK
_MAX_AHEAD = 400 * CHUNK
_MAX_HEADER = 16 * CHUNK
_XZ_EDGE = 12
"""The size of an xz stream's header, and of its footer."""


class Stream:
    """It is file enough for `tarfile`. Data that starts with no known magic comes out as it is."""

    def __init__(self, data: memoryview, unpacking: Allowance) -> None:
        head = bytes(data[:16])
        self.compression = next((name for name, magics in COMPRESSIONS.items() if head.startswith(magics)), None)
        self._pieces = _pieces(data, self.compression, unpacking) if self.compression else iter([data])
        self._piece = memoryview(b"")
        self._position = 0
        self.last_read = b""
        self.is_broken = False
        """Damage was met, and nothing after it can be read."""

    def tell(self) -> int:
        return self._position

    def peek(self, size: int) -> memoryview:
        while len(self._piece) < size and (following := self._next_piece()):
            self._piece = memoryview(b"".join([self._piece, following])) if self._piece else following
        return self._piece[:size]

    def chunks(self, size: int | None = None) -> Iterator[memoryview]:
        """The next `size` bytes, or all the rest."""
        end = None if size is None else self._position + size
        while self._position != end and self.peek(1):
            chunk = self._piece if end is None else self._piece[: end - self._position]
            self._piece, self._position = self._piece[len(chunk) :], self._position + len(chunk)
            yield chunk
        if end is not None and self._position < end:
            self.is_broken = True
            raise InputError(f"cut short: it ends after {self._position} bytes, where {end} are needed")

    def read(self, size: int) -> bytes:
        """For headers. It gives less at the end."""
        if not 0 <= size <= _MAX_HEADER:
            raise InputError(f"damaged: a header at byte {self._position} claims {size} bytes")
        self.last_read = b"".join(self.chunks(len(self.peek(size))))
        return self.last_read

    def seek(self, position: int) -> None:
        if position < self._position:
            raise InputError(f"damaged: a header at byte {self._position} points back to byte {position}")
        for _ in self.chunks(position - self._position):
            pass

    def _next_piece(self) -> memoryview:
        self.is_broken = True  # It stays so if unpacking raises.
        piece = next(self._pieces, b"")
        self.is_broken = False
        return memoryview(piece)


def _pieces(packed: memoryview, compression: str, unpacking: Allowance) -> Iterator[bytes | memoryview]:
    reader, failure = _reader(packed, compression)
    try:
        if compression == "xz" and (blocks := _xz_blocks(packed)):
            threads = min(THREADS, _MAX_AHEAD // max(size for _, size in blocks))
            pieces = ahead((partial(_xz_block, packed, *block) for block in blocks), threads)
        else:
            pieces = _in_order(reader)
        for piece in pieces:
            unpacking.spend(len(piece))
            yield piece
    except (failure, OSError, EOFError) as error:
        raise InputError(f"cut short or damaged: cannot decompress it: {reason(error)}") from error
    while compression == "zstd" and packed:  # Its reader takes a cut for the end.
        length = zstd_frame_length(packed)
        if length > len(packed):
            raise InputError("cut short: its zstd stream has no end")
        packed = packed[length:]


def _reader(packed: memoryview, compression: str) -> tuple[Any, type[Exception]]:
    """A file that unpacks, and its own error."""
    if compression == "zstd":
        return zstd_reader(packed)
    file: Any = ViewFile(packed)
    if compression == "gzip":
        import gzip
        import zlib

        return gzip.GzipFile(fileobj=file, mode="rb"), zlib.error
    if compression == "bzip2":
        import bz2

        return bz2.BZ2File(file), OSError
    import lzma

    return lzma.LZMAFile(file), lzma.LZMAError


def _in_order(reader: Any) -> Iterator[bytes]:
    """Most compressed files are only glanced at, so a thread starts only after the first piece."""
    first = reader.read(_FIRST_PIECE)
    yield first
    read = partial(reader.read, _PIECE)
    if len(first) == _FIRST_PIECE:
        yield from takewhile(bool, ahead(repeat(read), 1))
    else:
        yield from iter(read, b"")


def _xz_blocks(packed: memoryview) -> list[tuple[slice, int]]:
    """Place and unpacked size of each block, if the index shows one stream of several that are worth a thread each.

    dpkg and `xz -T` write such blocks (The .xz File Format, section 4).
    """
    index_size = 4 * (int.from_bytes(packed[-8:-4], "little") + 1)
    index_start = len(packed) - _XZ_EDGE - index_size
    if bytes(packed[-2:]) != b"YZ" or index_start < _XZ_EDGE or index_size > CHUNK:
        return []
    numbers = _varints(packed[index_start + 1 : -_XZ_EDGE])
    blocks, offset = [], _XZ_EDGE
    with suppress(StopIteration):
        for _ in range(next(numbers)):
            stored, size = next(numbers), next(numbers)
            end = offset + round_up(stored, 4)
            blocks.append((slice(offset, end), size))
            offset = end
    is_worth_it = len(blocks) > 1 and all(0 < size <= _MAX_XZ_BLOCK for _, size in blocks)
    return blocks if offset == index_start and is_worth_it else []


def _varints(data: memoryview) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << min(shift, 63), shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0


def _xz_block(packed: memoryview, place: slice, size: int) -> bytes:
    import lzma

    decompressor = lzma.LZMADecompressor()
    decompressor.decompress(packed[:_XZ_EDGE])
    block = decompressor.decompress(packed[place], size + 1)
    if len(block) != size:
        raise lzma.LZMAError(f"a block does not have the {size} bytes that the index states")
    return block
