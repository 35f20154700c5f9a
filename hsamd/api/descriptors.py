"""`descriptors`: kernel descriptors, decoded."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from hsamd.api.entries import CodeObject
from hsamd.api.names import name_filter
from hsamd.api.scanning import Sources, as_scan
from hsamd.api.text import printable
from hsamd.codeobj import descriptor_decoding as decoding
from hsamd.codeobj.descriptor import DESCRIPTOR, Descriptor, read_descriptor
from hsamd.codeobj.descriptor_settings import PREFIX
from hsamd.codeobj.records import Symbol
from hsamd.schemas.errors import InputError, located, no_kernel_matches
from hsamd.schemas.target import Target

_DISTINCT_DESCRIPTORS = 4096
_short_id = lru_cache(maxsize=256)(Target.__str__)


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
        heading = f"; {printable(f'{self.source}: {self.name}, for {self.target}')}\n"
        if self.version in (1, 2):
            heading += f"; Code object V{self.version}: only what amd_kernel_code_t shares with a descriptor.\n"
        comments = _comments(tuple(self.registers.items()), tuple(self.unexpressed))
        directives = _directives(self.target, tuple(self.settings), tuple(self.settings.values()))
        return f"{heading}{comments}{PREFIX}kernel {_assembler_name(self.name)}\n{directives}.end_amdhsa_kernel\n"


# A library's kernels have far fewer distinct descriptors than names.


@lru_cache(maxsize=256)
def _comments(registers: tuple[tuple[str, str], ...], unexpressed: tuple[str, ...]) -> str:
    lines = ["At entry:", *(f"  {register:<13}{content}" for register, content in registers)]
    return "".join(f"; {line}\n" for line in [*lines, *(f"Not expressed: {difference}" for difference in unexpressed)])


@lru_cache(maxsize=_DISTINCT_DESCRIPTORS)
def _directives(target: str, names: tuple[str, ...], values: tuple[int, ...]) -> str:
    stored = dict(zip(names, values, strict=True))
    return "".join(
        f"  {PREFIX}{name} {value}\n"
        if value == stored[name]
        else f"  {PREFIX}{name} {value} ; stored: {stored[name]}\n"
        for name, value in decoding.acceptable(stored, Target.parse(target)).items()
    )


@lru_cache(maxsize=_DISTINCT_DESCRIPTORS)
def _decoded(
    raw: bytes | None, descriptor: Descriptor, target: Target
) -> tuple[dict[str, int], dict[str, str], list[str]]:
    values = decoding.decode(descriptor, target)
    reserved = decoding.reserved_bytes(descriptor, raw) if raw else []
    unexpressed = decoding.unexpressed(descriptor, values, target) + reserved
    return dict(values), decoding.entry_registers(values, target.gpu), unexpressed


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
        with located(code_object.source):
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
        raise InputError("found no kernel descriptor") if kernel is None else no_kernel_matches(kernel)


def _decode(code_object: CodeObject, name: str, symbol: Symbol) -> KernelDescriptor | None:
    elf = code_object.elf
    stored = read_descriptor(elf, symbol)
    if stored is None:
        return None
    raw = None
    if stored.v2_figures is None:  # Without the entry offset, in which alone many descriptors differ.
        whole = bytes(elf.data[stored.file_offset : stored.file_offset + DESCRIPTOR.size])
        raw = whole[:16] + bytes(8) + whole[24:]
    settings, registers, unexpressed = _decoded(
        raw, Descriptor(*stored.descriptor[:3], 0, *stored.descriptor[4:]), elf.target
    )
    identity = code_object.source, _short_id(elf.target), name, elf.version, stored.descriptor.entry_offset
    return KernelDescriptor(*identity, settings.copy(), registers.copy(), unexpressed.copy())
