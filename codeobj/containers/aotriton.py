"""AOTriton's `.aks2`: a header, then one xz stream with a directory and Triton's code objects (its aks2.py)."""

from collections.abc import Iterator
from struct import Struct

from hsamd.codeobj.buffers import gather, require_within_limit, take, unpack
from hsamd.codeobj.containers.tree import Archive, Member, Traits
from hsamd.codeobj.streams import Stream
from hsamd.schemas.errors import InputError

_HEADER = Struct("<4xIII")
"""The unpacked size, the count of entries, and the size of the directory."""
_ENTRY = Struct("<I4xIII")
"""Dynamic LDS; the code's offset after the directory, and its size; the length of the name that follows."""


class AotritonArchive(Archive):
    """Its members can be read only in their order. A kernel that failed to compile has an empty one."""

    def members(self) -> Iterator[Member]:
        total, count, directory_size = unpack(_HEADER, self.data, 0, "the AKS2 header")
        require_within_limit(total, len(self.data))
        self._stream = stream = Stream(self.data[_HEADER.size :], self.unpacking)
        if stream.compression != "xz":
            raise InputError("cut short or damaged: no xz stream follows the AKS2 header")
        self.traits = Traits(ratio=len(self.data) / max(total, 1))
        directory, position = memoryview(stream.read(directory_size)), 0
        for _ in range(count):
            lds, offset, size, name_size = unpack(_ENTRY, directory, position, "the AKS2 directory")
            name = bytes(take(directory, position + _ENTRY.size, name_size, "a name in the AKS2 directory"))
            position += _ENTRY.size + name_size
            label = name.rstrip(b"\0").decode(errors="replace")
            yield Member(label, "object", directory_size + offset, size, None, "xz", dynamic_lds=lds)
            if stream.is_broken:
                return
        stream.seek(total)
        if stream.peek(1):
            raise InputError(f"damaged: it unpacks to more than the {total} bytes that its header states")

    def read(self, member: Member) -> memoryview:
        self._stream.seek(member.offset)
        return gather(self._stream.chunks(member.size))
