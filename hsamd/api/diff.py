"""`diff`: what changed between two builds."""

from functools import partial

from hsamd.analysis.diff import Build, Diff, compare_builds, gather_build, summarise
from hsamd.api.scan import Sources, start_pass
from hsamd.io.filters import Globs, KernelFilter, TargetFilter, Targets
from hsamd.io.inputs import at_least_one
from hsamd.io.parallel import parallel_map
from hsamd.io.scan import ScanPass, name_of_source
from hsamd.schemas.errors import InputError


def diff(old: Sources, new: Sources, *, target: Targets = None, kernel: Globs = None) -> Diff:
    """Kernels are matched by target and name. A build with damage raises, or reports it if it is a `Scan`."""
    # An iterator of filters would be used up by the first pass.
    target, kernel = TargetFilter(target).targets, list(map(str, KernelFilter(kernel).globs))
    scans = [start_pass(sources, target, kernel) for sources in (old, new)]
    before, after = map(_read, scans)
    for message in [] if any(scan.errors for scan in scans) else scans[0].unmatched():
        if message in scans[1].unmatched():
            raise InputError(message)
    return compare_builds(before, after)


def _read(scan: ScanPass) -> Build:
    scan.sources, scan.is_gate, scan.may_match_nothing = list(at_least_one(scan.sources)), True, True
    scan.assembles = True
    with scan:
        summaries = parallel_map(scan, partial(summarise, matches=scan.kernels.keeps), scan.with_metadata())
        return gather_build(name_of_source(next(iter(scan.sources))), summaries)
