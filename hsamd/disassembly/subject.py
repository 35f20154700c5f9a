"""A code object while it is being shown, with all that is known about its code."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.isa.code import Code
from hsamd.codeobj.isa.pointers import kernarg_loads
from hsamd.codeobj.kernel import Function, Program
from hsamd.disassembly.arguments import ArgumentNames
from hsamd.disassembly.layout import Layout
from hsamd.schemas.errors import Error
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import kernels_of, once

if TYPE_CHECKING:
    from hsamd.codeobj.source_lines import Frames, SourceLines


class Subject:
    def __init__(self, payload: Payload) -> None:
        self.payload = payload
        # Not the payload's own ELF, whose symbols would stay in memory for as long as the payload does.
        self.program = Program(AmdgpuElf(payload.data))
        self.layout = Layout(self.program)
        self.damage: dict[str, Error] = {}
        """To the metadata or the line tables, by its message. The code is shown all the same."""

    @cached_property
    def arguments(self) -> dict[str, object]:
        """By the kernel's symbol."""
        try:
            kernels = kernels_of(as_v3(self.program.elf.read_document() or {}))
        except Error as error:
            self.damage[str(error)] = error.detached()
            return {}
        return {str(kernel.get(self.program.symbol_key)): kernel.get(".args") for kernel in kernels}

    def argument_loads(self, function: Function, code: Code, far_jumps: Mapping[int, int]) -> dict[int, str]:
        """What each load from the kernarg segment reads, by its offset."""
        kernel = self.layout.kernel_of.get(function[:3])
        if not (kernel and kernel.descriptor) or (pointer := kernel.descriptor.kernarg_sgpr) is None:
            return {}
        names = once(ArgumentNames, self.arguments.get(kernel.symbol_name or ""))
        return {offset: names[load] for offset, load in kernarg_loads(code, pointer, far_jumps).items()}

    @property
    def has_lines(self) -> bool:
        from hsamd.codeobj.source_lines import has_lines

        return has_lines(self.program.elf)

    def lines(self, function: Function, code: Code) -> "dict[int, Frames]":
        """By the offset of each instruction at which they change."""
        found = {}
        try:
            for address, frames in self._lines.spans(
                function.section, function.address, function.address + function.size
            ):
                offset = (address - function.address + 3) & ~3
                while offset < len(code.data) and not code.starts_instruction(offset):
                    offset += 4
                if offset < len(code.data):
                    found[offset] = frames
        except Error as error:
            self.damage[str(error)] = error.detached()
        return found

    def frames_at(self, section: int, address: int) -> "Frames":
        try:
            return self._lines.at(section, address)
        except Error as error:
            self.damage[str(error)] = error.detached()
            return ()

    @cached_property
    def _lines(self) -> "SourceLines":
        from hsamd.codeobj.source_lines import SourceLines

        return SourceLines(self.program.elf)
