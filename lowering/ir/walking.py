"""Visiting everything in a module, function, region or operation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from types import UnionType
from typing import Any

from hsamd.lowering.ir.arguments import require, wrong_argument
from hsamd.lowering.ir.locations import Diagnostic


class WalkOrder(Enum):
    PRE = "pre"
    POST = "post"


@dataclass(frozen=True)
class WalkResult:
    """How a walk goes on after a callback."""

    _action: str = "advance"

    @staticmethod
    def advance() -> "WalkResult":
        return _ADVANCE

    @staticmethod
    def skip() -> "WalkResult":
        """Leave out what is nested in the current element. In post-order that has been visited already."""
        return _SKIP

    @staticmethod
    def interrupt() -> "WalkResult":
        return _INTERRUPT

    @staticmethod
    def of(outcome: "Outcome") -> "WalkResult":
        """Nothing and True advance. A failure, which is False or an exception, and a diagnostic interrupt."""
        if outcome is None or outcome is True:
            return _ADVANCE
        if isinstance(outcome, WalkResult):
            return outcome
        if outcome is False or isinstance(outcome, Diagnostic | Exception):
            return _INTERRUPT
        raise wrong_argument(outcome, "what a walk's callback returns", "a WalkResult or nothing")

    def was_interrupted(self) -> bool:
        return self._action == "interrupt"

    def was_skipped(self) -> bool:
        return self._action == "skip"

    def __repr__(self) -> str:
        return f"WalkResult.{self._action}()"


Outcome = WalkResult | Diagnostic | Exception | bool | None
_ADVANCE, _SKIP, _INTERRUPT = WalkResult("advance"), WalkResult("skip"), WalkResult("interrupt")


class Walkable:
    __slots__ = ()
    is_operation = False

    def nested(self) -> "Sequence[Walkable]":
        raise NotImplementedError

    def walk(
        self,
        callback: Callable[[Any], Outcome],
        order: WalkOrder | str = WalkOrder.PRE,
        *,
        kind: type | tuple[type, ...] | None = None,
    ) -> WalkResult:
        """Call back for each operation, or each element of the classes in `kind`, starting with this one.

        The result is an interrupt if a callback's was, and else an advance.
        """
        if not callable(callback):
            raise wrong_argument(callback, "a walk's callback", "a function")
        if not isinstance(order, WalkOrder) and str(order) not in ("pre", "post"):
            raise wrong_argument(order, "a walk's order", "WalkOrder.PRE or WalkOrder.POST")
        for one in kind if isinstance(kind, tuple) else (kind,):
            require(one, type | UnionType | None, "a walk's kind", "a class, such as Function")
        before = WalkOrder(order) is WalkOrder.PRE

        def visit(element: Walkable) -> WalkResult:
            is_wanted = isinstance(element, kind) if kind else element.is_operation
            return WalkResult.of(callback(element)) if is_wanted else _ADVANCE

        stack: list[tuple[Walkable | None, Iterator[Walkable]]] = [(None, iter([self]))]
        while stack:
            for element in stack[-1][1]:
                result = visit(element) if before else _ADVANCE
                if result.was_interrupted():
                    return _INTERRUPT
                nested = element.nested()
                if (nested or not before) and not result.was_skipped():
                    stack.append((element, iter(tuple(nested))))
                    break
            else:
                finished = stack.pop()[0]
                if finished and not before and visit(finished).was_interrupted():
                    return _INTERRUPT
        return _ADVANCE
