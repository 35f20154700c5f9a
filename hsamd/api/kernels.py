"""`kernels`: each kernel's registers, memory and occupancy."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from hsamd.analysis.budget import Breach, Requirement, breaches
from hsamd.analysis.resources import KernelRow, Launch, RowWithUsage, rows_of
from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import Payload
from hsamd.io.filters import Globs, Targets, words_in
from hsamd.io.parallel import parallel_map
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.limits import MAX_WORKGROUP_SIZE

_T = TypeVar("_T")


def view_rows(
    sources: Sources,
    target: Targets,
    kernel: Globs,
    launch: Launch,
    view: Callable[[list[RowWithUsage]], _T],
    *,
    is_gate: bool = False,
) -> Iterator[_T]:
    """What `view` makes of each code object's rows. It may be called in another process."""
    if launch.workgroup_size not in (None, *range(1, MAX_WORKGROUP_SIZE + 1)):
        raise InputError(f"a workgroup has 1 to {MAX_WORKGROUP_SIZE} work-items, not {launch.workgroup_size}")
    if (launch.dynamic_lds or 0) < 0:
        raise InputError(f"dynamic LDS is 0 bytes or more, not {launch.dynamic_lds}")
    scan = start_pass(sources, target, kernel)
    scan.assembles, scan.is_gate = True, is_gate

    def viewed(code_object: Payload) -> _T:
        kept = rows_of(code_object, scan.kernels.keeps if scan.kernels else None, launch)
        return view([(row, measured.usage) for row, measured in kept])

    with scan:
        yield from parallel_map(scan, viewed, scan.with_metadata())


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
    each = view_rows(sources, target, kernel, launch, lambda found: [row for row, _ in found])
    return (row for rows in each for row in rows)


def next_wave(
    sources: Sources,
    *,
    target: Targets = None,
    kernel: Globs = None,
    workgroup_size: int | None = None,
    dynamic_lds: int | None = None,
) -> Iterator[tuple[KernelRow, str | None]]:
    """Each row of `kernels`, with the least saving that buys another wave, such as "7 fewer VGPRs", if one does."""
    each = view_rows(sources, target, kernel, Launch(workgroup_size, dynamic_lds), list)
    return ((row, usage.next_wave() if usage else None) for rows in each for row, usage in rows)


def over_budget(
    sources: Sources,
    require: str | Iterable[str],
    *,
    target: Targets = None,
    kernel: Globs = None,
    workgroup_size: int | None = None,
    dynamic_lds: int | None = None,
) -> list[Breach]:
    """Each kernel's breaches of requirements such as `occupancy>=2`. A figure that is not known meets none."""
    return judge_rows(sources, require, target, kernel, Launch(workgroup_size, dynamic_lds))[1]


def judge_rows(
    sources: Sources, require: str | Iterable[str], target: Targets, kernel: Globs, launch: Launch
) -> tuple[list[RowWithUsage], list[Breach]]:
    requirements = list(map(Requirement.parse, words_in(require)))
    if not requirements:
        raise InputError("name at least one requirement, such as 'occupancy>=2'")
    found = [row for rows in view_rows(sources, target, kernel, launch, list, is_gate=True) for row in rows]
    if not found:
        raise InputError("there is no kernel to hold to the requirements")
    return found, list(breaches((row for row, _ in found), requirements, launch.dynamic_lds))
