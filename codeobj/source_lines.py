"""The source lines of machine code, inlining included. pyelftools is imported at the first lookup."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from hsamd.codeobj.address_map import AddressMap
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.elf.debug_sections import DebugSections
from hsamd.codeobj.kernel import Program
from hsamd.schemas.errors import InputError

if TYPE_CHECKING:
    from hsamd.codeobj.dwarf import Dwarf


class SourceFrame(NamedTuple):
    file: str
    line: int
    """0 for code that the compiler ties to no one line."""
    column: int
    """0 if it is not stated."""
    function: str | None
    """Mangled, if the object has that name."""


Frames = tuple[SourceFrame, ...]
"""The innermost inlined function first, and the real one last. Each but the first is at its call of the one before."""


def has_lines(elf: AmdgpuElf) -> bool:
    """From the section headers alone."""
    return {".debug_info", ".debug_line"} <= DebugSections(elf).indexes.keys()


class SourceLines:
    """Addresses are those of `Program`. Damage raises `InputError` from the lookups that meet it."""

    def __init__(self, elf: AmdgpuElf) -> None:
        self._program, self._sections = Program(elf), DebugSections(elf)
        self._has_lines = has_lines(elf)

    def at(self, section: int, address: int) -> Frames:
        """Empty if nothing is known."""
        return next(self.spans(section, address, address + 1))[1]

    def spans(self, section: int, start: int, stop: int) -> Iterator[tuple[int, Frames]]:
        """The frames at `start`, then each address before `stop` where they change. They are empty where unknown."""
        address, last = start, None
        while address < stop:
            frames, following = self._find(section, address, stop)
            if frames != last:
                yield address, frames
            address, last = following, frames

    def _find(self, section: int, address: int, stop: int) -> tuple[Frames, int]:
        """The frames, and the next address at which they may change."""
        code = self._program.code_ranges.get(section)
        if not self._has_lines or code is None or address >= code.stop:
            return (), stop
        if address < code.start:
            return (), code.start
        if isinstance(self._dwarf, str):
            raise InputError(self._dwarf)
        shift = self._sections.shift(section)
        found, following = self._dwarf.find(address + shift)
        symbol, next_symbol = self._symbols.find(address + shift)
        frames = list(map(SourceFrame._make, found))
        if frames and symbol:
            # -gline-tables-only has no mangled names, and no entry for a function into which nothing was inlined.
            frames[-1] = frames[-1]._replace(function=symbol)
        return tuple(frames), min(following - shift, next_symbol - shift, code.stop)

    @cached_property
    def _dwarf(self) -> "Dwarf | str":
        """Or what is wrong with it, so that it is not read again."""
        from hsamd.codeobj.dwarf import Dwarf

        shift, ranges = self._sections.shift, self._program.code_ranges
        code = AddressMap((shift(index) + one.start, shift(index) + one.stop, True) for index, one in ranges.items())
        try:
            return Dwarf(self._sections, code)
        except InputError as error:
            return str(error)

    @cached_property
    def _symbols(self) -> AddressMap[str]:
        shift = self._sections.shift
        return AddressMap(
            (shift(section) + address, shift(section) + address + function.size, function.name)
            for (section, address), functions in self._program.functions.items()
            for function in functions
        )
