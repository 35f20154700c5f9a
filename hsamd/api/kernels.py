"""`kernels`: each kernel's registers, memory and occupancy."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from hsamd.analysis.resources import KernelRow, Launch, RowWithUsage, measure, row_of
from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import Payload
from hsamd.io.filters import Globs, Targets
from hsamd.io.parallel import parallel_map
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.limits import MAX_WORKGROUP_SIZE
from hsamd.schemas.metadata.document import name_of

_T = TypeVar("_T")


def view_rows(
    sources: Sources,
    target: Targets,
    kernel: Globs,
    launch: Launch,
    view: Callable[[list[RowWithUsage]], list[_T]],
) -> Iterator[_T]:
    """What `view` makes of each code object's rows. It may be called in another process."""
    if launch.workgroup_size not in (None, *range(1, MAX_WORKGROUP_SIZE + 1)):
        raise InputError(f"a workgroup has 1 to {MAX_WORKGROUP_SIZE} work-items, not {launch.workgroup_size}")
    if (launch.dynamic_lds or 0) < 0:
        raise InputError(f"dynamic LDS is 0 bytes or more, not {launch.dynamic_lds}")
    scan = start_pass(sources, target, kernel)
    scan.assembles = True

    def viewed(code_object: Payload) -> list[_T]:
        found = measure(code_object, launch)
        source, built_for = code_object.source, str(code_object.target)
        kept = [one for one in found if scan.kernels.keeps(name_of(one.kernel))] if scan.kernels else found
        return view([(row_of(source, built_for, measured), measured.usage) for measured in kept])

    with scan:
        for results in parallel_map(scan, viewed, scan.with_metadata()):
            yield from results


def kernels(
    sources: Sources,
    *,
    target: Targets = None,
    kernel: Globs = None,
    workgroup_size: int | None = None,
    dynamic_lds: int | None = None,
) -> Iterator[KernelRow]:
    """A row for each kernel. `workgroup_size` and `dynamic_lds` ask what its occupancy would be with those."""
    launch = Launch(workgroup_size, dynamic_lds)
    return view_rows(sources, target, kernel, launch, lambda found: [row for row, _ in found])


def next_wave(
    sources: Sources,
    *,
    target: Targets = None,
    kernel: Globs = None,
    workgroup_size: int | None = None,
    dynamic_lds: int | None = None,
) -> Iterator[tuple[KernelRow, str | None]]:
    """Each row of `kernels`, with the least saving that buys another wave, such as "7 fewer VGPRs", if one does."""
    rows = view_rows(sources, target, kernel, Launch(workgroup_size, dynamic_lds), list)
    return ((row, usage.next_wave() if usage else None) for row, usage in rows)
