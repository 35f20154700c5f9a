"""`diff`: what changed between two builds."""

from functools import partial
from typing import TYPE_CHECKING

from hsamd.analysis.diff import Diff, compare_builds
from hsamd.analysis.pairing import Pair
from hsamd.analysis.profiles import Build, Profile, code_of
from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import Payload
from hsamd.io.builds import assume_target, read_build
from hsamd.io.filters import Globs, KernelFilter, TargetFilter, Targets
from hsamd.io.scan import METADATA_FILES, ScanPass
from hsamd.schemas.errors import InputError, remark

if TYPE_CHECKING:
    from hsamd.analysis.code_diff import Line


def diff(old: Sources, new: Sources, *, target: Targets = None, kernel: Globs = None, code: bool = False) -> Diff:
    """Either side may also be a snapshot, or dumped metadata. `code` adds the instructions that differ.

    A build with damage raises, or reports it if it is a `Scan`.
    """
    # An iterator of filters would be used up by the first pass.
    target, kernel = TargetFilter(target).targets, list(map(str, KernelFilter(kernel).globs))
    scans = [start_pass(sources, target, kernel) for sources in (old, new)]
    for scan in scans:
        scan.may_match_nothing = True
    before, after = map(read_build, scans)
    if any(scan.errors for scan in scans):
        return compare_builds(before, after)
    for message in scans[0].unmatched():
        if message in scans[1].unmatched():
            raise InputError(message)
    before, after = _with_targets(before, after), _with_targets(after, before)
    for build, other in ((before, after), (after, before)):
        _refuse_metadata_for_triton(build, other)
    if code and not all(kernel.code for build in (before, after) for kernels in build.values() for kernel in kernels):
        remark("the code of some kernels was not compared: metadata has none")
    return compare_builds(before, after, partial(_code_changes, scans[0], scans[1]) if code else None)


def _with_targets(build: Build, other: Build) -> Build:
    if "" not in build or not (stated := sorted(filter(None, {*build, *other}))):
        return build
    if len(stated) > 1:
        raise InputError(f"some metadata states no target; say with --target which of {', '.join(stated)} it is for")
    return assume_target(build, stated[0])


def _refuse_metadata_for_triton(build: Build, other: Build) -> None:
    """Comparing them would invent a regression, or hide one."""
    names = {kernel.name for kernels in other.values() for kernel in kernels if kernel.configuration}
    for kernel in (kernel for kernels in build.values() for kernel in kernels if names and kernel.descriptor is None):
        if kernel.name in names:
            raise InputError(
                f"{kernel.source}: metadata lacks the LDS of Triton's '{kernel.name}'; use 'hsamd snapshot'"
            )


def _code_changes(old: ScanPass, new: ScanPass, pairs: list[Pair]) -> list[str | None]:
    from hsamd.analysis.code_diff import differences

    before, after = _listings(old, [was for was, _ in pairs]), _listings(new, [now for _, now in pairs])
    sides = [(before.get((was.source, was.name)), after.get((now.source, now.name))) for was, now in pairs]
    texts = [differences(was, now) if was and now else None for was, now in sides]
    if None in texts:
        remark("some instructions cannot be shown: a snapshot has none, and hsamd does not know those of every GPU")
    return texts


def _listings(scan: ScanPass, kernels: list[Profile]) -> "dict[tuple[str, str], list[Line]]":
    """A second pass, since keeping all code from the first could take gigabytes."""
    from hsamd.analysis.code_diff import lines_of

    wanted, sources = {(kernel.source, kernel.name) for kernel in kernels}, {kernel.source for kernel in kernels}

    def listed(payload: Payload) -> "dict[tuple[str, str], list[Line]]":
        found = code_of(payload) if payload.is_code_object and payload.source in sources else ()
        return {
            (payload.source, name): lines_of(placeless, function)
            for name, placeless, function in found
            if (payload.source, name) in wanted
        }

    with scan:
        return {
            key: lines
            for one in scan.map(listed, scan.with_metadata(also=METADATA_FILES))
            for key, lines in one.items()
        }
