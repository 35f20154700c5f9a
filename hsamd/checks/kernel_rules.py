"""Rules on one particular kernel: the symbol that leads from its metadata to its descriptor, and on to its code."""

from collections.abc import Callable
from functools import cached_property

from hsamd.codeobj.descriptor.fields import ALIGNMENT, ENTRY_ALIGNMENT
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.kernel import CompiledKernel, Program
from hsamd.schemas.errors import did_you_mean
from hsamd.schemas.findings import Finding, declare

KERNEL_SYMBOL = declare("kernel-symbol", "error")
ENTRY_POINT = declare("entry-point", "error")
DESCRIPTOR_ALIGNMENT = declare("descriptor-alignment", "error")
UNLISTED_DESCRIPTOR = declare("unlisted-descriptor", "warning")

_KERNEL_OBJECTS = (r.STB_GLOBAL << 4 | r.STT_OBJECT, r.STB_WEAK << 4 | r.STT_OBJECT)
_MOST_HINTS = 20
CodeCheck = Callable[[CompiledKernel], list[Finding]]


class KernelChecker:
    """For the kernels of one code object."""

    def __init__(self, program: Program, check_code: CodeCheck | None = None) -> None:
        self.program, self._check_code = program, check_code
        self._key, self._is_linked = (program.symbol_key,), program.elf.is_linked
        self._unlisted = dict(program.elf.kernel_symbols)
        self._code = list(program.code_ranges.values())
        self._hints_left = _MOST_HINTS

    def check(self, kernel: CompiledKernel, findings: list[Finding]) -> None:
        name, symbol, stored = kernel.symbol_name, kernel.symbol, kernel.stored
        if name is None:
            return
        self._unlisted.pop(name, None)
        if not (symbol and stored):
            findings.append(KERNEL_SYMBOL.at(self._key, self._not_found(name)))
            return
        if symbol.info not in _KERNEL_OBJECTS and self.program.suffix:
            found = "local" if symbol.binding == r.STB_LOCAL else "no object symbol"
            message = f"'{name}' is {found}, so the loader passes over it; make the kernel .globl, and not .hidden"
            findings.append(KERNEL_SYMBOL.at(self._key, message))
        if self._check_code:
            findings += self._check_code(kernel)
        if not self._is_linked:
            return
        entry = symbol.value + stored.descriptor.entry_offset
        if symbol.value % ALIGNMENT:
            message = f"the descriptor is at {symbol.value:#x}, not aligned to 64; put .p2align 6 before it"
            findings.append(DESCRIPTOR_ALIGNMENT.at((), message, symbol.value))
        if entry % ENTRY_ALIGNMENT:
            message = f"the code starts at {entry:#x}, not aligned to 256; put .p2align 8 before its label"
            findings.append(ENTRY_POINT.at((), message, entry))
        for section in self._code:
            if entry in section:
                return
        if entry not in self._empty_functions:
            message = f"the code starts at {entry:#x}, outside every executable section; put its label in .text"
            findings.append(ENTRY_POINT.at((), message, entry))

    @cached_property
    def _empty_functions(self) -> set[int]:
        """Those at the very end of the code. rocPRIM's kernels for other GPUs compile to nothing, and never run."""
        ends = {code.stop for code in self._code if code}
        return {symbol.value for _, symbol in self.program.elf.function_symbols() if not symbol.size} & ends

    def _not_found(self, name: str) -> str:
        self._hints_left -= 1
        hint = did_you_mean(name, list(self.program.elf.kernel_symbols)[:200]) if self._hints_left > 0 else ""
        expected = (
            "a 64-byte object whose name ends in .kd" if self.program.suffix else "a symbol of type AMDGPU_HSA_KERNEL"
        )
        return f"the code object has no kernel descriptor '{name}'{hint}; name {expected}"

    def unlisted(self) -> list[Finding]:
        """About the descriptors that no kernel so far has named, and their code."""
        findings = []
        for name, symbol in self._unlisted.items():
            if symbol.shndx and symbol.binding != r.STB_LOCAL:
                message = f"the descriptor '{name}' has no metadata, so HIP cannot launch it; add its kernel"
                findings.append(UNLISTED_DESCRIPTOR.at((), message))
                in_code = self._check_code(CompiledKernel(self.program, {}, name)) if self._check_code else []
                findings += [one._replace(message=f"for '{name}', {one.message}") for one in in_code]
        return findings
