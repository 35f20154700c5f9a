"""Sizes and alignments, and how they combine. C types, LLVM types and the kernarg segment follow the same rules."""

from collections.abc import Iterable
from typing import NamedTuple

from hsamd.schemas.metadata.document import round_up


class Extent(NamedTuple):
    size: int
    """Bytes from one array element to the next, so with padding at the end."""
    align: int

    def times(self, count: int) -> "Extent":
        return Extent(self.size * count, self.align)


def naturally_aligned(size: int) -> Extent:
    """A scalar or a vector: padded to a power of two, and aligned to that."""
    padded = 1 << max(size - 1, 0).bit_length()
    return Extent(padded, padded)


def struct_of(members: Iterable[Extent], *, packed: bool = False) -> Extent:
    end, align = 0, 1
    for member in members:
        member_align = 1 if packed else member.align
        end = round_up(end, member_align) + member.size
        align = max(align, member_align)
    return Extent(round_up(end, align), align)
