"""Arithmetic, comparisons and conversions."""

from collections.abc import Sequence

from hsamd.lowering.backends.spirv.code import Code
from hsamd.lowering.backends.spirv.spec import Extended, Op
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.opcodes import TRANSCENDENTAL, Opcode
from hsamd.schemas.errors import NotSupportedError


def _by_kind(
    signed: Op | Extended | None = None,
    unsigned: Op | Extended | None = None,
    floating: Op | Extended | None = None,
    logical: Op | None = None,
) -> dict[str, Op | Extended]:
    kinds = {"int": signed, "uint": unsigned, "float": floating, "bool": logical}
    return {kind: op for kind, op in kinds.items() if op}


_INSTRUCTIONS = {
    Opcode.ADD: _by_kind(Op.IAdd, Op.IAdd, Op.FAdd),
    Opcode.SUB: _by_kind(Op.ISub, Op.ISub, Op.FSub),
    Opcode.MUL: _by_kind(Op.IMul, Op.IMul, Op.FMul),
    Opcode.DIV: _by_kind(Op.SDiv, Op.UDiv, Op.FDiv),
    Opcode.REM: _by_kind(unsigned=Op.UMod),
    Opcode.MIN: _by_kind(Extended.SMin, Extended.UMin, Extended.NMin),
    Opcode.MAX: _by_kind(Extended.SMax, Extended.UMax, Extended.NMax),
    Opcode.NEG: _by_kind(Op.SNegate, floating=Op.FNegate),
    Opcode.ABS: _by_kind(Extended.SAbs, floating=Extended.FAbs),
    Opcode.AND: _by_kind(Op.BitwiseAnd, Op.BitwiseAnd, logical=Op.LogicalAnd),
    Opcode.OR: _by_kind(Op.BitwiseOr, Op.BitwiseOr, logical=Op.LogicalOr),
    Opcode.XOR: _by_kind(Op.BitwiseXor, Op.BitwiseXor, logical=Op.LogicalNotEqual),
    Opcode.NOT: _by_kind(Op.Not, Op.Not, logical=Op.LogicalNot),
    Opcode.SHL: _by_kind(Op.ShiftLeftLogical, Op.ShiftLeftLogical),
    Opcode.SHR: _by_kind(Op.ShiftRightArithmetic, Op.ShiftRightLogical),
    Opcode.EQ: _by_kind(Op.IEqual, Op.IEqual, Op.FOrdEqual, Op.LogicalEqual),
    Opcode.NE: _by_kind(Op.INotEqual, Op.INotEqual, Op.FUnordNotEqual, Op.LogicalNotEqual),
    Opcode.LT: _by_kind(Op.SLessThan, Op.ULessThan, Op.FOrdLessThan),
    Opcode.LE: _by_kind(Op.SLessThanEqual, Op.ULessThanEqual, Op.FOrdLessThanEqual),
    Opcode.GT: _by_kind(Op.SGreaterThan, Op.UGreaterThan, Op.FOrdGreaterThan),
    Opcode.GE: _by_kind(Op.SGreaterThanEqual, Op.UGreaterThanEqual, Op.FOrdGreaterThanEqual),
    Opcode.SQRT: _by_kind(floating=Extended.Sqrt),
    Opcode.RSQRT: _by_kind(floating=Extended.InverseSqrt),
    Opcode.EXP: _by_kind(floating=Extended.Exp),
    Opcode.EXP2: _by_kind(floating=Extended.Exp2),
    Opcode.LOG: _by_kind(floating=Extended.Log),
    Opcode.LOG2: _by_kind(floating=Extended.Log2),
    Opcode.SIN: _by_kind(floating=Extended.Sin),
    Opcode.COS: _by_kind(floating=Extended.Cos),
    Opcode.FLOOR: _by_kind(floating=Extended.Floor),
    Opcode.CEIL: _by_kind(floating=Extended.Ceil),
    Opcode.TRUNC: _by_kind(floating=Extended.Trunc),
    Opcode.ROUND: _by_kind(floating=Extended.RoundEven),
    Opcode.FMA: _by_kind(floating=Extended.Fma),
}
_CONVERSIONS = {
    ("float", "float"): Op.FConvert,
    ("float", "int"): Op.ConvertFToS,
    ("float", "uint"): Op.ConvertFToU,
    ("int", "float"): Op.ConvertSToF,
    ("uint", "float"): Op.ConvertUToF,
    ("int", "int"): Op.SConvert,
    ("uint", "uint"): Op.UConvert,
}


def elementwise(code: Code, opcode: Opcode, of: t.Type, result: t.Type, operands: Sequence[int]) -> int:
    """`of` is the type of the operands."""
    scalar, constant = t.element_of(of), code.declared.constant
    if opcode in TRANSCENDENTAL and scalar == t.F64:
        raise NotSupportedError(f"f64 is not supported in {code.words.dialect.name}; convert to f32")
    match opcode, scalar.kind:
        case Opcode.SHL | Opcode.SHR, _:  # SPIR-V leaves a shift by the width or more undefined.
            operands = (operands[0], code.compute(Op.BitwiseAnd, of, operands[1], constant(scalar.bits - 1, of)))
        case Opcode.REM, "int":  # Vulkan leaves OpSRem undefined for negative operands.
            multiple = code.compute(Op.IMul, of, code.compute(Op.SDiv, of, *operands), operands[1])
            return code.compute(Op.ISub, of, operands[0], multiple)
        case Opcode.ABS, "uint":
            return operands[0]
        case Opcode.NEG, "uint":
            return code.compute(Op.ISub, of, constant(0, of), operands[0])
        case Opcode.CLZ, _:  # The highest set bit of 0 is bit -1.
            signed, unsigned = t.with_scalar(of, t.I32), t.with_scalar(of, t.U32)
            highest = code.compute(Extended.FindUMsb, signed, convert(code, operands[0], of, unsigned))
            return convert(code, code.compute(Op.ISub, signed, constant(31, signed), highest), signed, of)
    return code.compute(_INSTRUCTIONS[opcode][scalar.kind], result, *operands)


def convert(code: Code, value: int, source: t.Type, target: t.Type) -> int:
    old, new, constant = t.element_of(source), t.element_of(target), code.declared.constant
    if old == new:
        return value
    if old == t.BOOL:
        return code.compute(Op.Select, target, value, constant(1, target), constant(0, target))
    if new == t.BOOL:
        return elementwise(code, Opcode.NE, source, target, (value, constant(0, source)))
    if (old, new) == (t.I32, t.I64):
        # Mesa 22.3 compares a plainly extended number with a constant as if it had no sign.
        raised = code.compute(
            Op.ShiftLeftLogical, target, code.compute(Op.SConvert, target, value), constant(32, target)
        )
        return code.compute(Op.ShiftRightArithmetic, target, raised, constant(32, target))
    if (old.kind, new.kind) in _CONVERSIONS:
        return code.compute(_CONVERSIONS[old.kind, new.kind], target, value)
    # Between signed and unsigned, the source says how to extend.
    code.declared.type(target)  # So that a refusal names this type, and not the one on the way.
    resized = t.with_scalar(source, t.Scalar(old.kind, new.bits))
    return code.compute(Op.Bitcast, target, convert(code, value, source, resized))
