"""Rules on the ELF symbol that leads from a kernel's metadata to its descriptor and its code."""

from functools import cached_property

from hsamd.checks.rules import Fault, declare
from hsamd.codeobj.descriptor.fields import ALIGNMENT, ENTRY_ALIGNMENT, Descriptor, read_descriptor
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.schemas.errors import did_you_mean

KERNEL_SYMBOL = declare("kernel-symbol", "error")
ENTRY_POINT = declare("entry-point", "error")
DESCRIPTOR_ALIGNMENT = declare("descriptor-alignment", "error")
UNLISTED_DESCRIPTOR = declare("unlisted-descriptor", "warning")
_KERNEL_OBJECTS = (r.STB_GLOBAL << 4 | r.STT_OBJECT, r.STB_WEAK << 4 | r.STT_OBJECT)
_MOST_HINTS = 20


class KernelSymbols:
    def __init__(self, elf: AmdgpuElf) -> None:
        self.elf = elf
        self.is_v2 = elf.header.abi_version == 0
        self.key = (".name",) if self.is_v2 else (".symbol",)
        self.is_linked = elf.is_linked
        self.unlisted = dict(elf.kernel_symbols)
        self.code = [range(s.addr, s.addr + s.size) for s in elf.sections if s.flags & r.SHF_EXECINSTR]
        self.hints_left = _MOST_HINTS

    def descriptor(self, name: str, faults: list[Fault]) -> Descriptor | None:
        symbol = self.unlisted.pop(name, None) or self.elf.kernel_symbols.get(name)
        stored = symbol and read_descriptor(self.elf, symbol)
        if not (symbol and stored):
            faults.append(Fault(KERNEL_SYMBOL, self.key, self._not_found(name)))
            return None
        if symbol.info not in _KERNEL_OBJECTS and not self.is_v2:
            found = "local" if symbol.binding == r.STB_LOCAL else "no object symbol"
            message = f"'{name}' is {found}, so the loader passes over it; make the kernel .globl, and not .hidden"
            faults.append(Fault(KERNEL_SYMBOL, self.key, message))
        if self.is_linked:
            entry = symbol.value + stored.descriptor.entry_offset
            if symbol.value % ALIGNMENT:
                message = f"the descriptor is at {symbol.value:#x}, not aligned to 64; put .p2align 6 before it"
                faults.append(Fault(DESCRIPTOR_ALIGNMENT, (), message))
            if entry % ENTRY_ALIGNMENT:
                message = f"the code starts at {entry:#x}, not aligned to 256; put .p2align 8 before its label"
                faults.append(Fault(ENTRY_POINT, (), message))
            for section in self.code:
                if entry in section:
                    break
            else:
                if entry not in self._empty_functions:
                    message = f"the code starts at {entry:#x}, outside every executable section; put its label in .text"
                    faults.append(Fault(ENTRY_POINT, (), message))
        return stored.descriptor

    @cached_property
    def _empty_functions(self) -> set[int]:
        """Those at the very end of the code. rocPRIM's kernels for other GPUs compile to nothing, and never run."""
        ends = {code.stop for code in self.code if code}
        symbols = (symbol for table in self.elf.sections_of_type(r.SHT_SYMTAB) for symbol in self.elf.symbols(table))
        return {symbol.value for symbol in symbols if symbol.type == r.STT_FUNC and not symbol.size} & ends

    def _not_found(self, name: str) -> str:
        self.hints_left -= 1
        hint = did_you_mean(name, list(self.elf.kernel_symbols)[:200]) if self.hints_left > 0 else ""
        expected = "a symbol of type AMDGPU_HSA_KERNEL" if self.is_v2 else "a 64-byte object whose name ends in .kd"
        return f"the code object has no kernel descriptor '{name}'{hint}; name {expected}"

    def leftovers(self) -> list[Fault]:
        return [
            Fault(
                UNLISTED_DESCRIPTOR,
                (),
                f"the descriptor '{name}' has no metadata, so HIP cannot launch it; add its kernel",
            )
            for name, symbol in self.unlisted.items()
            if symbol.shndx and symbol.binding != r.STB_LOCAL
        ]
