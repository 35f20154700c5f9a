"""Kernel descriptors as records, and as assembly."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hsamd.codeobj.descriptor.decoding import SIZES, Decoded
from hsamd.codeobj.descriptor.fields import Descriptor
from hsamd.schemas.display import printable

_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.$]*", re.ASCII)


NamedDescriptors = list[tuple[str, Descriptor, Decoded]]
"""Descriptors, with their kernels' names."""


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
        contents = Decoded(self.target, self.settings, self.registers, self.unexpressed)
        return _block(self.source, self.name, self.version, [self.settings[size] for size in SIZES], contents)


def as_records(source: str, version: int | None, found: NamedDescriptors) -> list[KernelDescriptor]:
    records = []
    for name, descriptor, shared in found:
        settings = {**shared.settings, **dict(zip(SIZES, descriptor, strict=False))}
        own = settings, dict(shared.registers), list(shared.unexpressed)
        records.append(KernelDescriptor(source, shared.target, name, version, descriptor.entry_offset, *own))
    return records


def as_blocks(source: str, version: int | None, found: NamedDescriptors) -> str:
    return "\n".join([_block(source, name, version, descriptor, shared) for name, descriptor, shared in found])


def _block(source: str, name: str, version: int | None, sizes: Sequence[int], contents: Decoded) -> str:
    label = name
    if not _PLAIN_NAME.fullmatch(name):
        name = printable(name)
        label = '"' + (re.sub(r'["\\]', "_", name) or "_") + '"'
    remark = ""
    if version in (1, 2):
        remark = f"; Code object V{version}: only what amd_kernel_code_t shares with a descriptor.\n"
    return (
        f"; {printable(source)}: {name}, for {contents.target}\n{remark}{contents.comments}"
        f".amdhsa_kernel {label}\n"
        f"  .amdhsa_group_segment_fixed_size {sizes[0]}\n"
        f"  .amdhsa_private_segment_fixed_size {sizes[1]}\n"
        f"  .amdhsa_kernarg_size {sizes[2]}\n"
        f"{contents.directives}.end_amdhsa_kernel\n"
    )
