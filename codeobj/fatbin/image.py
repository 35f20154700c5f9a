"""What the formats of linked host files have in common."""

from collections.abc import Sequence
from struct import Struct
from typing import NamedTuple

from hsamd.codeobj.pieces import Piece, Splice
from hsamd.schemas.errors import Error, OutputError

ADDRESS = Struct("<Q")


class UnknownLayout(Error):
    """The file is sound, but its bundles cannot be moved safely. The message says why."""


class Mismatch(OutputError):
    def __init__(self, what: str) -> None:
        super().__init__(f"what was written is not as it should be ({what}), so it was discarded; please report this")


def require(is_right: object, what: str) -> None:
    if not is_right:
        raise Mismatch(what)


class Pointer(NamedTuple):
    place: int
    """Where the file stores it."""
    target: int
    """The offset in the section that it points at."""
    size_place: int | None = None
    """A symbol also stores the bundle's size."""


class Moved(NamedTuple):
    """A bundle's new offset in the section, and its new size."""

    offset: int
    size: int


class Image:
    """A linked file with a section of bundles. Opening it raises `UnknownLayout` unless all is understood."""

    data: memoryview
    name: str
    """The section's."""
    section: memoryview
    pointers: list[Pointer]
    """Everything that refers to a place in the section, in an order that rewriting keeps."""

    def rewrite(self, contents: Sequence[Piece], moves: dict[int, Moved]) -> list[Piece]:
        """The file with `contents` as the section. `moves` are by the bundles' old offsets."""
        raise NotImplementedError

    def verify_host(self, new: "Image") -> None:
        """Raises `Mismatch` unless all else is in the new file as in this one. It comes after `rewrite`."""
        raise NotImplementedError

    def _repointed(self, address: int, moves: dict[int, Moved]) -> dict[int, int]:
        """The new values by their places, for a section at `address`."""
        values = {pointer.place: address + moves[pointer.target].offset for pointer in self.pointers}
        return values | {one.size_place: moves[one.target].size for one in self.pointers if one.size_place}


def as_splices(values: dict[int, int], start: int, size: int) -> list[Splice]:
    """For the values that lie in this stretch of the file, counted from its start."""
    inside = ((place - start, value) for place, value in values.items() if start <= place < start + size)
    return [(place, ADDRESS.size, [ADDRESS.pack(value)]) for place, value in inside]
