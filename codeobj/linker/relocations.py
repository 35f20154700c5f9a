"""Applying relocations, and leaving to the loader those that depend on where it puts the code object."""

from collections.abc import Callable, Iterator, Sequence
from struct import Struct
from typing import NamedTuple

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.writer import ABSOLUTE, UNDEFINED, OutputSection, OutputSymbol
from hsamd.codeobj.linker.inputs import InputObject, Placement
from hsamd.codeobj.linker.symbols import DISCARDED, SymbolTable
from hsamd.schemas.errors import InputError, LinkError, did_you_mean, located

_U16, _U32, _U64 = Struct("<H"), Struct("<I"), Struct("<Q")
_MASK_32, _MASK_64 = (1 << 32) - 1, (1 << 64) - 1


class Kind(NamedTuple):
    """A type of relocation (AMDGPUUsage, "Relocation Records")."""

    name: str
    field: Struct
    encode: Callable[[int], int | None]
    """The bits to store for a value, or None if it is out of range."""
    is_relative: bool = False
    uses_got: bool = False


def _low(value: int) -> int:
    return value & _MASK_32


def _high(value: int) -> int:
    return value >> 32 & _MASK_32


def _whole(value: int) -> int:
    return value & _MASK_64


def _signed_32(value: int) -> int | None:
    return value & _MASK_32 if -(1 << 31) <= value < 1 << 31 else None


def _any_32(value: int) -> int | None:
    return value & _MASK_32 if -(1 << 31) <= value < 1 << 32 else None


def _branch(value: int) -> int | None:
    """In words, from the next instruction."""
    words = (value - 4) // 4
    return words & 0xFFFF if -(1 << 15) <= words < 1 << 15 else None


_ABS64 = Kind("R_AMDGPU_ABS64", _U64, _whole)
KINDS = {
    r.R_ABS32_LO: Kind("R_AMDGPU_ABS32_LO", _U32, _low),
    r.R_ABS32_HI: Kind("R_AMDGPU_ABS32_HI", _U32, _high),
    r.R_ABS64: _ABS64,
    4: Kind("R_AMDGPU_REL32", _U32, _signed_32, is_relative=True),
    5: Kind("R_AMDGPU_REL64", _U64, _whole, is_relative=True),
    r.R_ABS32: Kind("R_AMDGPU_ABS32", _U32, _any_32),
    7: Kind("R_AMDGPU_GOTPCREL", _U32, _signed_32, is_relative=True, uses_got=True),
    8: Kind("R_AMDGPU_GOTPCREL32_LO", _U32, _low, is_relative=True, uses_got=True),
    9: Kind("R_AMDGPU_GOTPCREL32_HI", _U32, _high, is_relative=True, uses_got=True),
    10: Kind("R_AMDGPU_REL32_LO", _U32, _low, is_relative=True),
    11: Kind("R_AMDGPU_REL32_HI", _U32, _high, is_relative=True),
    14: Kind("R_AMDGPU_REL16", _U16, _branch, is_relative=True),
}
_ZERO = OutputSymbol(b"", 0, 0, ABSOLUTE, 0, 0)
_ENDED_BY_ZERO = (b".debug_ranges", b".debug_loc")
"""Here the mark for discarded code is 1."""


class Relocator:
    """Constructing it checks every relocation and counts what the layout must make room for."""

    def __init__(self, inputs: Sequence[InputObject], symbols: SymbolTable, allow_undefined: bool) -> None:
        self.got = OutputSection(b".got", r.SHT_PROGBITS, r.SHF_ALLOC | r.SHF_WRITE, 8)
        self.imports: dict[OutputSymbol, int] = {}
        """The symbols left to the loader, with their numbers in `.dynsym`."""
        self._symbols = symbols
        self._allow_undefined = allow_undefined
        self._slots: dict[OutputSymbol, OutputSymbol] = {}
        self._patches: list[tuple[OutputSection, int, Kind, OutputSymbol, int, InputObject]] = []
        self._for_loader: list[tuple[OutputSection, int, OutputSymbol, int]] = []
        self._undefined: dict[OutputSymbol, str] = {}
        for item in inputs:
            with located(item.name):
                for index, records in item.relocations:
                    if index in item.placements:
                        self._scan(item, item.placements[index], r.RELA.iter_unpack(records))
        if self._undefined:
            raise self._undefined_error()
        self.dynamic_count = len(self._for_loader)

    def _scan(self, item: InputObject, placement: Placement, records: Iterator[tuple[int, int, int, int]]) -> None:
        section, start, size = placement
        is_loaded = section.flags & r.SHF_ALLOC
        for offset, number, index, addend in records:
            if not number:
                continue
            symbol = item.symbols.get(index) or self._symbols.local(item, index)
            kind = KINDS.get(number)
            if kind is None:
                raise LinkError(f"unknown relocation type {number} against '{item.symbol_name(index)}'")
            if offset + kind.field.size > size or section.type == r.SHT_NOBITS:
                raise InputError(f"damaged: a relocation against '{item.symbol_name(index)}' lies outside its section")
            home = symbol.section
            if not is_loaded:
                if home is DISCARDED or home is UNDEFINED:
                    symbol, addend = _ZERO, int(section.name in _ENDED_BY_ZERO)
            elif home is DISCARDED and section.name == b".eh_frame":
                continue  # The entry of a discarded copy then covers no code.
            elif kind.uses_got or not (kind.is_relative and home.flags & r.SHF_ALLOC):
                symbol = self._bind(item, index, symbol, kind)
                if kind.uses_got:
                    symbol = self._slots.get(symbol) or self._add_slot(item, symbol)
                elif kind is _ABS64 and symbol.section is not ABSOLUTE:
                    self._for_loader.append((section, start + offset, symbol, addend))
                    continue
            self._patches.append((section, start + offset, kind, symbol, addend, item))

    def _bind(self, item: InputObject, index: int, symbol: OutputSymbol, kind: Kind) -> OutputSymbol:
        """What a reference from loaded code or data leads to, if this type of relocation can reach it."""
        through_pointer = kind.uses_got or kind is _ABS64
        if symbol.section is UNDEFINED:
            if self._allow_undefined and through_pointer:
                self.imports.setdefault(symbol, len(self.imports) + 1)
                return symbol
            if symbol.info >> 4 != r.STB_WEAK:
                self._undefined.setdefault(symbol, item.name)
            return _ZERO
        if symbol.section is ABSOLUTE:
            if kind.uses_got or not kind.is_relative:
                return symbol
            problem = "is an absolute value, so its distance is not known"
        elif not symbol.section.flags & r.SHF_ALLOC:
            problem = "lies in a section that is discarded or not loaded"
        elif through_pointer:
            return symbol
        else:
            problem = "has no address until it is loaded; use @rel32 or a 64-bit pointer"
        raise LinkError(f"{kind.name} cannot refer to '{item.symbol_name(index)}', which {problem}")

    def _add_slot(self, item: InputObject, symbol: OutputSymbol) -> OutputSymbol:
        slot = self._slots[symbol] = OutputSymbol(symbol.name, 0, 0, self.got, self.got.add(b"", 8, 8), 8)
        if symbol.section is ABSOLUTE:
            self._patches.append((self.got, slot.offset, _ABS64, symbol, 0, item))
        else:
            self._for_loader.append((self.got, slot.offset, symbol, 0))
        return slot

    def _undefined_error(self) -> LinkError:
        (symbol, user), *others = self._undefined.items()
        name = symbol.name.decode(errors="replace")
        message = f"{user}: undefined symbol '{name}'"
        message += did_you_mean(name, [known.name.decode(errors="replace") for known in self._symbols.definers][:500])
        if self._allow_undefined:
            message += ", which the code reaches by its distance, so that the loader cannot supply it"
        listed = [f"'{other.name.decode(errors='replace')}' in {place}" for other, place in others[:9]]
        if listed:
            message += f"; also {', '.join(listed)}"
        if len(others) > len(listed):
            message += f" and {len(others) - len(listed)} more"
        return LinkError(message)

    def apply(self, image: bytearray) -> list[tuple[int, int, int, int]]:
        """Patch the image, and return the loader's relocations."""
        for section, offset, (name, field, encode, is_relative, _), symbol, addend, item in self._patches:
            value = symbol.section.address + symbol.offset + addend - (section.address + offset if is_relative else 0)
            bits = encode(value)
            if bits is None:
                target = (symbol.name or symbol.section.name).decode(errors="replace")
                raise LinkError(f"{item.name}: {name} against '{target}' is out of range: it would be {value}")
            field.pack_into(image, section.offset + offset, bits)
        relocations = []
        for section, offset, symbol, addend in self._for_loader:
            if symbol.section is UNDEFINED:
                relocations.append((section.address + offset, r.R_ABS64, self.imports[symbol], addend))
            else:
                value = (symbol.section.address + symbol.offset + addend + (1 << 63) & _MASK_64) - (1 << 63)
                relocations.append((section.address + offset, r.R_RELATIVE64, 0, value))
        return relocations
