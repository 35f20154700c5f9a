"""ROCm's kpack archive: the device code of several libraries, moved out of them and grouped by GPU."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from struct import Struct
from typing import Any

import msgpack

from hsamd.codeobj.buffers import gather, require_within_limit, take, unpack
from hsamd.codeobj.compression import Inflater
from hsamd.codeobj.containers import Member
from hsamd.schemas.errors import InputError, TargetError
from hsamd.schemas.gpu.target import Target

MAGIC = b"KPAK"
_HEADER = Struct("<4xIQ")
"""Version, and the offset of the index."""
_LENGTH = Struct("<I")


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC) and not any(head[5:8])


def members(data: memoryview) -> Iterator[Member]:
    version, index_offset = unpack(_HEADER, data, 0, "the kpack header")
    if version != 1:
        raise InputError(f"a kpack archive of version {version}; hsamd reads version 1")
    try:
        index = msgpack.unpackb(data[index_offset:])
        scheme = index.get("compression_scheme", "none")
        places = _places(data, index, scheme)
        for unit, by_gpu in index["toc"].items():
            for gpu, entry in by_gpu.items():
                unpacked_size = None if scheme == "none" else int(entry["original_size"])
                target = None
                with suppress(TargetError):
                    target = Target.parse(gpu)
                offset, size = places[entry["ordinal"]]
                read = partial(_read, data, offset, size, unpacked_size)
                yield Member(
                    f"{unit}!{gpu}", "code", read, target, bundle=str(unit), unpacked_size=max(unpacked_size or 0, 0)
                )
    except (msgpack.UnpackException, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(
            f"cut short or damaged: cannot read the kpack index at byte {index_offset}: {error!r}"
        ) from error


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


def _read(data: memoryview, offset: int, size: int, unpacked_size: int | None) -> memoryview:
    stored = take(data, offset, size, "the entry")
    if unpacked_size is None:
        return stored
    require_within_limit(unpacked_size, size)
    return gather(Inflater(stored).chunks(unpacked_size))
