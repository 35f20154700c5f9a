"""Decompression of a view, as far as it is read."""

from collections.abc import Iterator
from typing import Any

from hsamd.codeobj.buffers import CHUNK, reason
from hsamd.schemas.errors import InputError
from hsamd.schemas.view_file import ViewFile

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SKIPPABLE_FRAME = b"\x2a\x4d\x18"
_MAX_ZSTD_WINDOW = 1 << 31
_HEADROOM = 1024
"""Input beyond the size asked for, which covers a block's header."""


class Inflater:
    """One stream, unpacked as far as it is read. Sizes that a header claims are never allocated.

    It is zstd or zlib, unless a decompressor from the standard library is given, with the error that this raises.
    """

    def __init__(self, packed: memoryview, decompressor: Any = None, failure: type[Exception] = OSError) -> None:
        self.position = 0
        self.reader: Any
        if decompressor:
            self.reader, self.failure = _Reader(packed, decompressor), failure
        elif packed[:4] == ZSTD_MAGIC:
            self.reader, self.failure = zstd_reader(packed)
        else:
            import zlib

            self.reader, self.failure = _Reader(packed, zlib.decompressobj()), zlib.error

    def chunks(self, size: int) -> Iterator[bytes]:
        """The next `size` bytes."""
        end = self.position + size
        while self.position < end:
            try:
                chunk = self.reader.read(min(end - self.position, 8 * CHUNK))
            except self.failure as error:
                raise InputError(f"damaged: cannot decompress it: {reason(error)}") from error
            if not chunk:
                raise InputError(f"cut short or damaged: it decompresses to {self.position} bytes, not {end}")
            self.position += len(chunk)
            yield chunk


def zstd_reader(packed: memoryview) -> tuple[Any, type[Exception]]:
    """A file that unpacks, and the error that it raises."""
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=_MAX_ZSTD_WINDOW)
    return decompressor.stream_reader(packed, read_across_frames=True), zstandard.ZstdError


class _Reader:
    def __init__(self, packed: memoryview, decompressor: Any) -> None:
        self.source = ViewFile(packed)
        self.state = decompressor

    def read(self, size: int) -> bytes:
        while not self.state.eof:
            # zlib hands back the input that it has not used. The others keep it.
            packed = getattr(self.state, "unconsumed_tail", b"")
            is_hungry = not packed and getattr(self.state, "needs_input", True)
            if is_hungry:
                packed = self.source.read(min(size + _HEADROOM, CHUNK))
            chunk: bytes = self.state.decompress(packed, size)
            if chunk or (is_hungry and not packed):
                return chunk
        return b""


def stream_length(packed: memoryview, unpacked_size: int) -> int:
    """Where a stream ends, for the one format that does not say."""
    if packed[:4] == ZSTD_MAGIC:
        return zstd_frame_length(packed)
    inflater = Inflater(packed)
    for _ in inflater.chunks(unpacked_size):
        pass
    reader = inflater.reader
    try:
        if reader.read(1) or not reader.state.eof:
            raise InputError(f"cut short or damaged: its stream does not end after {unpacked_size} bytes")
    except inflater.failure as error:
        raise InputError(f"damaged: cannot decompress it: {reason(error)}") from error
    return int(reader.source.position) - len(reader.state.unused_data)


def zstd_frame_length(packed: memoryview) -> int:
    """Steps over the blocks (RFC 8878, section 3.1.1), each of which states its size."""
    import zstandard

    if packed[1:4] == _SKIPPABLE_FRAME:
        return 8 + int.from_bytes(packed[4:8], "little")
    try:
        offset = zstandard.frame_header_size(bytes(packed[:18]))
    except zstandard.ZstdError as error:
        raise InputError(f"cut short or damaged: {reason(error)}") from error
    while offset + 3 <= len(packed):
        block = int.from_bytes(packed[offset : offset + 3], "little")
        is_last, is_run, size = block & 1, block & 6 == 2, block >> 3
        offset += 3 + (1 if is_run else size)
        if is_last:
            return offset + (4 if packed[4] & 4 else 0)
        if not block:
            break
    raise InputError("cut short or damaged: its zstd stream has no last block")
