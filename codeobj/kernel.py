"""A kernel as a code object holds it: its metadata, its descriptor and its machine code.

Where they disagree, the code is the truth, then the descriptor, then the metadata.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from hsamd.codeobj.descriptor.fields import Descriptor, read_descriptor
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.schemas.caching import cached_property
from hsamd.schemas.errors import InputError
from hsamd.schemas.garbage_collection import gc_paused
from hsamd.schemas.metadata.document import Document, name_of

if TYPE_CHECKING:
    from hsamd.codeobj.isa.decoder import Decoder
    from hsamd.codeobj.isa.instruction import Instruction

_ENTRY_OFFSET_FIELD = 16
Place = tuple[int, int]
"""A section's index, and an address. Before linking, that counts from the section's start."""
Relocation = tuple[int, r.Symbol, str, int]
"""The type, the symbol, its name and the addend."""


class Function(NamedTuple):
    """A stretch of machine code."""

    name: str
    section: int
    address: int
    size: int
    """Up to the next function, if its symbol states none."""
    states_size: bool = True


class Program:
    """The kernels and the other functions of one code object."""

    def __init__(self, elf: AmdgpuElf) -> None:
        self.elf = elf
        # V2's `SymbolName` names nothing; the runtime uses `Name`.
        self.symbol_key, self.suffix = (".symbol", ".kd") if elf.header.abi_version else (".name", "")

    def kernel(self, metadata: Document) -> "CompiledKernel":
        """For one item of the note's list, with V3 keys."""
        return CompiledKernel(self, metadata, metadata.get(self.symbol_key))

    def kernels_by_symbol(self) -> list["CompiledKernel"]:
        """One for each descriptor, without reading the note."""
        return [CompiledKernel(self, {}, name) for name in self.elf.kernel_symbols]

    def code_of(self, function: Function) -> memoryview:
        section = self.elf.sections[function.section]
        start = function.address - self.start_of(section)
        return self.elf.contents(section)[start : start + function.size]

    def decoder(self, function: Function) -> "Decoder | None":
        """None for a GPU whose instructions are not known. A function that is no kernel has the kernels' wave size."""
        return self._decoders[self.wave_sizes.get((function.section, function.address))]

    @cached_property
    def _decoders(self) -> "Mapping[int | None, Decoder | None]":
        """By wave size."""
        from hsamd.codeobj.isa.decoder import decoder_for

        sizes = self.wave_sizes.values()
        usual = next(iter(sizes), None)
        return {size: decoder_for(self.elf.target.processor, size or usual) for size in {None, *sizes}}

    @cached_property
    def wave_sizes(self) -> dict[Place | None, int]:
        return {entry: descriptor.wavefront_size for _, entry, descriptor in self._kernel_starts}

    @cached_property
    def _kernel_starts(self) -> list[tuple[str, Place | None, Descriptor]]:
        """Each kernel's name, entry and descriptor. The kernels themselves would tie this object into a cycle."""
        return [(one.name, one.entry, one.stored.descriptor) for one in self.kernels_by_symbol() if one.stored]

    def start_of(self, section: r.Section) -> int:
        return section.addr if self.elf.is_linked else 0

    @cached_property
    def code_ranges(self) -> dict[int, range]:
        """The addresses of each executable section, by its index."""
        return {
            index: range(self.start_of(section), self.start_of(section) + section.size)
            for index, section in enumerate(self.elf.sections)
            if section.flags & r.SHF_EXECINSTR
        }

    @cached_property
    def functions(self) -> dict[Place, list[Function]]:
        """In order. Several may start at one place, and kernels need no function symbol."""
        stated: dict[Place, dict[str, int]] = defaultdict(dict)
        for name, symbol in self.elf.function_symbols():
            if symbol.shndx in self.code_ranges:
                stated[symbol.shndx, symbol.value][name] = symbol.size
        for name, entry, _ in self._kernel_starts:
            if entry and entry not in stated:
                stated[entry][name] = 0
        places = sorted(stated)
        symbols = self.elf.kernel_symbols.values()
        headers = sorted((symbol.shndx, symbol.value) for symbol in symbols if symbol.shndx in self.code_ranges)
        functions = {}
        for (section, address), following in zip(places, [*places[1:], (-1, 0)], strict=False):
            addresses, sizes = self.code_ranges[section], stated[section, address]
            end = following[1] if following[0] == section else addresses.stop
            # A descriptor among the code, as in V2, ends the function before it.
            header = bisect_right(headers, (section, address))
            if header < len(headers) and headers[header] < (section, end):
                end = headers[header][1]
            room = addresses.stop - address if address in addresses else 0
            # Compilers put empty kernels where the next function starts.
            unstated = 0 if any(sizes.values()) else end - address
            functions[section, address] = [
                Function(name, section, address, min(size or unstated, room), bool(size))
                for name, size in sizes.items()
            ]
        return functions

    @cached_property
    def relocations(self) -> dict[Place, Relocation]:
        """What a linker has yet to fill in."""
        return {} if self.elf.is_linked else dict(self._relocations())

    @cached_property
    def loaded_addresses(self) -> dict[int, tuple[str, int]]:
        """The addresses that the loader stores, by their place: a symbol's name, if there is one, and the address."""
        found = self._relocations() if self.elf.is_linked else ()
        return {offset: (name, symbol.value + addend) for (_, offset), (_, symbol, name, addend) in found}

    def _relocations(self) -> Iterator[tuple[Place, Relocation]]:
        elf = self.elf
        for table in elf.sections_of_type(r.SHT_RELA):
            if not (elf.is_linked or elf.section(table.info).flags & r.SHF_ALLOC):
                continue  # Debug information has most of them.
            symbols, names = elf.symbols(elf.section(table.link)), elf.strings(elf.section(table.link).link)
            for offset, kind, index, addend in r.RELA.iter_unpack(elf.table(table, r.RELA)):
                if index < len(symbols):
                    yield (table.info, offset), (kind, symbols[index], names[symbols[index].name], addend)


class CompiledKernel:
    """Any of the three parts may be missing: the metadata is then empty, the descriptor None, and the code empty."""

    __slots__ = ("metadata", "program", "stored", "symbol", "symbol_name")

    def __init__(self, program: Program, metadata: Document, symbol_name: object) -> None:
        self.program, self.metadata = program, metadata
        self.symbol_name = symbol_name if isinstance(symbol_name, str) else None
        self.symbol = program.elf.kernel_symbols.get(symbol_name) if isinstance(symbol_name, str) else None
        self.stored = read_descriptor(program.elf, self.symbol) if self.symbol else None

    def __repr__(self) -> str:
        return f"<CompiledKernel {self.name!r}>"

    @property
    def name(self) -> str:
        return name_of(self.metadata) if self.metadata else (self.symbol_name or "").removesuffix(self.program.suffix)

    @property
    def descriptor(self) -> Descriptor | None:
        return self.stored.descriptor if self.stored else None

    @property
    def address(self) -> int | None:
        """Where the descriptor says that the code starts."""
        if self.program.elf.is_linked or not self.program.suffix:
            return self.symbol.value + self.stored.descriptor.entry_offset if self.symbol and self.stored else None
        return entry[1] if (entry := self.entry) else None

    @property
    def entry(self) -> Place | None:
        """None unless that is in an executable section, or at its end."""
        program, symbol = self.program, self.symbol
        if not (symbol and self.stored):
            return None
        sections, address = list(program.code_ranges), symbol.value + self.stored.descriptor.entry_offset
        if relocation := program.relocations.get((symbol.shndx, symbol.value + _ENTRY_OFFSET_FIELD)):
            _, function, _, addend = relocation
            sections, address = [function.shndx], function.value + addend - _ENTRY_OFFSET_FIELD
        elif not program.elf.is_linked:
            sections = [symbol.shndx]
        for index in sections:
            if (
                addresses := program.code_ranges.get(index)
            ) is not None and addresses.start <= address <= addresses.stop:
                return index, address
        return None

    @property
    def function(self) -> Function | None:
        candidates = self.program.functions.get(self.entry or (0, 0), [])
        if len(candidates) == 1:
            return candidates[0]
        own_name = (self.symbol_name or "").removesuffix(self.program.suffix)
        own = next((function for function in candidates if function.name == own_name), None)
        return own or max(candidates, key=lambda function: function.size, default=None)

    @property
    def code(self) -> bytes:
        function = self.function
        return bytes(self.program.code_of(function)) if function else b""

    @property
    def instructions(self) -> "list[Instruction]":
        from hsamd.codeobj.isa.instruction import instructions

        if not (function := self.function):
            return []
        if not (decoder := self.program.decoder(function)):
            raise InputError(f"{self.name}: the instructions of {self.program.elf.target.processor} are not known")
        with gc_paused():
            return list(instructions(decoder, self.code, function.address))
