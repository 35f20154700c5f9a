"""Bytes as the readers hold them: views of a file, checked whenever a header claims a place in them."""

import errno
import mmap
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from itertools import chain
from struct import Struct
from typing import Any

from hsamd.schemas.errors import InputError

CHUNK = 1 << 20
MAX_UNPACKED = 8 << 30
"""The largest size that one compressed file or bundle may unpack to."""
_MAX_RATIO, _ANY_RATIO_UP_TO = 500, 256 << 20
_MAX_IN_MEMORY = 64 << 20


class InputWatcher:
    """Hears of the files that a command reads. The library's own does nothing."""

    def protect(self, file: str | int) -> None:
        """The path or descriptor is an input."""

    def is_protected(self, status: os.stat_result) -> bool:
        return False

    def before_mapping(self, path: str) -> None:
        pass


input_watcher = ContextVar("input_watcher", default=InputWatcher())  # noqa: B039 (it has no state)


def take(data: memoryview, offset: int, size: int, what: str) -> memoryview:
    if (offset | size) < 0:
        raise InputError(f"damaged: {what} has the offset {offset} and the size {size}")
    if offset + size > len(data):
        raise InputError(f"cut short or damaged: {what} ends at byte {offset + size}, but there are only {len(data)}")
    return data[offset : offset + size]


def unpack(layout: Struct, data: memoryview, offset: int, what: str) -> tuple[Any, ...]:
    return layout.unpack(take(data, offset, layout.size, what))


def find_all(data: memoryview, needles: list[bytes]) -> Iterator[int]:
    """Every offset at which one of the needles starts, in order. A view has no `find`, so this copies by the chunk."""
    overlap = max(map(len, needles)) - 1
    for base in range(0, len(data), CHUNK):
        chunk = bytes(data[base : base + CHUNK + overlap])
        found = []
        for needle in needles:
            position = chunk.find(needle)
            while 0 <= position < CHUNK:
                found.append(base + position)
                position = chunk.find(needle, position + 1)
        yield from sorted(found)


def skip_zeros(data: memoryview, offset: int) -> int:
    """The offset of the next byte that is not zero, or the length if there is none."""
    step = 64
    while offset < len(data):
        chunk = bytes(data[offset : offset + step])
        if chunk != bytes(len(chunk)):
            return offset + len(chunk) - len(chunk.lstrip(b"\0"))
        offset, step = offset + step, min(step * 8, CHUNK)
    return len(data)


def read_file(path: str, *, may_map: bool = True, is_input: bool = True) -> memoryview:
    """A file's bytes; `-` is standard input. Large files are mapped. Small ones are not: a map holds a descriptor."""
    try:
        if path == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed")
            input_watcher.get().protect(0)
            return gather(iter(lambda: sys.stdin.buffer.read(CHUNK), b""))
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            if is_input:
                input_watcher.get().protect(descriptor)
            return _read_open_file(path, descriptor, may_map)
        finally:
            os.close(descriptor)
    except (OSError, ValueError) as error:
        raise InputError(_why_not_read(path, error)) from error


def _why_not_read(path: str, error: Exception) -> str:
    """Windows says "permission denied" of a directory, and "invalid argument" of a name with a wildcard."""
    if os.path.isdir(path):
        return "is a directory"
    is_no_name = getattr(error, "errno", None) == errno.EINVAL and not os.path.exists(path)
    return "no such file or directory" if is_no_name else reason(error)


def _read_open_file(path: str, descriptor: int, may_map: bool) -> memoryview:
    status = os.fstat(descriptor)
    if stat.S_ISCHR(status.st_mode) and not os.isatty(descriptor):
        raise InputError("is a device, not a file")
    if may_map and status.st_size > CHUNK:
        input_watcher.get().before_mapping(path)
        return memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
    # One call reads a small file. A pipe has no size, and goes on until it gives nothing.
    start = os.read(descriptor, min(status.st_size, CHUNK) + 1)
    if len(start) == status.st_size:
        return memoryview(start)
    return gather(chain([start], iter(lambda: os.read(descriptor, CHUNK), b"")))


def gather(chunks: Iterable[bytes | memoryview]) -> memoryview:
    """The chunks as one buffer. A large one lives in an unnamed temporary file, which keeps memory flat."""
    remaining = iter(chunks)
    held: list[bytes | memoryview] = []
    size = 0
    for chunk in remaining:
        held.append(chunk)
        size += len(chunk)
        if size > _MAX_IN_MEMORY:
            break
    else:
        return memoryview(b"".join(held))
    from tempfile import TemporaryFile

    try:
        with TemporaryFile() as file:
            file.writelines(held)
            held.clear()
            file.writelines(remaining)
            file.flush()
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise InputError(f"cannot unpack it into a temporary file: {reason(error)}") from error


def require_within_limit(unpacked_size: int, packed_size: int) -> None:
    if not 0 <= unpacked_size <= MAX_UNPACKED:
        raise InputError(f"claims to unpack to {unpacked_size} bytes; the limit is {MAX_UNPACKED >> 30} GiB")
    if unpacked_size > max(_ANY_RATIO_UP_TO, packed_size * _MAX_RATIO):
        raise InputError(f"claims that {packed_size} bytes unpack to {unpacked_size}; the limit is {_MAX_RATIO} to 1")


class Allowance:
    """The work that one file may cause, in bytes. Nesting and entries that share a payload cannot multiply it."""

    def __init__(self, file_size: int) -> None:
        self.left = self.total = max(_ANY_RATIO_UP_TO, file_size * _MAX_RATIO)

    def extend(self, file_size: int) -> None:
        """For a further file that the first one names."""
        self.left += file_size * _MAX_RATIO
        self.total += file_size * _MAX_RATIO

    def spend(self, size: int) -> None:
        if size > self.left:
            raise InputError(f"the file's entries come to more than {self.total} bytes, the limit for its size")
        self.left -= size


def reason(error: Exception) -> str:
    """What went wrong, without the file name that an OSError repeats."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text[0].lower() + text[1:]
