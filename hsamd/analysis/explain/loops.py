"""A function's loops, and what their instructions are."""

from collections import Counter, defaultdict

from hsamd.analysis.explain.accesses import SPACES, Space, loads_of
from hsamd.analysis.explain.graph import Cycle, Graph
from hsamd.analysis.explain.places import Places
from hsamd.analysis.explain.results import LoadWidth, Loop
from hsamd.codeobj.isa.forms import Kind

_CLASSES = {**dict.fromkeys(SPACES, "memory"), Kind.LDS: "lds"}
_CLASSES |= {Kind.MATRIX: "matrix", Kind.VALU: "vector", Kind.SALU: "scalar"}
_ORDER = list(SPACES.values())


def loops_of(
    graph: Graph, spaces: dict[int, Space], places: Places, first_number: int
) -> tuple[list[Loop], dict[int, int]]:
    """The loops, and the number of the innermost one around each instruction."""
    inside: dict[Cycle | None, list[Cycle]] = defaultdict(list)
    around: dict[int, Cycle] = {}
    for cycle in sorted(graph.cycles(), key=lambda cycle: -len(cycle.members)):
        inside[around.get(cycle.header)].append(cycle)
        around |= dict.fromkeys(cycle.members, cycle)
    loops: list[Loop] = []
    numbers: dict[Cycle, int] = {}
    waiting: list[tuple[Cycle, Loop | None]] = [(cycle, None) for cycle in sorted(inside[None], reverse=True)]
    while waiting:
        cycle, parent = waiting.pop()
        numbers[cycle] = first_number + len(loops)
        loops.append(_loop(graph, spaces, places, cycle, numbers[cycle], parent))
        waiting += [(inner, loops[-1]) for inner in sorted(inside[cycle], reverse=True)]
    return loops, {index: numbers[cycle] for index, cycle in around.items()}


def _loop(
    graph: Graph, spaces: dict[int, Space], places: Places, cycle: Cycle, number: int, parent: Loop | None
) -> Loop:
    operations, last = graph.operations, max(cycle.members)
    mix = Counter(_CLASSES.get(operations[index].form.kind, "other") for index in cycle.members)
    accesses = cycle.members & spaces.keys()
    widths = Counter((spaces[index], width) for index in accesses for width in loads_of(operations[index]))
    loads = sorted(widths, key=lambda load: (_ORDER.index(load[0]), -load[1]))
    return Loop(
        number=number,
        parent=parent.number if parent else None,
        depth=parent.depth + 1 if parent else 1,
        place=places.at(graph.address(_closing_branch(graph, cycle)))._replace(address=graph.address(cycle.header)),
        start=graph.address(min(cycle.members)),
        end=graph.address(last) + len(operations[last].encoding),
        instructions=len(cycle.members),
        loads=tuple(LoadWidth(*load, widths[load]) for load in loads),
        **{name: mix[name] for name in ("matrix", "vector", "scalar", "lds", "memory", "other")},
    )


def _closing_branch(graph: Graph, cycle: Cycle) -> int:
    """The branch that decides whether to go round again has the line of the loop's own statement."""
    leaving = [index for index in cycle.members if not cycle.members.issuperset(graph.following[index])]
    return max((index for index in leaving if index <= cycle.latch), default=cycle.latch)
