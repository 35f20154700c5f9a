"""The sections that hold no code as assembly: descriptors, pointers and plain bytes."""

from collections.abc import Iterator
from itertools import pairwise
from struct import iter_unpack

from hsamd.analysis.descriptors import as_blocks
from hsamd.codeobj.descriptor.decoding import acceptable, decode
from hsamd.codeobj.descriptor.fields import DESCRIPTOR
from hsamd.codeobj.descriptor.settings import build_descriptor
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.kernel import CompiledKernel
from hsamd.disassembly.code_text import CodeText
from hsamd.disassembly.labels import Labels, attributes, spelled
from hsamd.disassembly.reassembly import SGPR_FIELD
from hsamd.disassembly.references import refusal
from hsamd.schemas.display import printable

_ROW = 32
_SHT_RELR = 19


class DataText:
    """Constructing it names all that the data points to."""

    def __init__(self, labels: Labels, code: CodeText) -> None:
        self.program, self.labels = labels.program, labels
        self._items: dict[int, tuple[int, list[str]]] = {}
        """By address: the size and the lines of what is not plain bytes."""
        for kernel in labels.kernels:
            if kernel.symbol:
                self._add(kernel.symbol.value, DESCRIPTOR.size, self._descriptor(kernel, kernel.symbol))
        elf = self.program.elf
        for table in elf.sections:
            if table.flags & r.SHF_ALLOC and table.type in (r.SHT_REL, _SHT_RELR):
                raise refusal(table.addr, "there are relocations without addends")
            if table.flags & r.SHF_ALLOC and table.type == r.SHT_RELA:
                self._add_pointers(table, code)

    def _add(self, address: int, size: int, lines: list[str]) -> None:
        section = self.labels.section_at(address)
        if section is None or section in self.program.code_ranges or address in self._items:
            raise refusal(address, "a descriptor or a pointer has no place of its own in the data")
        self._items[address] = size, lines

    def _add_pointers(self, table: r.Section, code: CodeText) -> None:
        elf = self.program.elf
        symbols, names = elf.symbols(elf.section(table.link)), elf.strings(elf.section(table.link).link)
        for address, kind, index, addend in r.RELA.iter_unpack(elf.table(table, r.RELA)):
            if kind not in (r.R_ABS64, r.R_RELATIVE64) or index >= len(symbols):
                raise refusal(address, f"the loader applies a relocation of type {kind} that is no plain pointer")
            symbol, lines = symbols[index], []
            if kind == r.R_RELATIVE64:
                value = self.labels.name(code.target(address, addend, is_jump=False))
            elif symbol.shndx in self.program.code_ranges:
                value = self.labels.name(code.target(address, symbol.value + addend, is_jump=False))
            else:
                name = spelled(names[symbol.name], address)
                value = f"{name}{addend:+}" if addend else name
                lines = attributes(name, symbol) if symbol.shndx == r.SHN_UNDEF else []
            self._add(address, 8, [*lines, f"  .quad {value}"])

    def _descriptor(self, kernel: CompiledKernel, symbol: r.Symbol) -> list[str]:
        elf, stored = self.program.elf, kernel.stored
        if not (stored and kernel.entry):
            raise refusal(symbol.value, f"the descriptor of '{printable(kernel.name)}' leads to no code")
        descriptor, start, _ = stored
        decoded = decode(stored, elf.data, elf.target)
        raw = bytes(elf.data[start : start + DESCRIPTOR.size])
        given = build_descriptor(acceptable(decoded.settings, elf.target), elf.target)
        differs = (descriptor.rsrc1 ^ given.rsrc1) & ~(SGPR_FIELD if elf.target.gpu.major >= 10 else 0)
        if not differs and len(decoded.unexpressed) == (descriptor.rsrc1 != given.rsrc1):
            block = as_blocks("", elf.version, [(kernel.name, descriptor, decoded)])
            return ["", *block.splitlines()[1:]]
        name = spelled(f"{kernel.name}.kd", symbol.value)
        return [
            "",
            *(f"// As bytes, since {difference}" for difference in decoded.unexpressed),
            *attributes(name, symbol),
            f".size {name}, {DESCRIPTOR.size}",
            f"{name}:",
            *byte_lines(raw[:16]),
            f"  .quad {self.labels.name(kernel.entry)}@rel64+16",
            *byte_lines(raw[24:]),
        ]

    def lines(self, index: int) -> Iterator[str]:
        section = self.labels.sections[index]
        data, end = self.program.elf.contents(section), section.addr + section.size
        items = {address: item for address, item in self._items.items() if section.addr <= address < end}
        stops = sorted({section.addr, end, *items, *self.labels.addresses(index)})
        if stops[0] < section.addr or stops[-1] > end:
            raise refusal(stops[0] if stops[0] < section.addr else stops[-1], "a symbol lies outside its section")
        for address, following in pairwise(stops):
            size, lines = items.get(address, (0, []))
            if address + size > following:
                raise refusal(following, "something starts inside a descriptor or a pointer")
            yield from (*self.labels.before((index, address)), *lines)
            if section.type == r.SHT_NOBITS:
                yield f"  .zero {following - address - size}"
            else:
                yield from byte_lines(bytes(data[address + size - section.addr : following - section.addr]))
        yield from self.labels.before((index, end))


def byte_lines(data: bytes) -> Iterator[str]:
    used = min(len(data), len(data.rstrip(b"\0")) + 3 & ~3)
    words = used & ~3
    for start in range(0, words, _ROW):
        row = iter_unpack("<I", data[start : min(start + _ROW, words)])
        yield "  .long " + ", ".join([f"{word:#010x}" for (word,) in row])
    if used > words:
        yield "  .byte " + ", ".join([f"{byte:#04x}" for byte in data[words:used]])
    if len(data) > used:
        yield f"  .zero {len(data) - used}"
