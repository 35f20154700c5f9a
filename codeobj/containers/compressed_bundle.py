"""A compressed offload bundle, versions 1 to 3: a header, then one zlib or zstd stream with a plain bundle."""

from collections.abc import Iterator
from functools import partial
from struct import Struct
from threading import Thread
from typing import NamedTuple

from hsamd.codeobj.buffers import gather, require_within_limit, unpack
from hsamd.codeobj.compression import ZSTD_MAGIC, Inflater, stream_length
from hsamd.codeobj.containers import BadHeader, Member
from hsamd.codeobj.containers._offload import TableEntry, device_member, read_table
from hsamd.schemas.errors import InputError

MAGIC = b"CCOB"
ZLIB, ZSTD = 0, 1
_WORTH_A_THREAD = 1 << 17
PREFIX = Struct("<4sHH")
"""Magic, version, method."""
SIZES = {1: Struct("<I8s"), 2: Struct("<II8s"), 3: Struct("<QQ8s")}
"""By version: the total size (not in 1), the unpacked size, and the start of the unpacked data's MD5."""


class _Header(NamedTuple):
    size: int
    total: int | None
    unpacked_size: int
    digest: bytes


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC) and not any(head[5:6])


def _header(data: memoryview) -> _Header:
    _, version, method = unpack(PREFIX, data, 0, "the compressed bundle's header")
    if version not in SIZES or method not in (ZLIB, ZSTD):
        raise BadHeader(f"a compressed bundle of version {version} and method {method}; hsamd reads versions 1 to 3")
    *total, unpacked_size, digest = unpack(SIZES[version], data, PREFIX.size, "the compressed bundle's header")
    size = PREFIX.size + SIZES[version].size
    stream = bytes(data[size : size + 4])
    if not stream.startswith(ZSTD_MAGIC if method == ZSTD else b"\x78") or (total and total[0] <= size):
        raise BadHeader("cut short or damaged: no compressed stream follows the bundle's header")
    require_within_limit(unpacked_size, min([len(data), *total]))
    return _Header(size, total[0] if total else None, unpacked_size, digest)


def unpacked_size(data: memoryview) -> int:
    try:
        return _header(data).unpacked_size
    except InputError:  # `measure` says why.
        return 0


def measure(data: memoryview) -> int:
    header = _header(data)
    return header.total or header.size + stream_length(data[header.size :], header.unpacked_size)


def members(data: memoryview) -> Iterator[Member]:
    header = _header(data)
    stream = _Stream(data[header.size :])
    table = [entry for entry in read_table(lambda size: b"".join(stream.chunks(size))) if entry.size]
    for entry in table:
        if entry.offset + entry.size > header.unpacked_size:
            raise InputError(f"damaged: the entry {entry.id} ends beyond the bundle's {header.unpacked_size} bytes")
        yield from device_member(entry.id, partial(stream.read_entry, entry))
        if stream.is_broken:
            return
    if header.total and header.total > len(data):
        raise InputError(f"cut short: the compressed bundle has {len(data)} of its {header.total} bytes")
    # zstd streams carry no checksum here. With entries left unread, checking would cost what skipping them saved.
    if stream.entries_read == len(table) and stream.digest_at(header.unpacked_size) != header.digest:
        raise InputError("damaged: the unpacked bundle does not match its hash, so its entries may be wrong")


class _Stream:
    def __init__(self, packed: memoryview) -> None:
        from hashlib import md5

        self.hashing: Thread | None = None
        self.inflater = Inflater(packed)
        self.hash = md5(usedforsecurity=False)
        self.unhashed: list[bytes] = []
        self.hashed_size = 0
        self.entries_read = 0
        self.is_broken = False
        self.last: tuple[tuple[int, int], memoryview] | None = None

    def chunks(self, size: int) -> Iterator[bytes]:
        for chunk in self.inflater.chunks(size):
            self.unhashed.append(chunk)
            # MD5 is slower than zstd, but lets the interpreter go on meanwhile.
            if self.inflater.position - self.hashed_size >= _WORTH_A_THREAD:
                self._finish_hashing()
                self.hashing = Thread(target=self._hash, args=(self.unhashed,))
                self.hashing.start()
                self.unhashed, self.hashed_size = [], self.inflater.position
            yield chunk

    def _hash(self, chunks: list[bytes]) -> None:
        for chunk in chunks:
            self.hash.update(chunk)

    def _finish_hashing(self) -> None:
        if self.hashing:
            self.hashing.join()

    def read_entry(self, entry: TableEntry) -> memoryview:
        self.entries_read += 1
        if self.last and self.last[0] == entry[:2]:  # Several IDs may share one payload.
            return self.last[1]
        if entry.offset < self.inflater.position:
            raise InputError("damaged: it overlaps the entry before it")
        self.is_broken = True
        self._skip_to(entry.offset)
        self.last = entry[:2], gather(self.chunks(entry.size))
        self.is_broken = False
        return self.last[1]

    def _skip_to(self, offset: int) -> None:
        for _ in self.chunks(offset - self.inflater.position):
            pass

    def digest_at(self, end: int) -> bytes:
        self._skip_to(end)
        self._finish_hashing()
        self._hash(self.unhashed)
        return self.hash.digest()[:8]
