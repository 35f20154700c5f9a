"""`explain`: why a kernel uses what it uses, and where."""

from collections.abc import Callable, Iterator

from hsamd.analysis.explain.explainer import Explainer
from hsamd.analysis.explain.results import Explanation
from hsamd.analysis.resources import measure, row_of
from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.io.filters import Globs, Targets
from hsamd.schemas.errors import Error
from hsamd.schemas.metadata.document import name_of


def explain(sources: Sources, *, target: Targets = None, kernel: Globs = None) -> Iterator[Explanation]:
    """For each kernel: its occupancy, live registers, scratch traffic, loops and unread arguments."""
    scan = start_pass(sources, target, kernel)
    scan.assembles = True

    def explained(code_object: Payload) -> Iterator[Explanation]:
        return filter(None, explanations(code_object, scan.kernels.keeps, scan.report))

    with scan:
        for results in scan.map(lambda code_object: list(explained(code_object)), scan.with_metadata()):
            yield from results


def explanations(
    code_object: Payload, keeps: Callable[[str], bool], report: Callable[[Error], None]
) -> Iterator[Explanation | None]:
    """One for each kernel that is kept. None for those that cannot be explained, which `report` hears of."""
    kept = [one for one in measure(code_object) if keeps(name_of(one.kernel))]
    if not kept:
        return
    # Not the payload's own ELF, whose symbols would stay in memory for as long as the payload does.
    explainer = Explainer(AmdgpuElf(code_object.data))
    damage: list[Error] = []
    for measured in kept:
        try:
            yield explainer.explain(row_of(code_object.source, str(code_object.target), measured), measured)
        except Error as error:
            damage.append(error)
            yield None
    for error in {str(error): error for error in (*damage, *explainer.damage)}.values():
        report(error.within(code_object.source))
