"""The sections and symbols that an assembly file keeps, and a name for each address that something refers to."""

import re
from bisect import bisect_right
from collections import defaultdict

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.kernel import Place
from hsamd.codeobj.linker.inputs import ADDRESS_PREFIX
from hsamd.disassembly.layout import Layout
from hsamd.disassembly.references import refusal
from hsamd.schemas.display import printable

_PLAIN = re.compile(r"[A-Za-z_][\w.$]*", re.ASCII)
_QUOTABLE = re.compile(r'(?!\.L|\.$)[^"\\]+')
_OPERAND_WORD = re.compile(
    r"(?:[asv]|acc|ttmp)\d*(?:\.[lh])?|(?:vcc|exec|flat_scratch|xnack_mask|tba|tma)(?:_lo|_hi|z)?|src_\w+"
    r"|(?:shared|private)_(?:base|limit)|pops_exiting_wave_id|lds_direct|m0|scc|pc|null|off|abs|neg|sext|lit|lit64"
)
_KINDS = {
    r.SHT_PROGBITS: "progbits",
    r.SHT_NOBITS: "nobits",
    r.SHT_INIT_ARRAY: "init_array",
    r.SHT_FINI_ARRAY: "fini_array",
}
_LEFT_OUT = (".eh_frame", ".eh_frame_hdr", ".relro_padding")
"""Unwinding tables hold distances in the code, and the padding is the linker's."""
_BINDINGS = {r.STB_GLOBAL: ".globl", r.STB_WEAK: ".weak"}
_VISIBILITIES = {r.STV_INTERNAL: ".internal", r.STV_HIDDEN: ".hidden", r.STV_PROTECTED: ".protected"}
_TYPES = {r.STT_FUNC: "function", r.STT_OBJECT: "object"}


def spelled(name: str, address: int) -> str:
    if _PLAIN.fullmatch(name):
        return name
    if not _can_quote(name):
        raise refusal(address, f"the assembler cannot spell the name '{printable(name)}'")
    return f'"{name}"'


def _can_quote(name: str) -> bool:
    # The assembler does not undo escapes in a quoted name.
    return name.isprintable() and bool(_QUOTABLE.fullmatch(name))


def attributes(name: str, symbol: r.Symbol) -> list[str]:
    directives = _BINDINGS.get(symbol.binding), _VISIBILITIES.get(symbol.other & 3)
    lines = [f"{directive} {name}" for directive in directives if directive]
    return lines + ([f".type {name},@{_TYPES[symbol.type]}"] if symbol.type in _TYPES else [])


class Labels:
    def __init__(self, layout: Layout) -> None:
        self.program, self.kernels, elf = layout.program, layout.kernels, layout.program.elf
        self.sections = {
            index: section
            for index, section in enumerate(elf.sections)
            if section.flags & r.SHF_ALLOC
            and section.type in _KINDS
            and elf.section_names[section.name] not in _LEFT_OUT
        }
        self.absolute: list[str] = []
        self.symbols: dict[Place, dict[str, r.Symbol]] = defaultdict(dict)
        """By the name as it is written. Those of descriptors are not among them."""
        self.local: dict[Place, str] = {}
        self._ends: dict[Place, list[str]] = defaultdict(list)
        self._read_symbols()
        self._anchors = sorted({*self.symbols, *((index, one.addr) for index, one in self.sections.items())})

    def _read_symbols(self) -> None:
        elf = self.program.elf
        table = elf.symbol_table
        found = [(elf.strings(table.link)[one.name], one) for one in elf.symbols(table)] if table else []
        entries = {kernel.name: kernel.entry for kernel in self.kernels}
        taken = set(elf.kernel_symbols)
        for number, (name, symbol) in sorted(enumerate(found), key=lambda one: one[1][1].binding == r.STB_LOCAL):
            place, is_local = (symbol.shndx, symbol.value), symbol.binding == r.STB_LOCAL
            if symbol.shndx == r.SHN_ABS and not is_local:
                name = spelled(name, symbol.value)
                self.absolute += [*attributes(name, symbol), f".set {name}, {symbol.value:#x}"]
            elif name and symbol.shndx in self.sections and elf.kernel_symbols.get(name) != symbol:
                is_taken = name in taken or entries.get(name, place) != place
                if is_taken and not is_local:
                    raise refusal(symbol.value, f"the symbol '{printable(name)}' has a name that is needed elsewhere")
                # Local symbols of objects that were linked together may have one name.
                if is_local and (is_taken or not _can_quote(name)):
                    name = "_" + re.sub(r"\W", "_", name, flags=re.ASCII) + f".{number}"
                taken.add(name)
                self._add(spelled(name, symbol.value), symbol)
        for kernel in self.kernels:
            if kernel.name not in taken and kernel.symbol and (entry := kernel.entry):
                symbol = r.Symbol(0, kernel.symbol.binding << 4 | r.STT_FUNC, kernel.symbol.other, *entry, 0)
                self._add(spelled(kernel.name, symbol.value), symbol)

    def _add(self, name: str, symbol: r.Symbol) -> None:
        self.symbols[symbol.shndx, symbol.value][name] = symbol
        if symbol.size and symbol.shndx in self.program.code_ranges:
            self._ends[symbol.shndx, symbol.value + symbol.size].append(name)

    def section_at(self, address: int) -> int | None:
        """An address just past the end of data counts too, unless something else starts there."""
        for slack in (0, 1):
            for index, section in self.sections.items():
                if 0 <= address - section.addr < section.size + slack:
                    return index
        return None

    def name(self, place: Place, *, local_only: bool = False) -> str:
        """An expression for a place. Data keeps its layout, so there it may be a symbol and an offset."""
        anchor = place
        if place[0] not in self.program.code_ranges:
            anchor = self._anchors[bisect_right(self._anchors, place) - 1]
        usable = (
            name
            for name, symbol in self.symbols.get(anchor, {}).items()
            if _PLAIN.fullmatch(name) and not _OPERAND_WORD.fullmatch(name) and not (local_only and symbol.binding)
        )
        name = next(usable, None) or self.local.setdefault(anchor, f".L{anchor[0]}_{anchor[1]:x}")
        return name if anchor == place else f"{name}+{place[1] - anchor[1]}"

    def addresses(self, section: int) -> set[int]:
        """Those where `before` or `after` has lines."""
        return {address for index, address in (*self.symbols, *self.local, *self._ends) if index == section}

    def after(self, place: Place) -> list[str]:
        """The lines for what ends at a place."""
        return [f".size {name}, .-{name}" for name in self._ends.get(place, ())]

    def before(self, place: Place) -> list[str]:
        """The lines for what starts at a place."""
        lines = []
        for name, symbol in self.symbols.get(place, {}).items():
            lines += attributes(name, symbol)
            if symbol.size and place[0] not in self.program.code_ranges:
                lines.append(f".size {name}, {symbol.size}")
            lines.append(f"{name}:")
        return lines + ([f"{self.local[place]}:"] if place in self.local else [])

    def heading(self, index: int) -> list[str]:
        section = self.sections[index]
        name = self.program.elf.section_names[section.name]
        address = f".set {spelled(ADDRESS_PREFIX + name, section.addr)}, {section.addr:#x}"
        if not re.fullmatch(r"[\w.]+", name, re.ASCII):
            name = spelled(name, section.addr)
        flags = "a" + ("w" if section.flags & r.SHF_WRITE else "") + ("x" if section.flags & r.SHF_EXECINSTR else "")
        power = max(section.addralign, 1).bit_length() - 1
        return ["", f'.section {name},"{flags}",@{_KINDS[section.type]}', address, f".p2align {power}"]
