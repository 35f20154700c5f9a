"""What refers to what, as relocations show it. Variables are included, since a table of pointers leads to functions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.writer import OutputSection, OutputSymbol
from hsamd.codeobj.linker.inputs import InputObject, Placement
from hsamd.codeobj.linker.symbols import SymbolTable

_MAX_BIAS = 24
"""A call's addend also holds the distance from `s_getpc` to the patched word."""


class Node:
    """A function, a variable, or the start of an input section. It reaches up to the next one."""

    __slots__ = ("function", "item")

    def __init__(self, item: InputObject, function: bytes = b"") -> None:
        self.item, self.function = item, function


Edges = dict[Node, set[Node]]


class CallGraph:
    def __init__(self, inputs: Sequence[InputObject], symbols: SymbolTable) -> None:
        self.callees: Edges = defaultdict(set)
        self.callers: Edges = defaultdict(set)
        self._symbols = symbols
        self._nodes: dict[OutputSection, dict[int, Node]] = defaultdict(dict)
        for item in inputs:
            self._add_nodes(item)
        self._starts = {section: sorted(nodes) for section, nodes in self._nodes.items()}
        for item in inputs:
            for index, records in item.relocations:
                placement = item.placements.get(index)
                if placement and placement.output in self._starts:
                    self._add_edges(item, placement, records)

    def node_of(self, symbol: OutputSymbol) -> Node | None:
        return self._nodes[symbol.section].get(symbol.offset)

    def _add_nodes(self, item: InputObject) -> None:
        loaded = {index: placed for index, placed in item.placements.items() if placed.output.flags & r.SHF_ALLOC}
        for section, start, _ in loaded.values():
            self._nodes[section][start] = Node(item)
        for index, symbol in item.symbols.items():
            _, info, _, _, value, _ = item.raw_symbols[index]
            if info & 0xF in (r.STT_FUNC, r.STT_OBJECT) and (placement := loaded.get(item.section_of(index))):
                node = self._nodes[placement.output].setdefault(placement.start + value, Node(item))
                if info & 0xF == r.STT_FUNC and not node.function:
                    node.function = symbol.name

    def _add_edges(self, item: InputObject, placement: Placement, records: memoryview) -> None:
        section, start, _ = placement
        starts, nodes = self._starts[section], self._nodes[section]
        bias = _MAX_BIAS if section.flags & r.SHF_EXECINSTR else 0
        references = {
            (starts[bisect_right(starts, start + offset) - 1], target, addend if target.info == r.STT_SECTION else 0)
            for offset, _, index, addend in r.RELA.iter_unpack(records)
            if (target := item.symbols.get(index)) and target.section in self._starts
        }
        for source, target, addend in references:
            for node in self._meant_by(target, addend, bias):
                # One kernel may launch another, but cannot call it.
                if not node.function or node.function + b".kd" not in self._symbols.by_name:
                    self.callees[nodes[source]].add(node)
                    self.callers[node].add(nodes[source])

    def _meant_by(self, target: OutputSymbol, addend: int, bias: int) -> Iterable[Node]:
        starts, nodes = self._starts[target.section], self._nodes[target.section]
        if target.section.type in (r.SHT_INIT_ARRAY, r.SHT_FINI_ARRAY):  # One kernel calls them all.
            return nodes.values()
        last = target.offset + addend
        first = last - bias if target.info == r.STT_SECTION else last
        # What starts in the range, or else what it lies in.
        end = max(bisect_right(starts, last), 1)
        return [nodes[start] for start in starts[min(bisect_right(starts, first - 1), end - 1) : end]]


def first_from_same_object(sources: Iterable[Node], edges: Edges) -> dict[Node, Node]:
    """For each node, the first of `sources` that leads to it without leaving its object."""
    found = _propagate(sources, edges, lambda source, node, earlier: not earlier and node.item is source.item)
    return {node: first[0] for node, first in found.items() if first}


def first_from_another_object(sources: Iterable[Node], edges: Edges) -> dict[Node, Node]:
    """For each node, the first of `sources` in another object that leads to it."""
    # Of two sources in different objects one will do for any node, so no more need pass through a node.
    found = _propagate(
        sources, edges, lambda source, _, earlier: not earlier or (len(earlier) == 1 and earlier[0].item != source.item)
    )
    return {node: source for node, two in found.items() for source in reversed(two) if source.item is not node.item}


def _propagate(
    sources: Iterable[Node], edges: Edges, may_enter: Callable[[Node, Node, list[Node]], bool]
) -> dict[Node, list[Node]]:
    """The sources that entered each node. A walk from each kernel in turn would take quadratic time."""
    entered: dict[Node, list[Node]] = defaultdict(list)
    for source in sources:
        pending = [source]
        while pending:
            for node in edges.get(pending.pop(), ()):
                if may_enter(source, node, entered[node]):
                    entered[node].append(source)
                    pending.append(node)
    return entered
