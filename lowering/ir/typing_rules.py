"""Whether an operation's operands, attribute and result fit its opcode."""

import math
import struct
from collections.abc import Sequence

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.functions import Function, Operation, Value
from hsamd.lowering.ir.opcodes import COMPARISONS, ELEMENTWISE, Atomic, Id, Opcode
from hsamd.schemas.metadata.enums import Access


class Mistyped(Exception):
    """The message does not name the operation or its place."""


def _require(condition: object, message: str) -> None:
    if not condition:
        raise Mistyped(message)


def _listed(types: Sequence[t.Type | None]) -> str:
    return ", ".join(str(one or "nothing") for one in types) or "nothing"


def _require_types(values: Sequence[Value], expected: Sequence[t.Type]) -> None:
    found = [value.type for value in values]
    if found != list(expected):
        raise Mistyped(f"expected {_listed(expected)}, found {_listed(found)}")


def type_at(memory: Value, indexes: Sequence[Value]) -> t.DataType:
    """The type that a path of indexes leads to."""
    if not isinstance(memory.type, t.Buffer | t.Variable):
        raise Mistyped(f"expected a buffer or variable, found {memory.type}")
    reached: t.Type = memory.type.element if isinstance(memory.type, t.Variable) else memory.type
    for index in indexes:
        if not (isinstance(index.type, t.Scalar) and index.type.is_integer):
            raise Mistyped(f"an index must be an integer, not {index.type}")
        member = t.member_of(reached, None if index.constant is None else int(index.constant))
        if member is None:
            raise Mistyped(
                f"{reached} has no member at {'a computed index' if index.constant is None else index.constant}"
            )
        reached = member
    if isinstance(reached, t.Buffer | t.Variable):
        raise Mistyped("a buffer needs an index")
    return reached


def check_constant(value: object, scalar: t.Type) -> None:
    if not isinstance(scalar, t.Scalar):
        raise Mistyped(f"a constant is a scalar, not {scalar}")
    if scalar.is_integer:
        low = -(1 << scalar.bits - 1) if scalar.kind == "int" else 0
        fits = type(value) is int and low <= value < low + (1 << scalar.bits)
    else:
        fits = type(value) is (bool if scalar.kind == "bool" else float)
    if fits and isinstance(value, float) and math.isfinite(value):
        try:
            struct.pack(t.FLOAT_FORMATS[scalar.bits], value)
        except OverflowError:
            fits = False
    if not fits:
        raise Mistyped(f"{value!r} is no {scalar}")


def check_types(operation: Operation, function: Function) -> None:
    """Raises `Mistyped`."""
    result = operation.result.type if operation.result else None
    expected = _result_type(operation, result, function)
    if expected != result:
        raise Mistyped(f"gives {expected or 'nothing'}, not {result or 'nothing'}")
    regions = 2 if operation.opcode in (Opcode.IF, Opcode.LOOP) else 0
    if len(operation.regions) != regions:
        raise Mistyped(f"expected {regions} regions, found {len(operation.regions)}")


def _result_type(operation: Operation, stated: t.Type | None, function: Function) -> t.Type | None:
    opcode, operands, attribute = operation.opcode, operation.operands, operation.attribute
    if opcode in ELEMENTWISE:
        return _elementwise(opcode, operands)
    match opcode, operands:
        case Opcode.CONSTANT, [] if operation.result and stated:
            check_constant(attribute, stated)
            _require(repr(operation.result.constant) == repr(attribute), "its result must state the same constant")
            return stated
        case Opcode.SELECT, [condition, chosen, _]:
            _require(t.scalar_of(chosen.type), f"chooses between scalars or vectors, not {chosen.type}")
            shape = t.BOOL if condition.type == t.BOOL else t.with_scalar(chosen.type, t.BOOL)
            _require_types(operands, [shape, chosen.type, chosen.type])
            return chosen.type
        case Opcode.CONVERT | Opcode.BITCAST, [source] if stated:
            old, new = t.scalar_of(source.type), t.scalar_of(stated)
            fits = old and new and t.with_scalar(source.type, new) == stated
            is_cast = opcode is Opcode.BITCAST
            _require(
                fits and not (is_cast and old and new and (old.bits != new.bits or t.BOOL in (old, new))),
                f"cannot turn {source.type} into {stated}",
            )
            return stated
        case Opcode.CONSTRUCT, [_, *_] if stated:
            _require_types(operands, t.members_of(stated))
            return stated
        case Opcode.EXTRACT, [whole] if type(attribute) is int and isinstance(whole.type, t.DataType):
            member = t.member_of(whole.type, attribute)
            _require(member, f"{whole.type} has no member at {attribute}")
            return member
        case Opcode.VARIABLE, [] if isinstance(stated, t.Variable) and stated.space == "private":
            return stated
        case Opcode.LOAD | Opcode.STORE | Opcode.ATOMIC, [_, *_]:
            return _memory_access(operation)
        case Opcode.ID, [] if attribute in [(kind, dimension) for kind in Id for dimension in range(3)]:
            return t.U32
        case Opcode.CALL, _ if isinstance(attribute, Function):
            _check_arguments(operands, attribute)
            return attribute.result_type
        case Opcode.IF, _:
            _require_types(operands, [t.BOOL])
            return None
        case Opcode.RETURN, _:
            _require_types(operands, [function.result_type] if function.result_type else [])
            return None
        case Opcode.BARRIER | Opcode.LOOP | Opcode.BREAK | Opcode.CONTINUE, []:
            return None
    raise Mistyped(f"cannot take {_listed([value.type for value in operands])} with the attribute {attribute!r}")


def _elementwise(opcode: Opcode, operands: Sequence[Value]) -> t.Type:
    arity, kinds = ELEMENTWISE[opcode]
    if len(operands) != arity:
        raise Mistyped(f"expected {arity} operands, found {len(operands)}")
    shared = operands[0].type
    scalar = t.scalar_of(shared)
    if scalar is None or scalar.kind not in kinds or (opcode is Opcode.CLZ and scalar.bits != 32):
        raise Mistyped(f"takes {'32-bit ' * (opcode is Opcode.CLZ)}{' or '.join(kinds)} operands, not {shared}")
    _require_types(operands, [shared] * arity)
    return t.with_scalar(shared, t.BOOL) if opcode in COMPARISONS else shared


def _memory_access(operation: Operation) -> t.Type | None:
    memory, indexes, values = operation.memory_operands()
    reached, opcode = type_at(memory, indexes), operation.opcode
    if isinstance(memory.type, t.Buffer):
        allowed = {Opcode.LOAD: Access.READ_ONLY, Opcode.STORE: Access.WRITE_ONLY}.get(opcode)
        if memory.type.access not in (allowed, Access.READ_WRITE):
            raise Mistyped(f"the buffer '{memory.name}' is {memory.type.access}")
    _require_types(values, [reached] * (0 if opcode is Opcode.LOAD else max(len(values), 1)))
    if opcode is Opcode.ATOMIC:
        _require(isinstance(operation.attribute, Atomic), f"there is no atomic '{operation.attribute}'")
        _require(reached in (t.I32, t.U32, t.I64, t.U64), f"takes a 32- or 64-bit integer, not {reached}")
        _require(getattr(memory.type, "space", None) != "private", "takes a buffer or workgroup memory")
    return None if opcode is Opcode.STORE else reached


def _check_arguments(arguments: Sequence[Value], callee: Function) -> None:
    expected = [parameter.type for parameter in callee.parameters]
    for index, (argument, wanted) in enumerate(zip(arguments, expected, strict=False)):
        given = argument.type
        # A buffer may be passed where less is asked of it.
        if isinstance(given, t.Buffer) and isinstance(wanted, t.Buffer) and given.element == wanted.element:
            allows = given.access in (wanted.access, Access.READ_WRITE) and given.restrict >= wanted.restrict
            expected[index] = given if allows else wanted
    _require_types(arguments, expected)
