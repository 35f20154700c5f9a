"""A cache whose hits cost one lookup in a dictionary, and can be had through `map`."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V]):
    """It starts afresh when it is full."""

    __slots__ = ("compute", "limit")

    def __init__(self, compute: Callable[[K], V], limit: int = 1 << 14) -> None:
        self.compute, self.limit = compute, limit

    def __missing__(self, key: K) -> V:
        if len(self) > self.limit:
            self.clear()
        value = self[key] = self.compute(key)
        return value
