"""`explain`: why a kernel uses what it uses, and where."""

from collections.abc import Iterator

from hsamd.analysis.explain.explainer import Explainer
from hsamd.analysis.explain.results import Explanation
from hsamd.analysis.resources import rows_of
from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import Payload
from hsamd.io.filters import Globs, Targets
from hsamd.schemas.errors import Error


def explain(sources: Sources, *, target: Targets = None, kernel: Globs = None) -> Iterator[Explanation]:
    """For each kernel: its occupancy, live registers, scratch traffic, loops and unread arguments."""
    scan = start_pass(sources, target, kernel)
    scan.assembles = True

    def explained(code_object: Payload) -> list[Explanation]:
        if not (kept := rows_of(code_object, scan.kernels.keeps)):
            return []
        explainer, found = Explainer(code_object), []
        for row, measured in kept:
            try:
                found.append(explainer.explain(row, measured))
            except Error as error:
                explainer.damage[str(error)] = error.detached()
        for damage in explainer.damage.values():
            scan.report(damage.within(code_object.source))
        return found

    with scan:
        for results in scan.map(explained, scan.with_metadata()):
            yield from results
