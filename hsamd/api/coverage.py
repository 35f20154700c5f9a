"""`coverage`: which GPUs each library serves, and which ROCm it needs."""

from hsamd.api.scan import Sources, start_pass
from hsamd.checks.fit.coverage import Coverage, tabulate
from hsamd.io.inputs import at_least_one


def coverage(sources: Sources) -> Coverage:
    """The kernels that each library has for each GPU, where the runtime would choose its code and can launch it."""
    with start_pass(sources) as scan:
        scan.sources, scan.may_match_nothing = at_least_one(scan.sources), True
        return tabulate(scan)
