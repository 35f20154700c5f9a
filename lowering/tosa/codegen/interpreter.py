"""Runs the IR that nodes write with NumPy, for many work-items at once. All of them go round a loop equally often."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.functions import Function, Operation, Region, Value
from hsamd.lowering.ir.opcodes import Opcode
from hsamd.lowering.tosa.codegen.tensors import dtype_of


def _divide(x: Any, y: Any) -> Any:
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


_NUMPY_NAMES = {
    **{name: name for name in ("add", "abs", "sqrt", "exp", "exp2", "log", "log2", "sin", "cos", "floor", "ceil")},
    "sub": "subtract",
    "mul": "multiply",
    "rem": "fmod",
    "min": "fmin",
    "max": "fmax",
    "neg": "negative",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "not": "invert",
    "select": "where",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "trunc": "trunc",
    "round": "rint",
    "convert": "asarray",
}
_FUNCTIONS: dict[Opcode, Callable[..., Any]] = {
    **{Opcode(name): getattr(np, function) for name, function in _NUMPY_NAMES.items()},
    Opcode.DIV: _divide,
    Opcode.SHL: lambda x, by: x << by % (8 * x.itemsize),
    Opcode.SHR: lambda x, by: x >> by % (8 * x.itemsize),
    Opcode.CLZ: lambda x: 32 - np.frexp(x.astype(np.uint32).astype(float))[1],
    Opcode.RSQRT: lambda x: 1 / np.sqrt(x),
}


class Interpreter:
    def __init__(self, arguments: dict[Value, Any]) -> None:
        self._values = arguments
        self._declared_for: dict[Value, Any] = {}
        """The work-items that have a variable."""

    def run(self, function: Function, wanted: Value) -> Any:
        with np.errstate(all="ignore"):
            self._region(function.body, np.True_)
        return self._values[wanted]

    def _region(self, region: Region, active: Any) -> bool:
        """False after a `break`."""
        values = self._values
        for operation in region.operations:
            operands = operation.operands
            match operation.opcode:
                case Opcode.BREAK:
                    return False
                case Opcode.LOOP:
                    while all(self._region(part, active) for part in operation.regions):
                        pass
                case Opcode.IF:  # Nodes write no else.
                    condition = values[operands[0]]
                    taking = active & condition if condition.ndim else active
                    if condition.any() and not self._region(operation.regions[0], taking):
                        return False
                case Opcode.STORE:
                    variable, new = operands[0], values[operands[1]]
                    is_whole = self._declared_for[variable] is active
                    values[variable] = new if is_whole else np.where(active, new, values[variable])
                case _ if operation.result:
                    of = operation.result.type
                    if isinstance(of, t.Variable):
                        self._declared_for[operation.result], of = active, of.element
                    values[operation.result] = self._result(operation, dtype_of(t.element_of(of)))
        return True

    def _result(self, operation: Operation, dtype: str) -> Any:
        operands = [self._values[operand] for operand in operation.operands]
        match operation.opcode, operands:
            case Opcode.CONSTANT | Opcode.VARIABLE, _:
                return np.array(0 if operation.attribute is None else operation.attribute, dtype)
            case Opcode.LOAD, [variable]:
                return variable
            case Opcode.LOAD, [buffer, index]:
                return buffer.take(index, mode="clip")  # A work-item that is not active may have any index.
            case Opcode.BITCAST, [source]:
                return source.view(dtype)
        return np.asarray(_FUNCTIONS[operation.opcode](*operands)).astype(dtype, copy=False)
