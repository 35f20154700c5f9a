"""Resolving symbols across objects."""

from collections.abc import Collection, Sequence

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.writer import ABSOLUTE, UNDEFINED, OutputSection, OutputSymbol
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.codeobj.linker.sections import Sections
from hsamd.schemas.errors import InputError, LinkError, located

DISCARDED = OutputSection(b"*DISCARDED*", r.SHT_NULL, 0)
"""The section of a local symbol whose own was left out."""
_WEAK, _COMMON, _STRONG = 1, 2, 3
_VISIBILITY = 3
_UNEXPORTED = (r.STV_INTERNAL, r.STV_HIDDEN)
_ARRAY_BOUNDS = {
    b"__init_array_start": (b".init_array", False),
    b"__init_array_end": (b".init_array", True),
    b"__fini_array_start": (b".fini_array", False),
    b"__fini_array_end": (b".fini_array", True),
}


class SymbolTable:
    """Fills in each input's `symbols`."""

    def __init__(self, inputs: Sequence[InputObject], sections: Sections) -> None:
        self.by_name: dict[bytes, OutputSymbol] = {}
        self.definers: dict[OutputSymbol, tuple[InputObject, int, int]] = {}
        """For each defined global symbol: its object, its index there, and how strong the definition is."""
        self._locals: list[OutputSymbol] = []
        self._commons: dict[OutputSymbol, int] = {}
        for item in inputs:
            with located(item.name):
                self._add_locals(item)
                self._add_globals(item)
        if self._commons:
            self._allocate_commons(sections)
        if len(self.definers) < len(self.by_name):
            self._define_bounds(sections)

    def _add_locals(self, item: InputObject) -> None:
        # Absolute locals are LLVM's notes to itself, and are looked at only if a relocation names them.
        raw = item.raw_symbols[: item.first_global]
        for index in [index for index, symbol in enumerate(raw) if symbol[3] != r.SHN_ABS and index]:
            symbol = self.local(item, index)
            if symbol.section.type and symbol.info != r.STT_SECTION and not symbol.name.startswith(b".L"):
                self._locals.append(symbol)

    def local(self, item: InputObject, index: int) -> OutputSymbol:
        name, info, other, shndx, value, size = item.raw_symbol(index)
        placement = item.placements.get(item.section_of(index))
        section, start, limit = placement or (ABSOLUTE if shndx == r.SHN_ABS or not index else DISCARDED, 0, value)
        if value > limit:
            raise _outside(item, index)
        item.symbols[index] = OutputSymbol(item.names.raw(name), info & 0xF, other, section, start + value, size)
        return item.symbols[index]

    def _add_globals(self, item: InputObject) -> None:
        by_name, definers, placements, name_at = self.by_name, self.definers, item.placements, item.names.raw
        for index in range(item.first_global, len(item.raw_symbols)):
            name_offset, info, other, shndx, value, size = item.raw_symbols[index]
            name = name_at(name_offset)
            strength = _WEAK if info >> 4 == r.STB_WEAK else _STRONG
            placement = placements.get(shndx if shndx < r.SHN_LORESERVE else self._long_index(item, index))
            if placement:
                section, start, limit = placement
                if value > limit:
                    raise _outside(item, index)
                value += start
            elif shndx == r.SHN_ABS:  # ROCr's loader crashes on an absolute or undefined STT_OBJECT.
                section, info = ABSOLUTE, info & 0xF0
            elif shndx == r.SHN_COMMON:
                section, strength = ABSOLUTE, _COMMON
            else:
                section, strength, info, value, size = UNDEFINED, 0, info & 0xF0, 0, 0
            symbol = by_name.get(name)
            if symbol is None:
                symbol = by_name[name] = OutputSymbol(name, info, other, section, value, size)
                if strength:
                    definers[symbol] = item, index, strength
            else:
                self._merge(symbol, OutputSymbol(name, info, other, section, value, size), (item, index, strength))
            if strength == _COMMON:
                self._commons[symbol] = max(self._commons.get(symbol, 1), value)
            item.symbols[index] = symbol

    @staticmethod
    def _long_index(item: InputObject, index: int) -> int:
        shndx = item.raw_symbols[index][3]
        if shndx not in (r.SHN_ABS, r.SHN_COMMON, r.SHN_XINDEX):
            raise LinkError(
                f"'{item.symbol_name(index)}' is an LDS variable left to the linker, which HSA code cannot have"
            )
        return item.section_of(index) if shndx == r.SHN_XINDEX else -1

    def _merge(self, known: OutputSymbol, new: OutputSymbol, definer: tuple[InputObject, int, int]) -> None:
        strength = definer[2]
        earlier = self.definers.get(known)
        known_strength = earlier[2] if earlier else 0
        if earlier and strength == known_strength == _STRONG:
            raise LinkError(f"'{known.name.decode(errors='replace')}' is defined here and in {earlier[0].name}")
        if strength > known_strength:
            known.info, known.section, known.offset, known.size = new.info, new.section, new.offset, new.size
            self.definers[known] = definer
        elif strength == known_strength == _COMMON:
            known.size = max(known.size, new.size)
        elif not known_strength and new.info >> 4 != r.STB_WEAK:
            known.info = new.info
        # The most restrictive visibility wins, and they are numbered from it.
        known.other = min(filter(None, (known.other & _VISIBILITY, new.other & _VISIBILITY)), default=r.STV_DEFAULT)

    def _allocate_commons(self, sections: Sections) -> None:
        bss = sections.setdefault(b".bss", OutputSection(b".bss", r.SHT_NOBITS, r.SHF_ALLOC | r.SHF_WRITE))
        for symbol, alignment in self._commons.items():
            if self.definers[symbol][2] == _COMMON:
                symbol.section, symbol.offset = bss, bss.add(b"", alignment, symbol.size)

    def _define_bounds(self, sections: Sections) -> None:
        """The symbols that a linker makes up: the ends of the constructor arrays, and `__start_x` and `__stop_x`."""
        for name, symbol in self.by_name.items():
            if symbol.section is not UNDEFINED:
                continue
            if name in _ARRAY_BOUNDS:
                section_name, is_end = _ARRAY_BOUNDS[name]
                symbol.other = r.STV_HIDDEN
                if section_name not in sections:  # Both ends of a missing array are then the same place.
                    sections[section_name] = OutputSection(section_name, r.SHT_PROGBITS, r.SHF_ALLOC | r.SHF_WRITE, 8)
            elif name.startswith((b"__start_", b"__stop_")) and name[2:].partition(b"_")[2] in sections:
                section_name, is_end = name[2:].partition(b"_")[2], name.startswith(b"__stop_")
            else:
                continue
            symbol.section = sections[section_name]
            symbol.offset = symbol.section.size * is_end

    def for_output(self, imports: Collection[OutputSymbol]) -> tuple[list[OutputSymbol], list[OutputSymbol]]:
        """The exported symbols, starting with `imports`, and the local ones, which hidden symbols become."""
        defined = [symbol for symbol in self.by_name.values() if symbol.section is not UNDEFINED]
        hidden = [symbol for symbol in defined if symbol.other & _VISIBILITY in _UNEXPORTED]
        for symbol in hidden:
            symbol.info &= 0xF
        for symbol in imports:
            symbol.other = r.STV_DEFAULT
        exported = (
            [symbol for symbol in defined if symbol.other & _VISIBILITY not in _UNEXPORTED] if hidden else defined
        )
        return [*imports, *exported], self._locals + hidden


def _outside(item: InputObject, index: int) -> InputError:
    return InputError(f"damaged: the symbol '{item.symbol_name(index)}' lies outside its section")
