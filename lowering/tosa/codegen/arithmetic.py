"""TOSA's scalar arithmetic, where it differs from the IR's."""

from math import isnan

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr

INT32_MIN, INT32_MAX = -(1 << 31), (1 << 31) - 1
_INFINITY_BITS = 0x7F800000


def is_nan(x: Expr) -> Expr:
    """By its bits, because a shader compiler may take `x != x` for false."""
    return (x.bitcast(t.U32) & INT32_MAX) > _INFINITY_BITS


def extreme(x: Expr, y: Expr, *, largest: bool, propagates_nan: bool) -> Expr:
    b = x.builder
    chosen = b.max(x, y) if largest else b.min(x, y)
    if x.type != t.F32:
        return chosen
    for operand, other in ((x, y), (y, x)):
        if operand.value.constant is None or isnan(operand.value.constant):
            chosen = b.select(is_nan(operand), operand if propagates_nan else other, chosen)
    return chosen


def sigmoid(x: Expr) -> Expr:
    """With an exponent that is never positive, so that nothing overflows."""
    b = x.builder
    small = b.exp(-abs(x))
    return b.select(is_nan(x), x, b.select(x < 0, small, 1) / (1 + small))


def convert(x: Expr, to: t.Scalar) -> Expr:
    b = x.builder
    if x.type == to:
        return x
    if to == t.BOOL:
        return x != 0
    if x.type == t.BOOL:
        return b.select(x, b.constant(1, to), 0)
    if to == t.F32:
        return x.to(to)
    # No f32 equals INT32_MAX, so the upper end cannot be clamped before converting.
    return b.select(x >= -INT32_MIN, INT32_MAX, b.max(b.round(x), INT32_MIN).to(to))


def shift_right_logically(x: Expr, amount: Expr) -> Expr:
    return (x.bitcast(t.U32) >> amount.bitcast(t.U32)).bitcast(t.I32)


def shift_right_rounding(x: Expr, amount: Expr) -> Expr:
    return (x >> amount) + x.builder.select(amount > 0, (x >> (amount - 1)) & 1, 0)


def multiply_and_shift(x: Expr, y: Expr, shift: int) -> Expr:
    """The 64-bit product shifted right, with halves rounded up. It is made of 32-bit pieces, as HLSL has no others."""
    low, high = x * y, _high_product(x, y)

    def bits_from(first: int) -> Expr:
        if first >= 32:
            return high >> (first - 32)
        return (low.bitcast(t.U32) >> first).bitcast(t.I32) | (high << (32 - first)) if first else low

    return bits_from(shift) + (bits_from(shift - 1) & 1)


def _high_product(x: Expr, y: Expr) -> Expr:
    x_low, x_high, y_low, y_high = x & 0xFFFF, x >> 16, y & 0xFFFF, y >> 16
    first = x_high * y_low + (((x_low * y_low) >> 16) & 0xFFFF)
    second = x_low * y_high + (first & 0xFFFF)
    return x_high * y_high + (first >> 16) + (second >> 16)
