"""A kernel's machine code without the addresses that depend on where the linker put things.

Compilers make each such address by adding a literal to what `s_getpc_b64` gives. Those instructions are found by their
bytes, since decoding all code would make `diff` ten times as slow.
"""

import re
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.kernel import Function, Place, Program
from hsamd.schemas.gpu.table import PROCESSORS

_GETS_PC = {6: rb"\x1f", 7: rb"\x1f", 8: rb"\x1c", 9: rb"\x1c", 10: rb"\x1f"}
_GETS_PC_FROM_GFX11 = rb"\x47"
_LOW_SUMS = {0x8000FF00: 4, 0xA980FE00: 8, 0xA980FF00: 4}
"""`s_add_u32` and `s_add_nc_u64` for s0, with the sizes of their literals."""
_HIGH_SUM = 0x8201FF01
"""`s_addc_u32` for s1."""
_NEXT_REGISTER, _FARTHEST_SUM = 0x10001, 64


class Literal(NamedTuple):
    size: int
    target: str | int
    """A symbol, which is empty if the address has none, or an offset in the same function."""
    callee: Function | None = None


class Placeless:
    """For the functions of one code object."""

    def __init__(self, program: Program) -> None:
        self.program, gpu = program, PROCESSORS.get(program.elf.target.processor)
        self._gets_pc = re.compile(_GETS_PC.get(gpu.major if gpu else 0, _GETS_PC_FROM_GFX11) + rb"[\x80-\xff]\xbe")
        self._called: dict[Function, tuple[int, list[Function]]] = {}

    def digest(self, function: Function) -> int:
        """Of the function and all that it calls."""
        own, callees = self._read(function)
        return (
            crc32(repr(sorted(self._called[one][0] for one in self._reached(callees))).encode(), own)
            if callees
            else own
        )

    def callees_of(self, function: Function) -> list[Function]:
        """Each function whose address it works out, or that those do."""
        return sorted(self._reached(self._read(function)[1]))

    def _reached(self, callees: list[Function]) -> set[Function]:
        found, waiting = set(), list(callees)
        while waiting:
            if (function := waiting.pop()) not in found:
                found.add(function)
                if function not in self._called:
                    self._called[function] = self._read(function)
                waiting += self._called[function][1]
        return found

    def _read(self, function: Function) -> tuple[int, list[Function]]:
        stored = self.program.code_of(function)
        if not self._gets_pc.search(stored):
            return crc32(stored), []
        code, literals, names = bytearray(stored), self.literals(function), []
        for offset, (size, target, _) in literals.items():
            if isinstance(target, str):
                code[offset : offset + size] = bytes(size)
                names.append(target)
        callees = {one.callee for one in literals.values() if one.callee}
        return crc32("\0".join(names).encode(errors="replace"), crc32(code)), list(callees)

    def literals(self, function: Function) -> dict[int, Literal]:
        """By their offsets, those that are added to the program counter."""
        code, found = bytes(self.program.code_of(function)), {}
        for match in self._gets_pc.finditer(code):
            pc, registers = match.end(), (match[0][1] & 0x7F) * _NEXT_REGISTER
            sums = [(at, size) for word, size in _LOW_SUMS.items() if (at := _literal_of(word + registers, code, pc))]
            if pc % 4 or not sums:
                continue
            at, size = min(sums)
            distance = int.from_bytes(code[at : at + size], "little", signed=True)
            low = found[at] = Literal(size, *self._target(function, at, pc + distance))
            if high := _literal_of(_HIGH_SUM + registers, code, at):
                found[high] = low._replace(size=4)
        return found

    def _target(self, function: Function, literal: int, offset: int) -> tuple[str | int, Function | None]:
        program = self.program
        place: Place
        if relocation := program.relocations.get((function.section, function.address + literal)):
            _, symbol, name, addend = relocation
            # A local symbol goes by its section, and the addend also makes up for the literal's distance from the PC.
            place = symbol.shndx, symbol.value + (0 if name else addend - (literal - offset))
        elif 0 < offset < function.size:
            return offset, None
        else:
            name, address = program.loaded_addresses.get(function.address + offset, ("", function.address + offset))
            sections = (index for index, addresses in program.code_ranges.items() if address in addresses)
            place = next(sections, 0) if program.elf.is_linked else function.section, address
        if place[0] in program.code_ranges and (there := program.functions.get(place)):
            callee = max(there, key=lambda one: (one.size, one.name))
            return callee.name, callee
        return name or self._variables.get(place, ""), None

    @cached_property
    def _variables(self) -> dict[Place, str]:
        """In a linked object the address alone tells, so the section is 0."""
        elf = self.program.elf
        if not (table := elf.symbol_table):
            return {}
        names, variables = elf.strings(table.link), (one for one in elf.symbols(table) if one.type == r.STT_OBJECT)
        return {(0 if elf.is_linked else one.shndx, one.value): names[one.name] for one in variables}


def _literal_of(word: int, code: bytes, start: int) -> int:
    """The offset after that instruction, if it comes soon. Else 0."""
    at = code.find(word.to_bytes(4, "little"), start, start + _FARTHEST_SUM)
    return at + 4 if at >= 0 and not at % 4 else 0
