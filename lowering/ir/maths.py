"""Functions that are put together from simpler operations, so that no target needs a library for them."""

from collections.abc import Sequence
from math import factorial, pi, sqrt
from typing import Any, Protocol, TypeVar

from hsamd.lowering.ir.opcodes import Opcode

_Number = TypeVar("_Number", bound=Any)
"""An f32 with Python's operators."""
_TANH_SERIES = (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835, -1382 / 155925)
_ERF_SERIES = tuple(2 / sqrt(pi) * (-1) ** n / (factorial(n) * (2 * n + 1)) for n in range(7))
_ERFC_SCALE, _ERFC_FIT = 0.3275911, (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
"""Abramowitz and Stegun, 7.1.26."""


class _Arithmetic(Protocol[_Number]):
    """What the formulas need of a builder."""

    def apply(self, opcode: Opcode, *operands: _Number | float) -> _Number: ...
    def select(self, condition: _Number, if_true: _Number | float, if_false: _Number | float) -> _Number: ...


def _polynomial(x: _Number, coefficients: Sequence[float]) -> _Number:
    total: _Number = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def tanh(b: _Arithmetic[_Number], x: _Number) -> _Number:
    size = abs(x)
    # Near 0 the subtraction would cancel all digits. Above 10 the result is 1, and exp need not overflow.
    large = 1 - 2 / (b.apply(Opcode.EXP, 2 * b.apply(Opcode.MIN, size, 10)) + 1)
    return b.select(size >= 0.4, b.select(x < 0, -large, large), x * _polynomial(x * x, _TANH_SERIES))


def erf(b: _Arithmetic[_Number], x: _Number) -> _Number:
    size = b.apply(Opcode.MIN, abs(x), 5)
    reduced = 1 / (1 + _ERFC_SCALE * size)
    large = 1 - reduced * _polynomial(reduced, _ERFC_FIT) * b.apply(Opcode.EXP, -(size * size))
    return b.select(abs(x) >= 0.6, b.select(x < 0, -large, large), x * _polynomial(x * x, _ERF_SERIES))


def power(b: _Arithmetic[_Number], x: _Number, y: _Number, infinity: _Number) -> _Number:
    size = b.select(x == 0, b.select(y < 0, infinity, 0), b.apply(Opcode.EXP2, y * b.apply(Opcode.LOG2, abs(x))))
    size = b.select(abs(x) == 1, 1, size)
    is_whole = b.apply(Opcode.TRUNC, y) == y
    signed = b.select(is_whole, b.select(b.apply(Opcode.TRUNC, y * 0.5) * 2 == y, size, -size), float("nan"))
    return b.select(y == 0, 1, b.select(x < 0, signed, size))
