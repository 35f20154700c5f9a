"""`diff`: what changed between two builds."""

from functools import partial

from hsamd.analysis.diff import Build, Diff, compare_builds, gather_build, summarise
from hsamd.analysis.names import name_filter
from hsamd.api.scan import Sources, start_pass
from hsamd.io.parallel import parallel_map
from hsamd.io.scan import name_of_source
from hsamd.schemas.errors import no_kernel_matches


def diff(old: Sources, new: Sources, *, target: str | None = None, kernel: str | None = None) -> Diff:
    """Kernels are matched by target and name. A build with damage raises, or reports it if it is a `Scan`."""
    before, after = _read(old, target, kernel), _read(new, target, kernel)
    if kernel is not None and not (before or after):
        raise no_kernel_matches(kernel)
    return compare_builds(before, after)


def _read(sources: Sources, target: str | None, kernel: str | None) -> Build:
    with start_pass(sources, target) as scan:
        scan.sources = list(scan.sources)
        summaries = parallel_map(scan, partial(summarise, matches=name_filter(kernel)), scan.with_metadata())
        return gather_build(name_of_source(next(iter(scan.sources), b"")), summaries)
