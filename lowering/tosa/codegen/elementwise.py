"""Operators whose result depends, at each place, only on their inputs at that place."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.tosa.codegen import arithmetic
from hsamd.lowering.tosa.codegen.context import LowerOp, OpContext
from hsamd.lowering.tosa.codegen.tensors import Tensor

Formula = Callable[..., Expr]
_FLOAT, _INTEGER, _BOOL, _NUMBER = (t.F32,), (t.I32,), (t.BOOL,), (t.F32, t.I32)
_MAX_SHIFT = 63


def apply(op: OpContext, inputs: Sequence[Tensor], scalar: t.Scalar, formula: Formula) -> Tensor:
    """With broadcasting: all inputs have one rank, and along each axis one size or 1."""
    shapes = [tensor.shape for tensor in inputs]
    sizes = [set(axis) - {1} for axis in zip(*shapes, strict=False)]
    fits = len(set(map(len, shapes))) == 1 and all(len(axis) <= 1 for axis in sizes)
    op.require(fits, f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
    shape = [max(axis, default=1) for axis in sizes]
    return op.add_node(inputs, scalar, shape, lambda item: formula(*map(item.read_here, inputs)), is_elementwise=True)


def _plain(
    arity: int, scalars: Sequence[t.Scalar], formula: Formula, op: OpContext, *, result: t.Scalar | None = None
) -> Tensor:
    scalar = op.input(0).scalar
    if scalar not in scalars:
        op.unsupported(f"operands of {scalar}")
    return apply(op, [op.input(index, scalar=scalar) for index in range(arity)], result or scalar, formula)


def _function(name: str, scalars: Sequence[t.Scalar] = _FLOAT, arity: int = 1) -> LowerOp:
    """One that the builder has."""
    return partial(_plain, arity, scalars, lambda *operands: getattr(operands[0].builder, name)(*operands))


def _extreme(op: OpContext, *, largest: bool) -> Tensor:
    return _plain(2, _NUMBER, partial(arithmetic.extreme, largest=largest, propagates_nan=op.propagates_nan), op)


def _clamp(op: OpContext) -> Tensor:
    scalar, extreme = op.input(0).scalar, partial(arithmetic.extreme, propagates_nan=op.propagates_nan)
    low, high = (op.op.attributes.get(name) for name in ("min_val", "max_val"))
    if not (isinstance(low, int | float) and isinstance(high, int | float) and low <= high):
        op.invalid("'min_val' and 'max_val' must be numbers, in that order")

    def clamp(x: Expr) -> Expr:
        raised = extreme(x, x.builder.constant(low, scalar), largest=True)
        return extreme(raised, x.builder.constant(high, scalar), largest=False)

    return _plain(1, _NUMBER, clamp, op)


def _mul(op: OpContext) -> Tensor:
    (shift,) = op.constant_integers(2, 1)
    if shift == 0:
        return _plain(2, _NUMBER, operator.mul, op)
    op.require(op.input(0).scalar == t.I32 and 0 < shift <= _MAX_SHIFT, f"the shift {shift} is out of range")
    return _plain(2, _INTEGER, partial(arithmetic.multiply_and_shift, shift=shift), op)


def _negate(op: OpContext) -> Tensor:
    op.require_zero_points(1, 2)
    return _plain(1, _NUMBER, operator.neg, op)


def _arithmetic_right_shift(op: OpContext) -> Tensor:
    shift = arithmetic.shift_right_rounding if op.op.attributes.get("round") else operator.rshift
    return _plain(2, _INTEGER, shift, op)


def _select(op: OpContext) -> Tensor:
    scalar = op.input(1).scalar
    inputs = [op.input(0, scalar=t.BOOL), op.input(1), op.input(2, scalar=scalar)]
    return apply(op, inputs, scalar, lambda condition, x, y: condition.builder.select(condition, x, y))


def _cast(op: OpContext) -> Tensor:
    scalar, _ = op.stated
    return apply(op, [op.input(0)], scalar, partial(arithmetic.convert, to=scalar))


LOWERINGS: dict[str, LowerOp] = {
    **{name: _function(name) for name in ("ceil", "cos", "erf", "exp", "floor", "log", "rsqrt", "sin", "tanh")},
    "pow": _function("pow", arity=2),
    "clz": _function("clz", _INTEGER),
    "abs": partial(_plain, 1, _NUMBER, abs),
    "reciprocal": partial(_plain, 1, _FLOAT, lambda x: 1 / x),
    "sigmoid": partial(_plain, 1, _FLOAT, arithmetic.sigmoid),
    "add": partial(_plain, 2, _NUMBER, operator.add),
    "sub": partial(_plain, 2, _NUMBER, operator.sub),
    "intdiv": partial(_plain, 2, _INTEGER, operator.truediv),
    "bitwise_and": partial(_plain, 2, _INTEGER, operator.and_),
    "bitwise_or": partial(_plain, 2, _INTEGER, operator.or_),
    "bitwise_xor": partial(_plain, 2, _INTEGER, operator.xor),
    "bitwise_not": partial(_plain, 1, _INTEGER, operator.invert),
    "logical_and": partial(_plain, 2, _BOOL, operator.and_),
    "logical_or": partial(_plain, 2, _BOOL, operator.or_),
    "logical_xor": partial(_plain, 2, _BOOL, operator.xor),
    "logical_not": partial(_plain, 1, _BOOL, operator.invert),
    "logical_left_shift": partial(_plain, 2, _INTEGER, operator.lshift),
    "logical_right_shift": partial(_plain, 2, _INTEGER, arithmetic.shift_right_logically),
    "arithmetic_right_shift": _arithmetic_right_shift,
    "equal": partial(_plain, 2, _NUMBER, operator.eq, result=t.BOOL),
    "greater": partial(_plain, 2, _NUMBER, operator.gt, result=t.BOOL),
    "greater_equal": partial(_plain, 2, _NUMBER, operator.ge, result=t.BOOL),
    "maximum": partial(_extreme, largest=True),
    "minimum": partial(_extreme, largest=False),
    "cast": _cast,
    "clamp": _clamp,
    "mul": _mul,
    "negate": _negate,
    "select": _select,
}
