"""Operators whose result depends, at each place, only on their inputs at that place."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Builder, Expr
from hsamd.lowering.tosa.codegen import arithmetic
from hsamd.lowering.tosa.codegen.arithmetic import as_unsigned, widened
from hsamd.lowering.tosa.codegen.context import LowerOp, OpContext
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.tensors import BOOLS, FLOATS, INTEGERS, NUMBERS, Scalars, Tensor
from hsamd.lowering.tosa.element_types import wrapped

Formula = Callable[..., Expr]
_MAX_SHIFT = 63


def apply(op: OpContext, inputs: Sequence[Tensor], scalar: t.Scalar, formula: Formula) -> Tensor:
    """With broadcasting: all inputs have one rank, and along each axis one size or 1."""
    shapes = [tensor.shape for tensor in inputs]
    sizes = [set(axis) - {1} for axis in zip(*shapes, strict=False)]
    fits = len(set(map(len, shapes))) == 1 and all(len(axis) <= 1 for axis in sizes)
    op.require(fits, f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
    shape = [max(axis, default=1) for axis in sizes]

    def compute(item: WorkItem) -> Expr:
        return formula(*map(item.read_here, inputs)).to(scalar)

    return op.add_node(inputs, scalar, shape, compute, is_elementwise=True)


def _plain(arity: int, scalars: Scalars, formula: Formula, op: OpContext, *, result: t.Scalar | None = None) -> Tensor:
    """The formula gets operands of at least 32 bits."""
    scalar = op.input(0, among=scalars).scalar
    inputs = [op.input(index, scalar=scalar) for index in range(arity)]
    return apply(op, inputs, result or scalar, lambda *operands: formula(*map(widened, operands)))


def _function(method: Callable[[Builder, Expr], Expr], scalars: Scalars = FLOATS) -> LowerOp:
    return partial(_plain, 1, scalars, lambda x: method(x.builder, x))


def _for_each_channel(parameter: Tensor, of: Tensor) -> Tensor:
    """A zero point or scale, shaped to broadcast along the last axis."""
    return Tensor(parameter.storage, (*[1] * (len(of.shape) - 1), *parameter.shape) if of.shape else ())


def _extreme(op: OpContext, *, largest: bool) -> Tensor:
    return _plain(2, NUMBERS, partial(arithmetic.extreme, largest=largest, propagates_nan=op.propagates_nan), op)


def _clamp(op: OpContext) -> Tensor:
    scalar, extreme = op.input(0).scalar, partial(arithmetic.extreme, propagates_nan=op.propagates_nan)
    bounds = [op.op.attributes.get(name) for name in ("min_val", "max_val")]
    op.require(
        all(isinstance(one, int if scalar.is_integer else int | float) for one in bounds), "a bound is no number"
    )
    low, high = (wrapped(one, scalar.bits) if one and scalar.kind == "int" else one or 0 for one in bounds)
    op.require(low <= high, f"min_val is {low}, but must be at most max_val, {high}")

    def clamp(x: Expr) -> Expr:
        raised = extreme(x, x.builder.constant(low, x.type), largest=True)
        return extreme(raised, x.builder.constant(high, x.type), largest=False)

    return _plain(1, NUMBERS, clamp, op)


def _mul(op: OpContext) -> Tensor:
    (shift,), scalar = op.constant_integers(2, 1), op.input(0).scalar
    if shift == 0:
        return _plain(2, NUMBERS, operator.mul, op, result=op.result_scalar(scalar, arithmetic.wide(scalar)))
    op.require(scalar == t.I32 and 0 < shift <= _MAX_SHIFT, f"the shift {shift} is out of range")
    return _plain(2, INTEGERS, partial(arithmetic.multiply_and_shift, shift=shift), op)


def _negate(op: OpContext) -> Tensor:
    source = op.input(0, among=NUMBERS)

    def negate(x: Expr, input_zero: Expr, output_zero: Expr) -> Expr:
        if source.scalar.is_integer:
            return arithmetic.saturated(widened(output_zero) - arithmetic.less(widened(x), input_zero), source.scalar)
        return -x

    zero_points = [_for_each_channel(op.zero_point(index, source.scalar), source) for index in (1, 2)]
    return apply(op, [source, *zero_points], source.scalar, negate)


def _arithmetic_right_shift(op: OpContext) -> Tensor:
    return _plain(2, INTEGERS, arithmetic.shift_right_rounding if op.flag("round") else operator.rshift, op)


def _logical_right_shift(op: OpContext) -> Tensor:
    scalar = op.input(0, among=INTEGERS).scalar
    return apply(op, [op.input(0), op.input(1, scalar=scalar)], scalar, lambda x, by: as_unsigned(x) >> as_unsigned(by))


def _select(op: OpContext) -> Tensor:
    scalar = op.input(1).scalar
    inputs = [op.input(0, scalar=t.BOOL), op.input(1), op.input(2, scalar=scalar)]
    return apply(op, inputs, scalar, lambda condition, x, y: condition.builder.select(condition, x, y))


def _cast(op: OpContext) -> Tensor:
    source, scalar = op.input(0), op.result_scalar()
    is_unsigned = source.scalar.is_integer and op.flag("input_unsigned")
    return apply(op, [source], scalar, lambda x: arithmetic.convert(as_unsigned(x) if is_unsigned else x, scalar))


def _rescale(op: OpContext) -> Tensor:
    source, scalar = op.input(0, among=INTEGERS), op.result_scalar(*INTEGERS)
    meanings = []
    for side, stored in (("input", source.scalar), ("output", scalar)):
        is_unsigned = op.flag(f"{side}_unsigned")
        op.require(is_unsigned or stored.kind == "int", f"the {side} is unsigned, but {side}_unsigned is false")
        meanings.append(t.Scalar("uint" if is_unsigned else "int", stored.bits))
    old, new = meanings
    scales = [op.input(index, 1, among=INTEGERS) for index in (1, 2)]
    channels = source.shape[-1:] if op.flag("per_channel") else (1,)
    op.require(all(one.shape == channels for one in scales), f"it needs multipliers and shifts of {list(channels)}")
    rounds_twice = op.op.attributes.get("rounding_mode") == "DOUBLE_ROUND"

    def rescale(x: Expr, multiplier: Expr, shift: Expr, input_zero: Expr, output_zero: Expr) -> Expr:
        x = arithmetic.less(x.to(old).to(t.I64), input_zero.to(old))
        scaled = arithmetic.apply_scale(x, multiplier, shift, rounds_twice=rounds_twice)
        return arithmetic.saturated(scaled + output_zero.to(new).to(t.I64), new)

    parameters = [*scales, op.zero_point(3, *INTEGERS), op.zero_point(4, *INTEGERS)]
    return apply(op, [source, *(_for_each_channel(one, source) for one in parameters)], scalar, rescale)


def _table(op: OpContext) -> Tensor:
    source = op.input(0, among=(t.I8, t.I16))
    table, is_short = op.input(1, 1, source.scalar), source.scalar == t.I8
    op.require(table.shape == ((256,) if is_short else (513,)), f"its table has {table.shape[0]} entries")

    def compute(item: WorkItem) -> Expr:
        place = (widened(item.read_here(source)) - arithmetic.limits(source.scalar)[0]).to(t.U32)
        if is_short:
            return item.read(table, place)
        # The upper nine bits pick an entry, and the lower seven lie between it and the next.
        base, following = (widened(item.read(table, (place >> 7) + step)) for step in (0, 1))
        return (base << 7) + (following - base) * (place & 0x7F).to(t.I32)

    scalar = t.I8 if is_short else t.I32
    return op.add_node([source, table], scalar, source.shape, compute, is_elementwise=table.storage.is_constant)


_BITS = (*INTEGERS, *BOOLS)
LOWERINGS: dict[str, LowerOp] = {
    **{
        method.__name__: _function(method)
        for method in (Builder.ceil, Builder.floor, Builder.exp, Builder.log, Builder.rsqrt)
    },
    **{method.__name__: _function(method) for method in (Builder.sin, Builder.cos, Builder.tanh, Builder.erf)},
    "clz": _function(Builder.clz, (t.I32,)),
    "abs": partial(_plain, 1, NUMBERS, abs),
    "pow": partial(_plain, 2, FLOATS, arithmetic.power),
    "reciprocal": partial(_plain, 1, FLOATS, lambda x: 1 / x),
    "sigmoid": partial(_plain, 1, FLOATS, arithmetic.sigmoid),
    "add": partial(_plain, 2, NUMBERS, operator.add),
    "sub": partial(_plain, 2, NUMBERS, operator.sub),
    "intdiv": partial(_plain, 2, INTEGERS, operator.truediv),
    "bitwise_and": partial(_plain, 2, _BITS, operator.and_),
    "bitwise_or": partial(_plain, 2, _BITS, operator.or_),
    "bitwise_xor": partial(_plain, 2, _BITS, operator.xor),
    "bitwise_not": partial(_plain, 1, _BITS, operator.invert),
    "logical_and": partial(_plain, 2, BOOLS, operator.and_),
    "logical_or": partial(_plain, 2, BOOLS, operator.or_),
    "logical_xor": partial(_plain, 2, BOOLS, operator.xor),
    "logical_not": partial(_plain, 1, BOOLS, operator.invert),
    "logical_left_shift": partial(_plain, 2, INTEGERS, operator.lshift),
    "logical_right_shift": _logical_right_shift,
    "arithmetic_right_shift": _arithmetic_right_shift,
    "equal": partial(_plain, 2, (*NUMBERS, *BOOLS), operator.eq, result=t.BOOL),
    "greater": partial(_plain, 2, NUMBERS, operator.gt, result=t.BOOL),
    "greater_equal": partial(_plain, 2, NUMBERS, operator.ge, result=t.BOOL),
    "maximum": partial(_extreme, largest=True),
    "minimum": partial(_extreme, largest=False),
    "cast": _cast,
    "clamp": _clamp,
    "mul": _mul,
    "negate": _negate,
    "rescale": _rescale,
    "select": _select,
    "table": _table,
}
