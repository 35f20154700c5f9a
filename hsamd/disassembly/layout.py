"""What lies where in the executable sections of a code object."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from hsamd.codeobj.bodies import Bodies
from hsamd.codeobj.descriptor.fields import DESCRIPTOR
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.isa.decoder import Decoder
from hsamd.codeobj.kernel import CompiledKernel, Function, Place, Program
from hsamd.schemas.errors import NotSupportedError

_V2_HEADER_SIZE = 256
_NO_TYPE = 0


class Stretch(NamedTuple):
    """No two overlap. The bytes between functions are a function without a name."""

    function: Function
    others: tuple[Function, ...] = ()
    """Those that start at the same place: aliases, and empty kernels."""
    is_descriptor: bool = False


class Layout:
    def __init__(self, program: Program) -> None:
        self.program = program

    @cached_property
    def kernels(self) -> list[CompiledKernel]:
        return self.program.kernels_by_symbol()

    @cached_property
    def kernel_of(self) -> dict[tuple[str, int, int], CompiledKernel]:
        """By the name and the place of its function."""
        return {function[:3]: kernel for kernel in self.kernels if (function := kernel.function)}

    def decoder(self, function: Function) -> Decoder:
        if not (decoder := self.program.decoder(function)):
            raise unknown_instructions(self.program.elf.target.processor)
        return decoder

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Every byte, in order."""
        starts: dict[int, dict[int, Stretch]] = {section: {} for section in self.program.code_ranges}
        for (section, address), functions in self.program.functions.items():
            if len(functions) > 1:
                functions = sorted(functions, key=lambda one: (-one.size, one[:3] not in self.kernel_of))
            starts[section][address] = Stretch(functions[0], tuple(functions[1:]))
        size = DESCRIPTOR.size if self.program.suffix else _V2_HEADER_SIZE
        for kernel in self.kernels:
            if (symbol := kernel.symbol) and symbol.shndx in starts:
                header = Stretch(Function(kernel.name, symbol.shndx, symbol.value, size), is_descriptor=True)
                before = starts[symbol.shndx].get(symbol.value)
                if not before or kernel.entry != (symbol.shndx, symbol.value):
                    starts[symbol.shndx][symbol.value] = header
        return [stretch for section, found in starts.items() for stretch in self._tiled(section, found)]

    def _tiled(self, section: int, starts: dict[int, Stretch]) -> Iterator[Stretch]:
        done = self.program.code_ranges[section].start
        end = done + len(self.program.elf.contents(self.program.elf.sections[section]))
        addresses = sorted(address for address in starts if done <= address <= end)
        for address, following in zip(addresses, [*addresses[1:], end], strict=False):
            if address > done:
                yield Stretch(Function("", section, done, address - done))
            stretch = starts[address]
            if address + stretch.function.size > following:
                stretch = stretch._replace(function=stretch.function._replace(size=following - address))
            yield stretch
            done = address + stretch.function.size
        if end > done:
            yield Stretch(Function("", section, done, end - done))

    def reached_from(self, keeps: Callable[[str], bool]) -> list[Stretch]:
        """The kernels that `keeps` accepts by name, and the functions that they call."""
        program, suffix = self.program, self.program.suffix
        kernels = [
            program.kernel({program.symbol_key: name})
            for name in program.elf.kernel_symbols
            if keeps(name.removesuffix(suffix))
        ]
        chosen = {function for kernel in kernels if (function := kernel.function)}
        if not chosen:
            return []
        code_at = {one.function[1:3]: one.function for one in self.stretches if not one.is_descriptor}

        def clipped(function: Function) -> Function:
            return function._replace(
                size=min(function.size, code_at[function[1:3]].size if function[1:3] in code_at else 0)
            )

        # Most libraries inline everything, and their code need not be read for this.
        has_callees = any(one.name and one[:3] not in self.kernel_of for one in code_at.values())
        bodies = Bodies(program)
        for function in list(chosen) if has_callees else ():
            if body := bodies.read(clipped(function)):
                chosen.update(callee.function for callee in bodies.callees_of(body))
        by_place: dict[Place, list[Function]] = defaultdict(list)
        for function in sorted(map(clipped, chosen), key=lambda one: (one.section, one.address, -one.size, one.name)):
            by_place[function[1:3]].append(function)
        return [Stretch(first, tuple(others)) for first, *others in by_place.values()]

    def labels_in(self, function: Function) -> list[tuple[int, str]]:
        """The symbols that are neither functions nor kernels, each with its offset."""
        section, address, size = function.section, function.address, function.size
        first, last = (bisect_left(self.labels, (section, place)) for place in (address, address + size))
        return [(place - address, name) for _, place, name in self.labels[first:last]]

    @cached_property
    def labels(self) -> list[tuple[int, int, str]]:
        """Section, address and name, in order."""
        elf, code = self.program.elf, self.program.code_ranges
        if not (table := elf.symbol_table):
            return []
        names = elf.strings(table.link)
        symbols = [one for one in elf.symbols(table) if one.shndx in code and one.type in (_NO_TYPE, r.STT_OBJECT)]
        found = {(one.shndx, one.value, names[one.name]) for one in symbols if one.name}
        functions = self.program.functions
        return sorted(one for one in found if all(one[2] != other.name for other in functions.get(one[:2], ())))

    def describe(self, section: int, address: int) -> str:
        """A place by its symbol, if it has one."""
        if functions := self.program.functions.get((section, address)):
            return max(functions, key=lambda function: function.size).name
        return next((name for _, name in self.labels_in(Function("", section, address, 1))), f"{address:#x}")


def unknown_instructions(processor: str) -> NotSupportedError:
    return NotSupportedError(
        f"cannot disassemble code for {processor}: hsamd knows the instructions of gfx8 to gfx12 as LLVM 22 has them"
    )
