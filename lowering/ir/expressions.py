"""Values as a builder hands them out, with Python's operators."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.arguments import require
from hsamd.lowering.ir.module import Value
from hsamd.lowering.ir.opcodes import Opcode

if TYPE_CHECKING:
    from hsamd.lowering.ir.builder import Builder


def _binary(opcode: Opcode, *, swapped: bool = False) -> "Callable[[Expr, Expr | float], Expr]":
    def operator(self: "Expr", other: "Expr | float") -> "Expr":
        return self.builder.apply(opcode, other, self) if swapped else self.builder.apply(opcode, self, other)

    return operator


def _unary(opcode: Opcode) -> "Callable[[Expr], Expr]":
    return lambda self: self.builder.apply(opcode, self)


def _refused(advice: str) -> Callable[..., NoReturn]:
    return lambda self, *_: self.builder.fail(advice)


class Expr:
    """Operators add an operation where the builder stands. A Python number takes the other operand's type.

    On integers, `/` and `%` truncate as in C. Indexing loads from or stores to a buffer or variable, or takes a member
    of a vector, array or struct; a tuple is a path, in which a string names a field: `points[i, "x"]`.
    """

    __slots__ = ("builder", "value")

    def __init__(self, builder: "Builder", value: Value) -> None:
        self.builder, self.value = builder, value

    @property
    def type(self) -> t.Type:
        return self.value.type

    def __repr__(self) -> str:
        return f"<Expr {self.type}>"

    __add__, __radd__ = _binary(Opcode.ADD), _binary(Opcode.ADD, swapped=True)
    __sub__, __rsub__ = _binary(Opcode.SUB), _binary(Opcode.SUB, swapped=True)
    __mul__, __rmul__ = _binary(Opcode.MUL), _binary(Opcode.MUL, swapped=True)
    __truediv__, __rtruediv__ = _binary(Opcode.DIV), _binary(Opcode.DIV, swapped=True)
    __mod__, __rmod__ = _binary(Opcode.REM), _binary(Opcode.REM, swapped=True)
    __and__, __rand__ = _binary(Opcode.AND), _binary(Opcode.AND, swapped=True)
    __or__, __ror__ = _binary(Opcode.OR), _binary(Opcode.OR, swapped=True)
    __xor__, __rxor__ = _binary(Opcode.XOR), _binary(Opcode.XOR, swapped=True)
    __lshift__, __rlshift__ = _binary(Opcode.SHL), _binary(Opcode.SHL, swapped=True)
    __rshift__, __rrshift__ = _binary(Opcode.SHR), _binary(Opcode.SHR, swapped=True)
    __lt__, __le__, __gt__, __ge__ = _binary(Opcode.LT), _binary(Opcode.LE), _binary(Opcode.GT), _binary(Opcode.GE)
    __eq__, __ne__ = _binary(Opcode.EQ), _binary(Opcode.NE)  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = _unary(Opcode.NEG), _unary(Opcode.ABS), _unary(Opcode.NOT)
    __hash__ = object.__hash__
    __array_ufunc__ = None
    """So that a NumPy scalar on the left leaves the operator to us."""

    __bool__ = _refused(
        "a value is not known until the shader runs; use if_(), select(), & or | in place of Python's own"
    )
    __index__ = __float__ = __round__ = _refused(
        "a value is not known until the shader runs; use to(), for_range() and the builder's own functions"
    )
    __iter__ = _refused("a value cannot be iterated over in Python; use for_range()")
    __len__ = _refused("a value has no len(); pass a buffer's length as a parameter")
    __floordiv__ = __rfloordiv__ = _refused("there is no //; on integers, / truncates")
    __pow__ = __rpow__ = _refused("there is no **; use the builder's pow(), or multiply")

    def __getitem__(self, path: "Expr | int | str | tuple[Expr | int | str, ...]") -> "Expr":
        steps = path if isinstance(path, tuple) else (path,)
        if isinstance(self.type, t.Buffer | t.Variable):
            return self.builder.load(self, *steps)
        return self.builder.extract(self, *steps)

    def __setitem__(self, path: "Expr | int | str | tuple[Expr | int | str, ...]", value: "Expr | float") -> None:
        self.builder.store(self, path if isinstance(path, tuple) else (path,), value)

    def load(self) -> "Expr":
        """The whole of a variable."""
        return self.builder.load(self)

    def store(self, value: "Expr | float") -> None:
        self.builder.store(self, (), value)

    def to(self, scalar: t.Scalar) -> "Expr":
        """Converted as in C; a vector stays one."""
        return self.builder.cast(Opcode.CONVERT, self, scalar)

    def bitcast(self, scalar: t.Scalar) -> "Expr":
        return self.builder.cast(Opcode.BITCAST, self, scalar)


def require_value(given: object, what: str) -> None:
    require(given, Expr, what, "a value from the builder, such as a parameter() or a constant()")
