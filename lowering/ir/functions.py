"""Functions and shaders, and their regions, operations and values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hsamd.lowering.ir.locations import Location
from hsamd.lowering.ir.opcodes import TERMINATORS, Atomic, Opcode
from hsamd.lowering.ir.types import DataType, Struct, Type
from hsamd.lowering.ir.walking import Walkable


@dataclass(eq=False, slots=True)
class Value:
    """A parameter, a shader's workgroup variable, or an operation's result."""

    type: Type
    name: str | None = None
    constant: bool | int | float | None = None
    """For the result of a `constant`."""


@dataclass(eq=False, slots=True, repr=False)
class Operation(Walkable):
    opcode: Opcode
    location: Location
    operands: Sequence[Value] = ()
    result: Value | None = None
    attribute: Any = None
    regions: Sequence["Region"] = ()

    is_operation = True

    def nested(self) -> Sequence["Region"]:
        return self.regions

    def __repr__(self) -> str:
        return f"<Operation {self.opcode} at {self.location}>"

    def memory_operands(self) -> tuple[Value, Sequence[Value], Sequence[Value]]:
        """Of a load, store or atomic: the buffer or variable, the indexes, and the values."""
        values = 0 if self.opcode is Opcode.LOAD else 2 if self.attribute == Atomic.COMPARE_EXCHANGE else 1
        end = max(len(self.operands) - values, 1)
        return self.operands[0], self.operands[1:end], self.operands[end:]


@dataclass(eq=False, slots=True)
class Region(Walkable):
    operations: list[Operation] = field(default_factory=list)

    def nested(self) -> Sequence[Operation]:
        return self.operations

    @property
    def is_terminated(self) -> bool:
        return bool(self.operations) and self.operations[-1].opcode in TERMINATORS


@dataclass(eq=False, repr=False)
class Function(Walkable):
    name: str
    location: Location
    result_type: DataType | None = None
    owner: "Struct | Shader | None" = None
    """A struct's method takes it as first parameter. A shader's function may use the shader's workgroup variables."""
    parameters: list[Value] = field(default_factory=list)
    """Data or buffers."""
    body: Region = field(default_factory=Region)

    def nested(self) -> Sequence[Walkable]:
        return (self.body,)

    @property
    def full_name(self) -> str:
        """Unique within a module."""
        return f"{self.owner.name}.{self.name}" if self.owner else self.name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.full_name}>"


@dataclass(eq=False, repr=False)
class Shader(Function):
    """A compute entry point. It is launched in whole workgroups of its size."""

    workgroup_size: tuple[int, int, int] = (1, 1, 1)
    workgroup_variables: list[Value] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    """Those that only this shader may call."""

    def nested(self) -> Sequence[Walkable]:
        return (*self.functions, self.body)
