"""The IR's types, and their layout in buffers and kernel arguments, which is OpenCL C's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from hsamd.lowering.ir.arguments import require, wrong_argument
from hsamd.schemas.errors import IrError
from hsamd.schemas.metadata.document import round_up
from hsamd.schemas.metadata.enums import Access

_WIDTHS = {"bool": (8,), "int": (8, 16, 32, 64), "uint": (8, 16, 32, 64), "float": (16, 32, 64)}
FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
"""For `struct`, by width."""


@dataclass(frozen=True)
class Scalar:
    """In memory a bool is one byte, which is 0 for false."""

    kind: Literal["bool", "int", "uint", "float"]
    bits: int

    def __post_init__(self) -> None:
        require(self.kind, str, "a scalar's kind", "a string")
        require(self.bits, int, "a scalar's width", "an int")
        if self.bits not in _WIDTHS.get(self.kind, ()):
            raise IrError(f"there is no {self.kind} of {self.bits} bits")

    def __str__(self) -> str:
        return "bool" if self.kind == "bool" else f"{self.kind[0]}{self.bits}"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def size(self) -> int:
        return self.bits // 8

    alignment = size


BOOL = Scalar("bool", 8)
I8, I16, I32, I64 = (Scalar("int", bits) for bits in _WIDTHS["int"])
U8, U16, U32, U64 = (Scalar("uint", bits) for bits in _WIDTHS["uint"])
F16, F32, F64 = (Scalar("float", bits) for bits in _WIDTHS["float"])


@dataclass(frozen=True)
class Vector:
    """Two to four scalars. One of three takes the room of four."""

    element: Scalar
    count: int

    def __post_init__(self) -> None:
        require(self.count, int, "a vector's count", "an int")
        if not isinstance(self.element, Scalar) or self.count not in (2, 3, 4):
            raise IrError(f"a vector has 2 to 4 scalars, not {self.count} of {self.element}")

    def __str__(self) -> str:
        return f"{self.element}x{self.count}"

    @property
    def size(self) -> int:
        return self.element.size * round_up(self.count, 2)

    alignment = size


@dataclass(frozen=True)
class Array:
    element: "DataType"
    count: int

    def __post_init__(self) -> None:
        _require_data(self.element, "an array's element")
        if type(self.count) is not int or self.count < 1:
            raise IrError(f"an array has 1 element or more, not {self.count}")

    def __str__(self) -> str:
        return f"[{self.count} x {self.element}]"

    @property
    def size(self) -> int:
        return self.element.size * self.count

    @property
    def alignment(self) -> int:
        return self.element.alignment


@dataclass(frozen=True)
class Struct:
    """Make one with `IrModule.add_struct`."""

    name: str
    fields: tuple[tuple[str, "DataType"], ...]

    def __post_init__(self) -> None:
        require(self.name, str, "a struct's name", "a string")
        require(self.fields, tuple, "a struct's fields", "pairs of name and type")
        if not self.fields:
            raise IrError(f"struct '{self.name}' has no fields")
        for field in self.fields:
            if not (isinstance(field, tuple) and len(field) == 2 and isinstance(field[0], str)):
                raise wrong_argument(field, f"a field of struct '{self.name}'", "a name and a type")
            name, field_type = field
            _require_data(field_type, f"field '{name}' of struct '{self.name}'")
        if len(dict(self.fields)) < len(self.fields):
            raise wrong_argument(
                [name for name, _ in self.fields], f"the fields of struct '{self.name}'", "of different names"
            )

    def __str__(self) -> str:
        return self.name

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        offsets, end = [], 0
        for _, field_type in self.fields:
            offsets.append(round_up(end, field_type.alignment))
            end = offsets[-1] + field_type.size
        return tuple(offsets)

    @property
    def size(self) -> int:
        return round_up(self.offsets[-1] + self.fields[-1][1].size, self.alignment)

    @cached_property
    def alignment(self) -> int:
        return max(field_type.alignment for _, field_type in self.fields)


DataType = Scalar | Vector | Array | Struct


@dataclass(frozen=True)
class Buffer:
    """Device memory with any number of elements. `restrict` promises that no other buffer overlaps it."""

    element: DataType
    access: Access | Literal["read_only", "write_only", "read_write"] = Access.READ_WRITE
    restrict: bool = False

    def __post_init__(self) -> None:
        _require_data(self.element, "a buffer's element")
        require(self.access, str, "a buffer's access", "read_only, write_only or read_write")
        require(self.restrict, bool, "a buffer's restrict", "True or False")
        if self.access not in (Access.READ_ONLY, Access.WRITE_ONLY, Access.READ_WRITE):
            raise IrError(f"a buffer is read_only, write_only or read_write, not '{self.access}'")
        object.__setattr__(self, "access", Access(self.access))

    def __str__(self) -> str:
        return f"buffer<{self.element}, {self.access}{', restrict' * self.restrict}>"


@dataclass(frozen=True)
class Variable:
    """The type of a value that stands for a work-item's own memory, or its workgroup's."""

    element: DataType
    space: Literal["private", "workgroup"]

    def __post_init__(self) -> None:
        _require_data(self.element, "a variable")
        require(self.space, str, "a variable's space", "private or workgroup")

    def __str__(self) -> str:
        return f"{self.space}<{self.element}>"


Type = DataType | Buffer | Variable


def _require_data(candidate: object, what: str) -> None:
    require(candidate, DataType, what, "a scalar, vector, array or struct")


def scalar_of(of: Type) -> Scalar | None:
    """A scalar itself, or a vector's element."""
    return of if isinstance(of, Scalar) else of.element if isinstance(of, Vector) else None


def element_of(of: Type) -> Scalar:
    """`scalar_of` for a type that the verifier has found to be a scalar or a vector."""
    scalar = scalar_of(of)
    assert scalar
    return scalar


def with_scalar(shape: Type, scalar: Scalar) -> Scalar | Vector:
    return Vector(scalar, shape.count) if isinstance(shape, Vector) else scalar


def members_of(of: Type) -> list[DataType]:
    """The types that a vector, array or struct is constructed from."""
    if isinstance(of, Struct):
        return [field_type for _, field_type in of.fields]
    return [of.element] * of.count if isinstance(of, Vector | Array) else []


def member_of(of: Type, index: int | None) -> DataType | None:
    """The type at an index, which is None if it is not constant. None if there is nothing there."""
    if isinstance(of, Buffer):
        return of.element if (index or 0) >= 0 else None
    if isinstance(of, Vector | Array):
        return of.element if 0 <= (index or 0) < of.count else None
    return of.fields[index][1] if isinstance(of, Struct) and index is not None and 0 <= index < len(of.fields) else None


def contained_types(of: Type) -> set[Type]:
    """The type, and every type inside it."""
    inner = [] if isinstance(of, Scalar) else members_of(of) if isinstance(of, Struct) else [of.element]
    return {of}.union(*map(contained_types, set(inner)))
