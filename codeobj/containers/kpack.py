"""ROCm's kpack archive: the device code of several libraries, moved out of them and grouped by GPU."""

from collections.abc import Iterator
from contextlib import suppress
from struct import Struct
from typing import Any, NamedTuple

import msgpack

from hsamd.codeobj.buffers import gather, require_within_limit, take, unpack
from hsamd.codeobj.compression import Inflater
from hsamd.codeobj.containers.tree import Container, Member
from hsamd.schemas.errors import InputError, TargetError
from hsamd.schemas.gpu.target import Target

_HEADER = Struct("<4xIQ")
"""Version, and the offset of the index."""
_LENGTH = Struct("<I")


class Kpack(Container):
    def members(self) -> Iterator[Member]:
        data = self.data
        version, index_offset = unpack(_HEADER, data, 0, "the kpack header")
        if version != 1:
            raise InputError(f"a kpack archive of version {version}; hsamd reads version 1")
        try:
            index = msgpack.unpackb(data[index_offset:])
            scheme = index.get("compression_scheme", "none")
            places = _places(data, index, scheme)
            for unit, by_gpu in index["toc"].items():
                for gpu, entry in by_gpu.items():
                    target = None
                    with suppress(TargetError):
                        target = Target.parse(gpu)
                    offset, stored = places[entry["ordinal"]]
                    size, compression = (stored, None) if scheme == "none" else (int(entry["original_size"]), "zstd")
                    yield Member(f"{unit}!{gpu}", "code", offset, size, stored, compression, None, target, str(unit))
        except (msgpack.UnpackException, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            raise InputError(
                f"cut short or damaged: cannot read the kpack index at byte {index_offset}: {error!r}"
            ) from error

    def read(self, member: Member) -> memoryview:
        stored = take(self.data, member.offset, member.stored_size or 0, "the entry")
        if not member.compression:
            return stored
        require_within_limit(member.size, len(stored))
        return gather(Inflater(stored).chunks(member.size))


def _places(data: memoryview, index: Any, scheme: str) -> list[tuple[int, int]]:
    """Offset and stored size, by ordinal."""
    if scheme == "none":
        return [(int(blob["offset"]), int(blob["size"])) for blob in index["blobs"]]
    if scheme != "zstd-per-kernel":
        raise InputError(f"a kpack archive with the unknown compression '{scheme}'")
    offset = int(index["zstd_offset"])
    (count,) = unpack(_LENGTH, data, offset, "the frame count")
    take(data, offset, count * _LENGTH.size, "the frames")
    places = []
    offset += _LENGTH.size
    for _ in range(count):
        (size,) = unpack(_LENGTH, data, offset, "a frame's length")
        places.append((offset + _LENGTH.size, size))
        offset += _LENGTH.size + size
    return places


class KpackReference(NamedTuple):
    """What a host binary keeps of its device code once that has been moved into archives."""

    kernel_name: str
    """The binary's name in the archives' tables of contents."""
    search_paths: list[str]
    """Relative to the binary. `@GFXARCH@` stands for a GPU's name."""

    @staticmethod
    def parse(section: memoryview) -> "KpackReference":
        unpacker = msgpack.Unpacker()
        try:
            unpacker.feed(section)
            fields = unpacker.unpack()
            return KpackReference(str(fields["kernel_name"]), [str(path) for path in fields["kpack_search_paths"]])
        except (msgpack.UnpackException, ValueError, LookupError, TypeError) as error:
            raise InputError(f"damaged: cannot read its kpack reference: {error!r}") from error

    def __str__(self) -> str:
        return (
            f"its GPU code was moved into a kpack archive: see '{self.kernel_name}' in {' or '.join(self.search_paths)}"
        )
