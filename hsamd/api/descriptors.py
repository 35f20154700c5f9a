"""`descriptors`: kernel descriptors, decoded."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hsamd.api import files
from hsamd.api.entries import CodeObject
from hsamd.api.names import name_filter
from hsamd.api.scanning import Sources, as_scan
from hsamd.api.text import printable
from hsamd.codeobj import descriptor_decoding as decoding
from hsamd.codeobj.descriptor import DESCRIPTOR, read_descriptor
from hsamd.codeobj.descriptor_settings import PREFIX
from hsamd.codeobj.records import Symbol
from hsamd.schemas.errors import InputError
from hsamd.schemas.target import Target


class KernelDescriptor(NamedTuple):
    source: str
    target: str
    name: str
    version: int | None
    """The code object version. Before 3, the settings are those that `amd_kernel_code_t` shares with a descriptor."""
    entry_offset: int
    """Bytes from the descriptor to the code. 0 until the object is linked."""
    settings: dict[str, int]
    """The value of each `.amdhsa_*` directive that the GPU has, by its name without that prefix."""
    registers: dict[str, str]
    """What each register holds when a wave starts."""
    unexpressed: list[str]
    """The bits that `to_assembly` cannot reproduce."""

    def to_assembly(self) -> str:
        """An `.amdhsa_kernel` block, after comments that say where it is from and what the registers hold."""
        target = Target.parse(self.target)
        comments = [f"{self.source}: {self.name}, for {self.target}"]
        if self.version in (1, 2):
            comments.append(f"Code object V{self.version}: only what amd_kernel_code_t shares with a descriptor.")
        comments += ["At entry:", *(f"  {register:<13}{content}" for register, content in self.registers.items())]
        comments += [f"Not expressed: {difference}" for difference in self.unexpressed]
        lines = [f"; {printable(comment)}" for comment in comments]
        lines.append(f"{PREFIX}kernel {_assembler_name(self.name)}")
        for name, value in decoding.acceptable(self.settings, target).items():
            stored = self.settings[name]
            lines.append(f"  {PREFIX}{name} {value}" + ("" if value == stored else f" ; stored: {stored}"))
        return "\n".join([*lines, ".end_amdhsa_kernel\n"])


def _assembler_name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w.$]*", name, re.ASCII):
        return name
    return '"' + (re.sub(r'["\\]', "_", printable(name)) or "_") + '"'


def descriptors(
    sources: Sources, *, kernel: str | None = None, target: str | None = None
) -> Iterator[KernelDescriptor]:
    """The descriptor of each kernel. They are found by their symbols, so metadata is not needed."""
    scan = as_scan(sources, target)
    matches = name_filter(kernel)

    def decode_all(code_object: CodeObject) -> list[KernelDescriptor]:
        decoded = []
        with files.located(code_object.source):
            elf = code_object.elf
            for symbol_name, symbol in elf.kernel_symbols.items():
                name = symbol_name.removesuffix(".kd") if elf.header.abi_version else symbol_name
                if not matches(name):
                    continue
                if descriptor := _decode(code_object, name, symbol):
                    decoded.append(descriptor)
                else:
                    scan.report(InputError(f"{code_object.source}: the descriptor of '{name}' is not in the file"))
        return decoded

    is_empty = True
    for decoded in scan.each(decode_all, scan):
        is_empty = is_empty and not decoded
        yield from decoded
    scan.raise_unreported()
    if is_empty and not scan.errors:
        raise InputError("found no kernel descriptor" if kernel is None else f"no kernel matches '{kernel}'")


def _decode(code_object: CodeObject, name: str, symbol: Symbol) -> KernelDescriptor | None:
    elf = code_object.elf
    stored = read_descriptor(elf, symbol)
    if stored is None:
        return None
    descriptor, target = stored.descriptor, elf.target
    values = decoding.decode(descriptor, target)
    unexpressed = decoding.unexpressed(descriptor, values, target)
    if stored.v2_figures is None:
        raw = bytes(elf.data[stored.file_offset : stored.file_offset + DESCRIPTOR.size])
        unexpressed += decoding.reserved_bytes(descriptor, raw)
    registers = decoding.entry_registers(values, target.gpu)
    return KernelDescriptor(
        code_object.source,
        str(target),
        name,
        elf.version,
        descriptor.entry_offset,
        dict(values),
        registers,
        unexpressed,
    )
