"""Values for stretches of addresses."""

from bisect import bisect_right
from collections.abc import Iterable
from heapq import heappop, heappush
from typing import Generic, TypeVar

_T = TypeVar("_T")
END = 1 << 65
"""Beyond every address."""


class AddressMap(Generic[_T]):
    """From `(start, stop, value)`. Where stretches overlap, the one that was given last counts."""

    def __init__(self, stretches: Iterable[tuple[int, int, _T]]) -> None:
        given = list(stretches)
        waiting = sorted(range(len(given)), key=lambda index: given[index][0], reverse=True)
        self._edges = sorted({edge for stretch in given for edge in stretch[:2]} | {END})
        self._values: list[_T | None] = [None]
        begun: list[int] = []  # Negated, so that the last given is on top.
        for edge in self._edges:
            while waiting and given[waiting[-1]][0] <= edge:
                heappush(begun, -waiting.pop())
            while begun and given[-begun[0]][1] <= edge:
                heappop(begun)
            self._values.append(given[-begun[0]][2] if begun else None)

    def find(self, address: int) -> tuple[_T | None, int]:
        """The value, and the next address at which it may change."""
        index = bisect_right(self._edges, address)
        return self._values[index], self._edges[index]
