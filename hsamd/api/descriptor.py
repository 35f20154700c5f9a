"""`descriptor`: kernel descriptors, decoded."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeVar

from hsamd.analysis.descriptors import KernelDescriptor, NamedDescriptors, as_blocks, as_records
from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.descriptor.decoding import decode
from hsamd.codeobj.kernel import Program
from hsamd.io.filters import Globs, Targets
from hsamd.io.parallel import parallel_map
from hsamd.schemas.errors import InputError

_T = TypeVar("_T")


def descriptors(sources: Sources, *, kernel: Globs = None, target: Targets = None) -> Iterator[KernelDescriptor]:
    """The descriptor of each kernel. They are found by their symbols, so metadata is not needed."""
    return chain.from_iterable(_view_each(sources, kernel, target, as_records))


def assembly_blocks(sources: Sources, kernel: Globs) -> Iterator[str]:
    """`to_assembly` of each descriptor, a code object at a time. Equal descriptors are put into words once."""
    return _view_each(sources, kernel, None, as_blocks)


def _view_each(
    sources: Sources, glob: Globs, target: Targets, view: Callable[[str, int | None, NamedDescriptors], _T]
) -> Iterator[_T]:
    """`view` of the source, version and descriptors of each code object that has any."""
    scan = start_pass(sources, target, glob)
    scan.assembles = True

    def decode_all(code: Payload) -> tuple[_T, list[str]]:
        found, absent = [], []
        for kernel in Program(code.elf).kernels_by_symbol() if code.is_code_object else ():
            if scan.kernels and not scan.kernels.keeps(kernel.name):
                continue
            if stored := kernel.stored:
                found.append((kernel.name, stored.descriptor, decode(stored, code.data, code.elf.target)))
            else:
                absent.append(f"{code.source}: the descriptor of '{kernel.name}' is not in the file")
        return view(code.source, code.version, found), absent

    is_empty = True
    with scan:
        for viewed, absent in parallel_map(scan, decode_all, scan.items()):
            for message in absent:
                scan.report(InputError(message))
            if viewed:
                is_empty = False
                yield viewed
    if is_empty and not scan.errors:
        raise InputError("found no kernel descriptor")
