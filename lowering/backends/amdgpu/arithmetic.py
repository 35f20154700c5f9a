"""Elementwise operations and conversions as LLVM instructions.

Where the IR gives no defined result it still gives some value, which a `select` may discard. LLVM would take the same
case as proof that the code is never reached, so divisors are guarded and conversions frozen.
"""

from collections.abc import Sequence

from hsamd.lowering.backends.amdgpu.instructions import Instructions
from hsamd.lowering.backends.amdgpu.spelling import Typed, constant, overload, shaped, value_type
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.opcodes import COMPARISONS, Opcode

_COLUMNS = {"int": 0, "uint": 1, "bool": 1, "float": 2}
_INSTRUCTIONS = {
    Opcode.ADD: ("add", "add", "fadd"),
    Opcode.SUB: ("sub", "sub", "fsub"),
    Opcode.MUL: ("mul", "mul", "fmul"),
    Opcode.DIV: ("sdiv", "udiv", "fdiv"),
    Opcode.REM: ("srem", "urem"),
    Opcode.AND: ("and", "and"),
    Opcode.OR: ("or", "or"),
    Opcode.XOR: ("xor", "xor"),
    Opcode.SHL: ("shl", "shl"),
    Opcode.SHR: ("ashr", "lshr"),
    Opcode.EQ: ("icmp eq", "icmp eq", "fcmp oeq"),
    Opcode.NE: ("icmp ne", "icmp ne", "fcmp une"),
    Opcode.LT: ("icmp slt", "icmp ult", "fcmp olt"),
    Opcode.LE: ("icmp sle", "icmp ule", "fcmp ole"),
    Opcode.GT: ("icmp sgt", "icmp ugt", "fcmp ogt"),
    Opcode.GE: ("icmp sge", "icmp uge", "fcmp oge"),
}
_EXTREMES = {Opcode.MIN: ("smin", "umin", "minimumnum"), Opcode.MAX: ("smax", "umax", "maximumnum")}
_FLOAT_INTRINSICS = {Opcode.ABS: "fabs", Opcode.ROUND: "roundeven"}
"""The others are called as their opcodes are."""
_NEVER_POISON = constant(False, t.BOOL)


def elementwise(code: Instructions, opcode: Opcode, of: t.Type, operands: Sequence[Typed]) -> Typed:
    """`of` is the operands' type."""
    scalar, first = t.element_of(of), operands[0]
    column = _COLUMNS[scalar.kind]

    def intrinsic(name: str, *flags: Typed) -> Typed:
        return code.intrinsic(first.type, f"{name}.{overload(of)}", *operands, *flags)

    if opcode in _INSTRUCTIONS:
        second = operands[1]
        if opcode in (Opcode.SHL, Opcode.SHR):
            second = code.binary("and", second, constant(scalar.bits - 1, of))
        elif opcode in (Opcode.DIV, Opcode.REM) and scalar.is_integer:
            second = _safe_divisor(code, of, first, second)
        result_type = shaped(of, "i1") if opcode in COMPARISONS else first.type
        return code.binary(_INSTRUCTIONS[opcode][column], first, second, result_type)
    match opcode, scalar.kind:
        case Opcode.MIN | Opcode.MAX, _:
            return intrinsic(_EXTREMES[opcode][column])
        case Opcode.NOT, _:
            return code.binary("xor", first, constant(-1, of))
        case Opcode.NEG, "float":
            return code.compute(first.type, f"fneg {first}")
        case Opcode.NEG, _:
            return code.binary("sub", constant(0, of), first)
        case Opcode.ABS, "uint":
            return first
        case Opcode.ABS, "int":
            return intrinsic("abs", _NEVER_POISON)
        case Opcode.CLZ, _:
            return intrinsic("ctlz", _NEVER_POISON)
        case Opcode.RSQRT, _:
            return code.binary("fdiv", constant(1, of), intrinsic("sqrt"))
    return intrinsic(_FLOAT_INTRINSICS.get(opcode, opcode))


def _safe_divisor(code: Instructions, of: t.Type, dividend: Typed, divisor: Typed) -> Typed:
    """1 where the quotient is not defined."""

    def equals(value: Typed, number: int) -> Typed:
        return elementwise(code, Opcode.EQ, of, [value, constant(number, of)])

    scalar = t.element_of(of)
    is_undefined = equals(divisor, 0)
    if scalar.kind == "int":
        overflows = code.binary("and", equals(dividend, -(1 << scalar.bits - 1)), equals(divisor, -1))
        is_undefined = code.binary("or", is_undefined, overflows)
    return code.select(is_undefined, constant(1, of), divisor)


def convert(code: Instructions, value: Typed, source: t.Type, result: t.Type) -> Typed:
    old, new, result_type = t.element_of(source), t.element_of(result), value_type(result)
    if new.kind == "bool":
        return elementwise(code, Opcode.NE, source, [value, constant(0, source)])
    if old.kind == new.kind == "float":
        return code.cast("fpext" if new.bits > old.bits else "fptrunc", value, result_type)
    if new.kind == "float":
        return code.cast("sitofp" if old.kind == "int" else "uitofp", value, result_type)
    if old.kind == "float":
        truncated = code.cast("fptosi" if new.kind == "int" else "fptoui", value, result_type)
        return code.compute(result_type, f"freeze {truncated}")
    return code.cast("trunc" if new.bits < old.bits else "sext" if old.kind == "int" else "zext", value, result_type)
