"""A compressed offload bundle, versions 1 to 3: a header, then one zlib or zstd stream with a plain bundle."""

from collections.abc import Iterator, Sequence
from struct import Struct
from threading import Thread
from typing import NamedTuple

from hsamd.codeobj.buffers import gather, require_within_limit, unpack
from hsamd.codeobj.compression import ZSTD_MAGIC, Inflater, stream_length
from hsamd.codeobj.containers.bundle import read_table
from hsamd.codeobj.containers.tree import BadHeader, Member, SizedContainer, Traits
from hsamd.codeobj.file_types import MAGICS, FileType
from hsamd.codeobj.pieces import THREADS, Piece, chunks_of, size_of
from hsamd.schemas.errors import InputError

_ZLIB, _ZSTD = 0, 1
_ZSTD_LEVEL, _MAX_WINDOW_LOG = 3, 27
_WORTH_A_THREAD, _WORTH_SPLITTING = 1 << 17, 1 << 29
_PREFIX = Struct("<4sHH")
"""Magic, version, method."""
_SIZES = {1: Struct("<I8s"), 2: Struct("<II8s"), 3: Struct("<QQ8s")}
"""By version: the total size (not in 1), the unpacked size, and the start of the unpacked data's MD5."""


class _Header(NamedTuple):
    version: int
    size: int
    total: int | None
    unpacked_size: int
    digest: bytes
    compression: str


def _header(data: memoryview) -> _Header:
    _, version, method = unpack(_PREFIX, data, 0, "the compressed bundle's header")
    if version not in _SIZES or method not in (_ZLIB, _ZSTD):
        raise BadHeader(f"a compressed bundle of version {version} and method {method}; hsamd reads versions 1 to 3")
    *total, unpacked_size, digest = unpack(_SIZES[version], data, _PREFIX.size, "the compressed bundle's header")
    size = _PREFIX.size + _SIZES[version].size
    stream = bytes(data[size : size + 4])
    if not stream.startswith(ZSTD_MAGIC if method == _ZSTD else b"\x78") or (total and total[0] <= size):
        raise BadHeader("cut short or damaged: no compressed stream follows the bundle's header")
    require_within_limit(unpacked_size, min([len(data), *total]))
    return _Header(
        version, size, total[0] if total else None, unpacked_size, digest, "zstd" if method == _ZSTD else "zlib"
    )


class CompressedBundle(SizedContainer):
    """Its members can be read only in their order."""

    def unpacked_size(self) -> int:
        try:
            return _header(self.data).unpacked_size
        except InputError:  # `measure` says why.
            return 0

    def measure(self) -> int:
        header = _header(self.data)
        return header.total or header.size + stream_length(self.data[header.size :], header.unpacked_size)

    @property
    def has_best_header(self) -> bool:
        header = _header(self.data)
        return header.version == best_version(header.unpacked_size)

    def table(self) -> list[Member]:
        """It unpacks no more than that."""
        stream = Inflater(self.data[_header(self.data).size :])
        return read_table(lambda size: b"".join(stream.chunks(size)))

    def with_best_header(self) -> list[Piece]:
        header = _header(self.data)
        return _with_header([self.data[header.size :]], header.compression, header.unpacked_size, header.digest)

    def members(self) -> Iterator[Member]:
        header = _header(self.data)
        self.traits = Traits(header.version, len(self.data) / max(header.unpacked_size, 1))
        self._stream = stream = _Stream(self.data[header.size :])
        table = read_table(lambda size: b"".join(stream.chunks(size)))
        for entry in table:
            if entry.size and entry.offset + entry.size > header.unpacked_size:
                raise InputError(f"damaged: the entry {entry.id} ends beyond the bundle's {header.unpacked_size} bytes")
            yield entry._replace(stored_size=None, compression=header.compression)
            if stream.is_broken:
                return
        if header.total and header.total > len(self.data):
            raise InputError(f"cut short: the compressed bundle has {len(self.data)} of its {header.total} bytes")
        # zstd streams carry no checksum here. Even an entry that was passed over may be one whose ID was damaged.
        if stream.digest_at(header.unpacked_size) != header.digest:
            raise InputError("damaged: the unpacked bundle does not match its hash, so its entries may be wrong")

    def read(self, member: Member) -> memoryview:
        return self._stream.read_entry(member)


class _Stream:
    def __init__(self, packed: memoryview) -> None:
        from hashlib import md5

        self.hashing: Thread | None = None
        self.inflater = Inflater(packed)
        self.hash = md5(usedforsecurity=False)
        self.unhashed: list[bytes] = []
        self.hashed_size = 0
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

    def read_entry(self, entry: Member) -> memoryview:
        if self.last and self.last[0] == (entry.offset, entry.size):  # Several IDs may share one payload.
            return self.last[1]
        if entry.offset < self.inflater.position:
            raise InputError("damaged: it overlaps the entry before it")
        self.is_broken = True
        self._skip_to(entry.offset)
        self.last = (entry.offset, entry.size), gather(self.chunks(entry.size))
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


def compress_bundle(plain: Sequence[Piece]) -> list[Piece]:
    from hashlib import md5

    checksum = md5(usedforsecurity=False)

    def hash_it() -> None:
        for chunk in chunks_of(plain):
            checksum.update(chunk)

    hashing = Thread(target=hash_it)
    hashing.start()
    stream = zstd_stream(plain)
    hashing.join()
    return _with_header(stream, "zstd", size_of(plain), checksum.digest())


def zstd_stream(plain: Sequence[Piece]) -> list[Piece]:
    import zstandard

    size = size_of(plain)
    # One target's code is much like the next's, so the window spans as many of them as it can.
    window_log = min(max(size.bit_length(), zstandard.WINDOWLOG_MIN), _MAX_WINDOW_LOG)
    threads = THREADS if size >= _WORTH_SPLITTING else 0  # Any count but 0 gives the same bytes.
    parameters = zstandard.ZstdCompressionParameters.from_level(
        _ZSTD_LEVEL, window_log=window_log, enable_ldm=True, threads=threads
    )
    compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj(size)
    return [*map(compressor.compress, chunks_of(plain)), compressor.flush()]


def best_version(unpacked_size: int) -> int:
    """The one that most releases read. Its sizes have 32 bits."""
    return 2 if unpacked_size < 1 << 31 else 3


def _with_header(stream: list[Piece], compression: str, unpacked_size: int, digest: bytes) -> list[Piece]:
    version = best_version(unpacked_size)
    prefix = _PREFIX.pack(*MAGICS[FileType.COMPRESSED_BUNDLE], version, _ZSTD if compression == "zstd" else _ZLIB)
    total = len(prefix) + _SIZES[version].size + size_of(stream)
    return [prefix + _SIZES[version].pack(total, unpacked_size, digest), *stream]
