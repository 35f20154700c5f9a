"""A Windows DLL or executable with other bundles. What they free is zeroed; if they grow, they get a new section."""

from collections.abc import Iterator, Sequence
from struct import Struct

from hsamd.codeobj.buffers import skip_zeros, take, unpack
from hsamd.codeobj.containers.coff import BASE_RELOCATIONS, CERTIFICATES, Coff
from hsamd.codeobj.containers.host_file import WRAPPER_MAGIC, WRAPPER_SECTIONS
from hsamd.codeobj.fatbin.image import ADDRESS, Image, Moved, Pointer, UnknownLayout, as_splices, require
from hsamd.codeobj.pieces import Piece, Splice, chunks_of, is_same, size_of, spliced, zeros
from hsamd.schemas.errors import NotSupportedError
from hsamd.schemas.metadata.document import round_up

_OPTIONAL_HEADER = Struct("<24xQII16xIII")
"""The image's base; the alignment in memory and in the file; the sizes of the image and its headers; the checksum."""
_IMAGE_SIZE, _CHECKSUM, _SECTION_COUNT = 56, 64, -18
"""Offsets from the optional header."""
_SECTION = Struct("<8sIIII12xI")
_BLOCK, _HALF, _WORD = Struct("<II"), Struct("<H"), Struct("<I")
_DIR64 = 10


class PeImage(Image):
    name = ".hip_fat"

    def __init__(self, data: memoryview) -> None:
        self.data, self.coff = data, Coff(data)
        coff = self.coff
        if not coff.directory(BASE_RELOCATIONS)[1]:
            raise UnknownLayout("it is not a linked 64-bit image with base relocations")
        self.base, *self.alignments, self.image_size, self.headers_size, self.checksum = unpack(
            _OPTIONAL_HEADER, data, coff.optional_header.start, "the optional header"
        )
        # Where the bundles have grown before, the first section holds only zeros.
        named = [one for one in coff.table if one.name == self.name]
        used = [one for one in named if skip_zeros(data[one.offset :][: one.size], 0) < one.size]
        if len(used) != 1:
            raise UnknownLayout(f"it has {len(used)} sections {self.name}")
        (self.header,) = used
        self.section = data[self.header.offset :][: self.header.size]
        self.pointers = list(self._pointers())
        places = {pointer.place - ADDRESS.size for pointer in self.pointers}
        wrappers = [
            offset
            for one in coff.table
            if one.name in WRAPPER_SECTIONS
            for offset in range(one.offset, one.offset + one.size, ADDRESS.size)
            if data[offset : offset + len(WRAPPER_MAGIC)] == WRAPPER_MAGIC
        ]
        if not wrappers or not places.issuperset(wrappers):
            raise UnknownLayout("it has no wrappers, or one that points at no bundle")
        self._changes: list[Splice] = []

    def _pointers(self) -> Iterator[Pointer]:
        """Every absolute address in an image has a base relocation."""
        address, size = self.coff.directory(BASE_RELOCATIONS)
        blocks, start = self.coff.at(address)[:size], self.base + self.header.address
        while blocks:
            page, length = unpack(_BLOCK, blocks, 0, "a block of base relocations")
            entries = take(blocks, _BLOCK.size, (length - _BLOCK.size) & ~1, "a block of base relocations")
            for (entry,) in _HALF.iter_unpack(entries):
                place = self.coff.offset_of(page + (entry & 0xFFF)) if entry >> 12 == _DIR64 else None
                if place is None:
                    continue
                (value,) = unpack(ADDRESS, self.data, place, "a pointer")
                if 0 <= value - start < self.header.size:
                    yield Pointer(place, value - start)
            blocks = blocks[length:]

    def rewrite(self, contents: Sequence[Piece], moves: dict[int, Moved]) -> list[Piece]:
        if self.coff.directory(CERTIFICATES)[1]:
            raise NotSupportedError("is signed, and any change would break its signature; repack it before signing")
        old, size = self.header, size_of(contents)
        if size <= old.size:
            address, splices = old.address, [(old.offset, old.size, [*contents, *zeros(old.size - size)])]
            self._changes = []
        else:
            address = round_up(self.image_size, self.alignments[0])
            self._changes, offset = self._new_section(address, size)
            appended = [*zeros(offset - len(self.data)), *contents, *zeros(-size % self.alignments[1])]
            splices = [(old.offset, old.size, zeros(old.size)), (len(self.data), 0, appended)]
        self._changes += as_splices(self._repointed(self.base + address, moves), 0, len(self.data))
        if self.checksum:
            place = self.coff.optional_header.start + _CHECKSUM
            unsummed = spliced(self.data, [*splices, *self._changes, (place, _WORD.size, [bytes(_WORD.size)])])
            self._changes.append((place, _WORD.size, [_WORD.pack(_checksum(unsummed))]))
        return spliced(self.data, [*splices, *self._changes])

    def _new_section(self, address: int, size: int) -> tuple[list[Splice], int]:
        """The changes to the headers, and its offset."""
        header, (in_memory, in_file) = self.coff.optional_header, self.alignments
        (count,) = _HALF.unpack_from(self.data, header.start + _SECTION_COUNT)
        place, offset = header.stop + count * _SECTION.size, round_up(len(self.data), in_file)
        if place + _SECTION.size > self.headers_size or any(self.data[place:][: _SECTION.size]):
            raise UnknownLayout("its bundles would grow, and there is no room for another section header")
        if max(address, offset) + size >= 1 << 31:
            raise UnknownLayout("its bundles would grow past the 2 GiB that an image can have")
        record = _SECTION.pack(self.name.encode(), size, address, round_up(size, in_file), offset, self.header.flags)
        fields = {
            header.start + _SECTION_COUNT: _HALF.pack(count + 1),
            header.start + _IMAGE_SIZE: _WORD.pack(round_up(address + size, in_memory)),
            place: record,
        }
        return [(place, len(field), [field]) for place, field in fields.items()], offset

    def verify_host(self, new: Image) -> None:
        old = self.header
        written = (old.offset, old.size, [new.data[old.offset :][: old.size]])
        require(is_same(spliced(self.data, [*self._changes, written]), new.data[: len(self.data)]), "the host's bytes")


def _checksum(pieces: list[Piece]) -> int:
    """The 16-bit words added up with their carries, which is their sum modulo 0xFFFF, and then the length."""
    total = length = 0
    for chunk in chunks_of(pieces):
        total += (int.from_bytes(chunk, "little") % 0xFFFF) << (8 * (length % 2))
        length += len(chunk)
    return ((total % 0xFFFF or 0xFFFF) + length) & 0xFFFFFFFF
