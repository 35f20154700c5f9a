"""TOSA's scalar arithmetic, where it differs from the IR's."""

from math import isnan

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr

_INFINITY_BITS = {32: 0x7F8 << 20, 64: 0x7FF << 52}


def wide(scalar: t.Scalar) -> t.Scalar:
    """What numbers are computed and summed in: at least 32 bits."""
    if scalar == t.BOOL or scalar.bits >= 32:
        return scalar
    return t.F32 if scalar == t.F16 else t.I32


def widened(x: Expr) -> Expr:
    return x.to(wide(t.element_of(x.type)))


def limits(scalar: t.Scalar) -> tuple[int, int]:
    least = -(1 << scalar.bits - 1) if scalar.kind == "int" else 0
    return least, least + (1 << scalar.bits) - 1


def as_unsigned(x: Expr) -> Expr:
    return x.bitcast(t.Scalar("uint", t.element_of(x.type).bits))


def saturated(x: Expr, to: t.Scalar) -> Expr:
    """From a wider integer, or one as wide."""
    least, most = limits(to)
    return x if x.type == to else x.builder.min(x.builder.max(x, least), most).to(to)


def less(x: Expr, zero_point: Expr) -> Expr:
    return x if zero_point.value.constant == 0 else x - zero_point.to(t.element_of(x.type))


def is_nan(x: Expr) -> Expr:
    """By its bits, because a shader compiler may take `x != x` for false."""
    bits = t.element_of(x.type).bits
    return (as_unsigned(x) & (1 << bits - 1) - 1) > _INFINITY_BITS[bits]


def extreme(x: Expr, y: Expr, *, largest: bool, propagates_nan: bool) -> Expr:
    b = x.builder
    chosen = b.max(x, y) if largest else b.min(x, y)
    if t.element_of(x.type).is_integer:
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


def power(x: Expr, y: Expr) -> Expr:
    """Exporters write squares and square roots this way. Those are more exact, and the IR has them in f64 too."""
    if y.value.constant == 0.5:
        return x.builder.sqrt(x)
    return x * x if y.value.constant == 2 else x.builder.pow(x, y)


def convert(x: Expr, to: t.Scalar) -> Expr:
    """A float becomes the nearest integer that the type has. Integers keep their lowest bits."""
    b = x.builder
    if to == t.BOOL and x.type != to:
        return x != 0
    if not to.is_integer or t.element_of(x.type).kind != "float":
        return x.to(to)
    # The float may have no number equal to the largest integer, so the upper end cannot be clamped before converting.
    x, (least, most) = b.round(widened(x)), limits(to)
    return b.select(x >= most + 1, most, b.max(x, least).to(to))


def shift_right_rounding(x: Expr, amount: Expr) -> Expr:
    return (x >> amount) + x.builder.select(amount > 0, (x >> (amount - 1)) & 1, 0)


def apply_scale(x: Expr, multiplier: Expr, shift: Expr, *, rounds_twice: bool = False) -> Expr:
    """`x * multiplier >> shift` in i64, with halves rounded up."""
    b, x, shift = x.builder, x.to(t.I64), shift.to(t.I64)
    total = x * multiplier.to(t.I64) + ((1 << shift) >> 1)
    if rounds_twice:
        total += b.select(shift > 31, b.select(x >= 0, b.constant(1 << 30, t.I64), -(1 << 30)), 0)
    return total >> shift


def multiply_and_shift(x: Expr, y: Expr, shift: int) -> Expr:
    """`apply_scale` for an i32 result. It is made of 32-bit pieces, as HLSL has no others."""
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
