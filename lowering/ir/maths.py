"""Functions that are put together from simpler operations, so that no target needs a library for them."""

from collections.abc import Sequence
from math import factorial, pi, sqrt
from typing import TYPE_CHECKING

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.expressions import Expr, require_value
from hsamd.schemas.errors import NotSupportedError

if TYPE_CHECKING:
    from hsamd.lowering.ir.builder import Builder

_TANH_SERIES = (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835, -1382 / 155925)
_ERF_SERIES = tuple(2 / sqrt(pi) * (-1) ** n / (factorial(n) * (2 * n + 1)) for n in range(7))
_ERFC_SCALE, _ERFC_FIT = 0.3275911, (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
"""Abramowitz and Stegun, 7.1.26."""


def _in_f32(b: "Builder", name: str, x: Expr) -> tuple[Expr, t.Scalar]:
    require_value(x, f"{name}: the operand")
    scalar = t.scalar_of(x.type)
    if scalar is None or scalar.kind != "float":
        b.fail(f"{name}: takes float operands, not {x.type}")
    if scalar == t.F64:
        raise NotSupportedError(f"{b.location}: {name}: f64 is not supported; convert to f32")
    return x.to(t.F32), scalar


def _polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def tanh(b: "Builder", operand: Expr) -> Expr:
    x, scalar = _in_f32(b, "tanh", operand)
    size = abs(x)
    # Near 0 the subtraction would cancel all digits. Above 10 the result is 1, and exp need not overflow.
    large = 1 - 2 / (b.exp(2 * b.min(size, 10)) + 1)
    return b.select(size >= 0.4, b.select(x < 0, -large, large), x * _polynomial(x * x, _TANH_SERIES)).to(scalar)


def erf(b: "Builder", operand: Expr) -> Expr:
    x, scalar = _in_f32(b, "erf", operand)
    size = b.min(abs(x), 5)
    reduced = 1 / (1 + _ERFC_SCALE * size)
    large = 1 - reduced * _polynomial(reduced, _ERFC_FIT) * b.exp(-(size * size))
    return b.select(abs(x) >= 0.6, b.select(x < 0, -large, large), x * _polynomial(x * x, _ERF_SERIES)).to(scalar)


def power(b: "Builder", base: Expr, exponent: Expr | float) -> Expr:
    """As C's `pow`: a negative base needs a whole exponent."""
    x, scalar = _in_f32(b, "pow", base)
    y = _in_f32(b, "pow", exponent)[0] if isinstance(exponent, Expr) else b.constant(exponent, x.type)
    infinity = b.constant(float("inf"), t.F32)
    size = b.select(x == 0, b.select(y < 0, infinity, 0), b.exp2(y * b.log2(abs(x))))
    size = b.select(abs(x) == 1, 1, size)
    is_whole = b.trunc(y) == y
    signed = b.select(is_whole, b.select(b.trunc(y * 0.5) * 2 == y, size, -size), float("nan"))
    return b.select(y == 0, 1, b.select(x < 0, signed, size)).to(scalar)
