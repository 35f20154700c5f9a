"""`descriptors`: kernel descriptors, decoded."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

from hsamd.analysis.names import name_filter
from hsamd.api.entries import CodeObject
from hsamd.codeobj.descriptor.decoding import SIZES, Decoded, decode
from hsamd.codeobj.descriptor.fields import Descriptor, read_descriptor
from hsamd.io.parallel import spread
from hsamd.io.scan import Sources, as_scan
from hsamd.schemas.display import printable
from hsamd.schemas.errors import InputError, located, no_kernel_matches

_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.$]*", re.ASCII)
_Found = list[tuple[str, Descriptor, Decoded]]
"""Descriptors, with their kernels' names."""
_T = TypeVar("_T")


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


def descriptors(
    sources: Sources, *, kernel: str | None = None, target: str | None = None
) -> Iterator[KernelDescriptor]:
    """The descriptor of each kernel. They are found by their symbols, so metadata is not needed."""
    return chain.from_iterable(_view_each(sources, kernel, target, _records))


def assembly_blocks(sources: Sources, kernel: str | None) -> Iterator[str]:
    """`to_assembly` of each descriptor, a code object at a time. Equal descriptors are put into words once."""
    return _view_each(sources, kernel, None, _blocks)


def _view_each(
    sources: Sources, glob: str | None, target: str | None, view: Callable[[str, int | None, _Found], _T]
) -> Iterator[_T]:
    """`view` of the source, version and descriptors of each code object that has any."""
    scan, matches = as_scan(sources, target), name_filter(glob)

    def decode_all(code_object: CodeObject) -> tuple[_T, list[str]]:
        elf, source, found, absent = code_object.elf, code_object.source, [], []
        with located(source):
            suffix = ".kd" if elf.header.abi_version else ""
            for symbol_name, symbol in elf.kernel_symbols.items():
                name = symbol_name.removesuffix(suffix)
                if glob is not None and not matches(name):
                    continue
                if stored := read_descriptor(elf, symbol):
                    found.append((name, stored.descriptor, decode(stored, elf.data, elf.target)))
                else:
                    absent.append(f"{source}: the descriptor of '{name}' is not in the file")
            return view(source, elf.version, found), absent

    is_empty = True
    for viewed, absent in spread(scan, decode_all, scan):
        for message in absent:
            scan.report(InputError(message))
        if viewed:
            is_empty = False
            yield viewed
    scan.raise_unreported()
    if is_empty and not scan.errors:
        raise InputError("found no kernel descriptor") if glob is None else no_kernel_matches(glob)


def _records(source: str, version: int | None, found: _Found) -> list[KernelDescriptor]:
    records = []
    for name, descriptor, shared in found:
        settings = {**shared.settings, **dict(zip(SIZES, descriptor, strict=False))}
        own = settings, dict(shared.registers), list(shared.unexpressed)
        records.append(KernelDescriptor(source, shared.target, name, version, descriptor.entry_offset, *own))
    return records


def _blocks(source: str, version: int | None, found: _Found) -> str:
    return "\n".join([_block(source, name, version, descriptor, shared) for name, descriptor, shared in found])


def _block(source: str, name: str, version: int | None, sizes: Sequence[int], contents: Decoded) -> str:
    label = name
    if not _PLAIN_NAME.fullmatch(name):
        name = printable(name)
        label = '"' + (re.sub(r'["\\]', "_", name) or "_") + '"'
    remark = f"; Code object V{version}: only what amd_kernel_code_t shares with a descriptor.\n" * (version in (1, 2))
    return (
        f"; {printable(source)}: {name}, for {contents.target}\n{remark}{contents.comments}"
        f".amdhsa_kernel {label}\n"
        f"  .amdhsa_group_segment_fixed_size {sizes[0]}\n"
        f"  .amdhsa_private_segment_fixed_size {sizes[1]}\n"
        f"  .amdhsa_kernarg_size {sizes[2]}\n"
        f"{contents.directives}.end_amdhsa_kernel\n"
    )
