"""A file that is being made, as a list of views: mostly of the input, so that nothing large is copied on the way."""

import mmap
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from hsamd.codeobj.buffers import CHUNK

if TYPE_CHECKING:
    from concurrent.futures import Future

Piece = bytes | memoryview
Splice = tuple[int, int, Sequence[Piece]]
"""An offset, the count of bytes there that go, and what takes their place."""
THREADS = min(os.cpu_count() or 1, 4)
_T = TypeVar("_T")
_RESIDENT = 32 * CHUNK


def size_of(pieces: Iterable[Piece]) -> int:
    return sum(map(len, pieces))


def zeros(count: int) -> list[Piece]:
    block = memoryview(bytes(min(count, CHUNK)))
    return [block[: count - start] for start in range(0, count, CHUNK)]


def spliced(data: memoryview, splices: Iterable[Splice]) -> list[Piece]:
    pieces: list[Piece] = []
    position = 0
    for offset, count, new in sorted(splices, key=lambda splice: splice[:2]):
        if offset < position:
            raise ValueError(f"two changes overlap at byte {offset}")
        pieces += data[position:offset], *new
        position = offset + count
    return [*pieces, data[position:]]


def chunks_of(pieces: Iterable[Piece], size: int = CHUNK) -> Iterator[memoryview]:
    """The pages of mapped files are given back as it goes, so that they do not pile up as this process's memory."""
    maps: set[mmap.mmap] = set()
    touched = 0
    for piece in pieces:
        view = memoryview(piece)
        for start in range(0, len(view), size):
            if isinstance(view.obj, mmap.mmap):
                maps.add(view.obj)
            yield (chunk := view[start : start + size])
            if (touched := touched + len(chunk)) >= _RESIDENT:
                _give_back(maps)
                touched = 0
    _give_back(maps)


def _give_back(maps: set[mmap.mmap]) -> None:
    while maps and hasattr(mmap, "MADV_DONTNEED"):
        maps.pop().madvise(mmap.MADV_DONTNEED)


def is_same(pieces: Iterable[Piece], data: Piece) -> bool:
    rest = memoryview(data)
    for chunk in chunks_of(pieces, CHUNK // 4):
        # Views compare byte by byte, where this is one `memcmp`.
        if not bytes(rest[: len(chunk)]).startswith(chunk):
            return False
        rest = rest[len(chunk) :]
    if isinstance(rest.obj, mmap.mmap):
        _give_back({rest.obj})
    return not rest


def checksum_of(pieces: Iterable[Piece]) -> int:
    from zlib import crc32

    checksum = 0
    for chunk in chunks_of(pieces):
        checksum = crc32(chunk, checksum)
    return checksum


def digest_of(pieces: Iterable[Piece]) -> bytes:
    from hashlib import sha256

    digest = sha256()
    for chunk in chunks_of(pieces):
        digest.update(chunk)
    return digest.digest()


def ahead(tasks: Iterable[Callable[[], _T]], threads: int = THREADS) -> Iterator[_T]:
    """The results in their order, while threads work on the next few. Compressors let other threads run."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    try:
        started: deque[Future[_T]] = deque()
        for task in tasks:
            started.append(pool.submit(task))
            if len(started) > threads + 1:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
