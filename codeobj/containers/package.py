"""What is read from start to end: tar and cpio with any compression, an RPM package, a single compressed file."""

import re
import stat
from collections.abc import Iterator
from struct import Struct
from typing import TYPE_CHECKING, Any

from hsamd.codeobj.buffers import CHUNK, MAX_UNPACKED, gather, reason, skip_zeros, take, unpack
from hsamd.codeobj.containers.tree import UNKNOWN, Archive, Member
from hsamd.codeobj.file_types import HEAD_SIZE, FileType, describe, identify
from hsamd.codeobj.streams import Stream
from hsamd.schemas.errors import InputError
from hsamd.schemas.metadata.document import round_up

if TYPE_CHECKING:
    from tarfile import TarFile, TarInfo

_TAR_BLOCK = 512
_CPIO_HEADER = Struct("14x8s16x8s8x8s32x8s8x")
"""In hexadecimal: the mode, the count of links, the size, and the length of the name that follows."""
_RPM_LEAD = 96
_RPM_HEADER = Struct(">3s5xII")
"""Magic, the count of 16-byte index entries, and the size of the data after them."""
_HEADER_COST = 8 << 10
"""What a member's header counts for, since Python parses it."""


class Package(Archive):
    """Only the member that came last can be read."""

    def members(self) -> Iterator[Member]:
        self._start = _rpm_payload(self.data) if identify(self.data) is FileType.RPM_PACKAGE else 0
        self._stream = stream = Stream(self.data[self._start :], self.unpacking)
        self._sparse: memoryview | None = None
        kind = identify(head := stream.peek(HEAD_SIZE))
        if kind not in (FileType.TAR, FileType.CPIO):
            if self._start:
                raise InputError(f"its payload is {describe(head)}, not a cpio archive")
            name = re.split(r"[/\\]", self.node.member.name)[-1]
            yield Member(name.rpartition(".")[0] or name, "file", 0, UNKNOWN, len(self.data), stream.compression)
            return
        for name, size in self._tar_files() if kind is FileType.TAR else _cpio_files(stream):
            stored = None if stream.compression else size
            yield Member(name.removeprefix("./"), "file", self._start + stream.tell(), size, stored, stream.compression)
            if stream.is_broken:
                return
        # Reading on to the end also has the stream's checksum verified.
        if any(skip_zeros(chunk, 0) < len(chunk) for chunk in stream.chunks()):
            raise InputError("more data follows the end of the archive, and was not searched")

    def peek(self, member: Member) -> memoryview:
        size = HEAD_SIZE if member.size == UNKNOWN else min(member.size, HEAD_SIZE)
        return self._sparse[:size] if self._sparse else self._stream.peek(size)

    def read(self, member: Member) -> memoryview:
        if self._sparse:
            return self._sparse
        if member.size > MAX_UNPACKED:
            raise InputError(f"has {member.size} bytes; the limit is {MAX_UNPACKED >> 30} GiB")
        chunks = self._stream.chunks(None if member.size == UNKNOWN else member.size)
        if member.compression:
            return gather(chunks)
        (whole,) = chunks  # A view of the input. Reading on to the end raises if the member is cut short.
        return whole

    def _tar_files(self) -> Iterator[tuple[str, int]]:
        import tarfile

        stream: Any = self._stream
        try:
            archive = tarfile.TarFile(fileobj=stream, encoding="utf-8", errors="replace")
            while info := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It would remember them all.
                self.unpacking.spend(_HEADER_COST)
                if info.size < 0:
                    raise ValueError(f"{info.name} has a negative size")
                self._sparse = self._filled_in(archive, info) if info.issparse() else None
                if info.isreg():
                    yield info.name, info.size
        except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
            raise InputError(f"cut short or damaged: cannot read the tar archive: {reason(error)}") from error
        # `tarfile` takes any header that it cannot read for the end.
        if stream.last_read != bytes(_TAR_BLOCK):
            raise InputError(f"cut short or damaged: there is no tar header at byte {archive.offset}")

    def _filled_in(self, archive: "TarFile", info: "TarInfo") -> memoryview:
        self.unpacking.spend(info.size)
        file: Any = archive.extractfile(info)
        return gather(iter(lambda: file.read(CHUNK), b""))


def _cpio_files(stream: Stream) -> Iterator[tuple[str, int]]:
    """The "new ASCII" form, in which names and contents are padded to four bytes."""
    while True:
        start = stream.tell()
        header = stream.read(_CPIO_HEADER.size)
        if header.startswith(b"07070X"):
            raise InputError(
                "uses RPM's form for files over 4 GiB, which hsamd cannot open; unpack it with rpm2archive"
            )
        if not re.fullmatch(rb"07070[12][0-9A-Fa-f]{104}", header):
            raise InputError(f"cut short or damaged: there is no cpio header at byte {start}")
        mode, links, size, name_size = (int(field, 16) for field in _CPIO_HEADER.unpack(header))
        name = stream.read(name_size).partition(b"\0")[0].decode(errors="replace")
        if name == "TRAILER!!!":
            return
        stream.seek(round_up(stream.tell(), 4))
        end = stream.tell() + round_up(size, 4)
        if mode & 0o170000 == stat.S_IFREG and (size or links == 1):  # Only the last of several links has the bytes.
            yield name, size
        stream.seek(end)


def _rpm_payload(data: memoryview) -> int:
    """It follows the lead, the signatures, which are padded to eight bytes, and the header."""
    offset = _RPM_LEAD
    for what in ("the package's signatures", "the package's header"):
        offset = round_up(offset, 8)
        magic, count, size = unpack(_RPM_HEADER, data, offset, what)
        if magic != b"\x8e\xad\xe8":
            raise InputError(f"damaged: expected {what} at byte {offset}")
        offset += len(take(data, offset, _RPM_HEADER.size + 16 * count + size, what))
    return offset
