"""A function's control flow, instruction by instruction, and the two things worked out on it: data flow and loops."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from hsamd.codeobj.bodies import Body
from hsamd.codeobj.descriptor.fields import ENTRY_ALIGNMENT
from hsamd.codeobj.isa.flow import successors
from hsamd.codeobj.isa.forms import Flow

Edges = Sequence[Sequence[int]]


class Cycle(NamedTuple):
    header: int
    latch: int
    """The last instruction that leads back to the header."""
    members: frozenset[int]
    """With those of the loops inside it."""


class Graph:
    """Instructions are known by their indexes. Those that control cannot reach have no edges."""

    def __init__(self, body: Body) -> None:
        code = body.code
        self.body = body
        self.offsets = [0, *accumulate(map(len, code.encodings))][:-1]
        self.operations = list(map(code.at, self.offsets))
        self._indexes = {offset: index for index, offset in enumerate(self.offsets)}
        starts = (0, ENTRY_ALIGNMENT) if body.preloads else (0,)
        self.entries = [self._indexes[at] for at in starts if at in self._indexes]
        self.exits: set[int] = set()
        """Instructions after which control may go on in code that is not this function's. Calls are among them."""
        # Hand-written code keeps its subroutines in the kernel.
        self._subroutine_calls = {
            index: self._indexes[code.branches[offset]]
            for offset, index in self._indexes.items()
            if code.branches.get(offset) in self._indexes and self.operations[index].form.flow is Flow.CALL
        }
        self.following: list[Sequence[int]] = [()] * len(self.offsets)
        self.block_starts = set(self.entries)
        self._first_seen: dict[int, int] = {}
        self._last_below: dict[int, int] = {}
        self._latches: dict[int, list[int]] = defaultdict(list)
        for entry in self.entries:
            self._search(entry)
        self.reached = sorted(self._first_seen)

    def address(self, index: int) -> int:
        return self.body.function.address + self.offsets[index]

    def is_call(self, index: int) -> bool:
        """Of another function."""
        return self.operations[index].form.flow is Flow.CALL and index not in self._subroutine_calls

    @property
    def has_subroutines(self) -> bool:
        return bool(self._subroutine_calls)

    def _search(self, entry: int) -> None:
        """Depth first. An edge to an instruction on the path closes a loop."""
        path, waiting = [entry], [iter(self._enter(entry))] if entry not in self._first_seen else []
        while waiting:
            index = next(waiting[-1], None)
            if index is None:
                waiting.pop()
                self._last_below[path.pop()] = len(self._first_seen) - 1
            elif index not in self._first_seen:
                path.append(index)
                waiting.append(iter(self._enter(index)))
            elif index not in self._last_below:
                self._latches[index].append(path[-1])

    def _enter(self, index: int) -> Sequence[int]:
        self._first_seen[index] = len(self._first_seen)
        is_plain = self.operations[index].form.flow is Flow.NEXT and index + 1 < len(self.offsets)
        self.following[index] = (index + 1,) if is_plain else self._targets(index)
        self.block_starts.update(() if is_plain else self.following[index])
        return self.following[index]

    def _targets(self, index: int) -> list[int]:
        operation, body = self.operations[index], self.body
        flow = operation.form.flow
        found = [
            self._indexes[at] for at in successors(body.code, self.offsets[index], operation, body.calls.far_jumps)
        ]
        if index in self._subroutine_calls:
            return [*found, self._subroutine_calls[index]]
        expected = {Flow.END: 0, Flow.TRAP: 0, Flow.BRANCH: 2}.get(flow, 1)
        if flow is Flow.CALL or len(found) < expected:
            self.exits.add(index)
        return found

    def with_returns(self) -> list[Sequence[int]]:
        """The edges, and those by which subroutines come back, which would look like loops."""
        places = [index + 1 for index in self._subroutine_calls if index + 1 in self._first_seen]
        edges = self.following.copy()
        for index in self.exits:
            if self.operations[index].form.flow is Flow.INDIRECT:
                edges[index] = places
        return edges

    def cycles(self) -> list[Cycle]:
        """The loops. One with several ways in has the first that the search took for its header."""
        preceding, cycles = reversed_edges(self.following), []
        for header, latches in self._latches.items():
            below = range(self._first_seen[header], self._last_below[header] + 1)
            members, waiting = {header}, latches.copy()
            while waiting:
                index = waiting.pop()
                if index not in members and self._first_seen[index] in below:
                    members.add(index)
                    waiting += preceding[index]
            cycles.append(Cycle(header, max(latches), frozenset(members)))
        return cycles


def reversed_edges(edges: Edges) -> Edges:
    turned: list[list[int]] = [[] for _ in edges]
    for index, targets in enumerate(edges):
        for target in targets:
            turned[target].append(index)
    return turned


def spread(
    edges: Edges,
    starts: Iterable[int],
    added: Sequence[int],
    removed: Sequence[int],
    given: Mapping[int, int] | None = None,
    *,
    backward: bool = False,
) -> list[int]:
    """The set that arrives at each instruction on any path, if each removes some members and then adds some."""
    arriving, stale = [0] * len(edges), bytearray(len(edges))
    for index in starts:
        arriving[index], stale[index] = (given or {}).get(index, 0), 1
    if backward:
        edges = reversed_edges(edges)
    index = 0
    # Going on in the direction of flow settles most code in one sweep.
    while (index := _next_stale(stale, index, backward)) >= 0:
        stale[index] = 0
        leaving = arriving[index] & ~removed[index] | added[index]
        for target in edges[index]:
            if (merged := arriving[target] | leaving) != arriving[target]:
                arriving[target], stale[target] = merged, 1
    return arriving


def _next_stale(stale: bytearray, index: int, backward: bool) -> int:
    found = stale.rfind(1, 0, index) if backward else stale.find(1, index)
    return found if found >= 0 else stale.rfind(1) if backward else stale.find(1)
