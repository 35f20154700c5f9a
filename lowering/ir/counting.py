"""The test and the step of a loop that counts as Python's `range` does, although its integers wrap."""

from contextlib import AbstractContextManager
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.arguments import require
from hsamd.lowering.ir.expressions import Expr

if TYPE_CHECKING:
    from hsamd.lowering.ir.builder import Builder


def counter_type(b: "Builder", *bounds: Expr | float) -> t.Scalar:
    for bound in bounds:
        require(bound, Expr | Real, "for_range: each of start, stop and step", "an integer")
    negative = any(not isinstance(bound, Expr) and bound < 0 for bound in bounds)
    of = next((bound.type for bound in bounds if isinstance(bound, Expr)), t.I32 if negative else t.U32)
    return of if isinstance(of, t.Scalar) and of.is_integer else b.fail(f"for_range: counts in integers, not {of}")


def is_done(b: "Builder", index: Expr, stop: Expr | float, step: Expr | float) -> Expr:
    if isinstance(step, Expr):
        return b.select(step < 0, index <= stop, index >= stop) | (step == 0)
    return index <= stop if step < 0 else index >= stop


def advanced(b: "Builder", index: Expr, stop: Expr | float, step: Expr | float) -> Expr:
    """The next index, or `stop` where a step past that could wrap."""
    unsigned = t.Scalar("uint", t.element_of(index.type).bits)
    if isinstance(step, Expr):
        distance = b.select(step < 0, index - stop, stop - index).bitcast(unsigned)
        return b.select(distance > abs(step).bitcast(unsigned), index + step, stop)
    following = index - -step if step < 0 else index + step
    if abs(step) == 1:
        return following
    return b.select((index - stop if step < 0 else stop - index).bitcast(unsigned) > abs(step), following, stop)


class CountedLoop:
    """What `for_range` gives. Its name invites a `for`, which deserves a better answer than Python's."""

    def __init__(self, b: "Builder", body: AbstractContextManager[Expr]) -> None:
        self._builder, self._body = b, body

    def __enter__(self) -> Expr:
        return self._body.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._body.__exit__(*error)

    def __iter__(self) -> NoReturn:
        self._builder.fail("for_range: the shader loops, not Python; write 'with b.for_range(...) as i:'")
