"""What refers to what, as relocations show it. Variables are included, since a table of pointers leads to functions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.writer import OutputSection, OutputSymbol
from hsamd.codeobj.linker.inputs import InputObject, Placement
from hsamd.codeobj.linker.symbols import SymbolTable

_MAX_BIAS = 24
"""A call's addend also holds the distance from `s_getpc` to the patched word."""


class Node:
    """A function, a variable, or the start of an input section. It reaches up to the next one."""

    __slots__ = ("function", "item", "section", "size", "start")

    def __init__(self, item: InputObject, section: int, start: int) -> None:
        self.item, self.section, self.start = item, section, start
        """Its place in the input."""
        self.function, self.size = b"", 0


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

    def functions(self) -> list[Node]:
        """Those that are no kernels."""
        nodes = (node for in_section in self._nodes.values() for node in in_section.values())
        return [node for node in nodes if node.function and node.function + b".kd" not in self._symbols.by_name]

    def code_size(self, node: Node) -> int:
        """0 for data."""
        if node.section not in node.item.placements:
            return 0
        section, start, size = node.item.placements[node.section]
        if not section.flags & r.SHF_EXECINSTR:
            return 0
        starts, room = self._starts[section], max(size - node.start, 0)
        following = bisect_right(starts, start + node.start)
        unstated = starts[following] - start - node.start if following < len(starts) else room
        return min(node.size or unstated, room)

    def _add_nodes(self, item: InputObject) -> None:
        loaded = {index: placed for index, placed in item.placements.items() if placed.output.flags & r.SHF_ALLOC}
        for index, (section, start, _) in loaded.items():
            self._nodes[section][start] = Node(item, index, 0)
        for index, symbol in item.symbols.items():
            _, info, _, _, value, size = item.raw_symbols[index]
            if info & 0xF in (r.STT_FUNC, r.STT_OBJECT) and (placement := loaded.get(item.section_of(index))):
                node = self._nodes[placement.output].setdefault(
                    placement.start + value, Node(item, item.section_of(index), value)
                )
                if info & 0xF == r.STT_FUNC and not node.function:
                    node.function, node.size = symbol.name, size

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


def reached_from(sources: Iterable[Node], edges: Edges) -> dict[Node, Node]:
    """For each node, the first of `sources` that is it or leads to it. A walk from each would take quadratic time."""
    first: dict[Node, Node] = {}
    for source in sources:
        pending = [source]
        while pending:
            if (node := pending.pop()) not in first:
                first[node] = source
                pending += edges.get(node, ())
    return first
