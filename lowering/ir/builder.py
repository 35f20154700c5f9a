"""Writing a function or shader, one operation after the other: the builder, and the values that it hands out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral, Real
from os import PathLike
from typing import Any, NoReturn, Self

from hsamd.lowering.ir import maths, types as t
from hsamd.lowering.ir.arguments import require
from hsamd.lowering.ir.functions import Function, Operation, Region, Shader, Value
from hsamd.lowering.ir.locations import Location, caller
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.ir.opcodes import COMPARISONS, Atomic, Id, Opcode
from hsamd.lowering.ir.typing_rules import Mistyped, check_constant, type_at
from hsamd.schemas.errors import IrError, NotSupportedError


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


def _require_value(given: object, what: str) -> None:
    require(given, Expr, what, "a value from the builder, such as a parameter() or a constant()")


Operand = Expr | float
"""A Python bool, int or float becomes a constant of the type that is wanted there."""
Index = Expr | int | str


class CountedLoop:
    """What `for_range` gives. Its name invites a `for`, which deserves a better answer than Python's."""

    def __init__(self, b: "Builder", body: AbstractContextManager[Expr]) -> None:
        self._builder, self._body = b, body

    def __enter__(self) -> Expr:
        return self._body.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._body.__exit__(*error)

    def __iter__(self) -> NoReturn:
        self._builder.fail("for_range: the shader loops, not Python; write 'with b.for_range(...) as i:'")


class Builder:
    """Appends to one function. An operation's location is the Python line that made it, unless `at` gives another.

    It refuses only what it cannot give a type. `verify`, which every back end calls, finds the rest.
    """

    def __init__(self, built: Function) -> None:
        require(built, Function, "what a builder appends to", "a Function; start one with Builder.shader()")
        self.built = built
        self._region = built.body
        self._location: Location | None = None

    @classmethod
    def shader(cls, module: IrModule, name: str, workgroup_size: int | Sequence[int]) -> Self:
        require(module, IrModule, "a shader's module", "an IrModule")
        require(name, str, "a shader's name", "a string")
        require(workgroup_size, int | Iterable, "a workgroup's size", "one to three ints")
        x, y, z, *more = (*([workgroup_size] if isinstance(workgroup_size, int) else workgroup_size), 1, 1, 1)
        if len(more) > 3:
            raise IrError(f"{caller()}: a workgroup has at most three dimensions")
        module.shaders.append(Shader(name, caller(), workgroup_size=(x, y, z)))
        return cls(module.shaders[-1])

    @classmethod
    def function(
        cls,
        module: IrModule,
        name: str,
        result: t.DataType | None = None,
        *,
        owner: "t.Struct | Shader | Builder | None" = None,
    ) -> Self:
        """A free function, a struct's method, or a function that only one shader may call."""
        require(module, IrModule, "a function's module", "an IrModule")
        require(name, str, "a function's name", "a string")
        require(result, t.DataType | None, "a function's result", "a scalar, vector, array or struct")
        holder: Any = owner.built if isinstance(owner, Builder) else owner
        require(holder, t.Struct | Shader | None, "a function's owner", "a struct or a shader")
        function = Function(name, caller(), result, holder)
        (holder if isinstance(holder, Shader) else module).functions.append(function)
        return cls(function)

    @property
    def location(self) -> Location:
        return self._location or caller()

    def fail(self, message: str) -> NoReturn:
        raise IrError(f"{self.location}: {message}")

    @contextmanager
    def at(self, location: Location) -> Iterator[None]:
        if not isinstance(location, Location) or not all(map(isinstance, location, (str | PathLike, int, int))):
            self.fail(f"at: expected a Location, found {location!r}")
        outer, self._location = self._location, location
        try:
            yield
        finally:
            self._location = outer

    def _add(
        self, opcode: Opcode, operands: Sequence[Value] = (), result: Value | None = None, attribute: Any = None
    ) -> Operation:
        operation = Operation(opcode, self.location, operands, result, attribute)
        self._region.operations.append(operation)
        return operation

    def _value(
        self, opcode: Opcode, result_type: t.Type, operands: Sequence[Value] = (), attribute: Any = None
    ) -> Expr:
        result = Value(result_type)
        self._add(opcode, operands, result, attribute)
        return Expr(self, result)

    def _as(self, operand: Operand, wanted: t.Type) -> Value:
        """A scalar is broadcast to a vector of its own type."""
        if not isinstance(operand, Expr):
            return self.constant(operand, wanted).value
        if isinstance(wanted, t.Vector) and operand.type == wanted.element:
            return self._value(Opcode.CONSTRUCT, wanted, [operand.value] * wanted.count).value
        return operand.value

    def _shared_type(self, what: str, operands: Sequence[Operand]) -> t.Type:
        types = [operand.type for operand in operands if isinstance(operand, Expr)]
        if any(isinstance(one, t.Variable) for one in types):
            self.fail(f"{what}: a variable is memory; read it with load(), and change it with store()")
        if not types:
            self.fail(f"{what}: Python numbers alone have no type; make one of them with constant()")
        return next((one for one in types if isinstance(one, t.Vector)), types[0])

    # Declarations

    def parameter(self, name: str, of: t.DataType | t.Buffer) -> Expr:
        require(name, str, "a parameter's name", "a string")
        require(of, t.Type, f"the type of parameter '{name}'", "a type, such as F32 or Buffer(F32)")
        self.built.parameters.append(Value(of, name))
        return Expr(self, self.built.parameters[-1])

    def workgroup_variable(self, name: str, of: t.DataType) -> Expr:
        """Memory that a workgroup shares, with no defined contents at the start."""
        if not isinstance(self.built, Shader):
            self.fail("only a shader has workgroup memory; its own functions reach that with use()")
        require(name, str, "a variable's name", "a string")
        self.built.workgroup_variables.append(Value(t.Variable(of, "workgroup"), name))
        return Expr(self, self.built.workgroup_variables[-1])

    def use(self, variable: Expr) -> Expr:
        """A workgroup variable of the shader that owns this function, for use in here."""
        _require_value(variable, "use: the variable")
        return Expr(self, variable.value)

    def variable(self, of: t.DataType, initial: Operand | None = None, *, name: str | None = None) -> Expr:
        require(name, str | None, "a variable's name", "a string")
        variable = self._value(Opcode.VARIABLE, t.Variable(of, "private"))
        variable.value.name = name
        if initial is not None:
            variable.store(initial)
        return variable

    # Values

    def constant(self, number: float, of: t.Type) -> Expr:
        """For a vector, the number in every element."""
        if isinstance(of, t.Vector):
            return Expr(self, self._as(self.constant(number, of.element), of))
        given: Any = number
        plain = given.item() if getattr(given, "shape", None) in ((), (1,)) else given  # A NumPy scalar.
        try:
            if type(plain) is int and isinstance(of, t.Scalar) and of.kind == "float":
                plain = float(plain)
            check_constant(plain, of)
        except (Mistyped, OverflowError) as error:
            self.fail(f"constant: {error}")
        result = Value(of, None, plain)
        self._add(Opcode.CONSTANT, (), result, plain)
        return Expr(self, result)

    def apply(self, opcode: Opcode, *operands: Operand) -> Expr:
        """Any arithmetic, comparison or mathematical function."""
        require(opcode, Opcode, "apply: the opcode", "an Opcode")
        shared = self._shared_type(opcode, operands)
        result = t.with_scalar(shared, t.BOOL) if opcode in COMPARISONS else shared
        return self._value(opcode, result, [self._as(operand, shared) for operand in operands])

    def min(self, x: Operand, y: Operand) -> Expr:
        return self.apply(Opcode.MIN, x, y)

    def max(self, x: Operand, y: Operand) -> Expr:
        return self.apply(Opcode.MAX, x, y)

    def fma(self, x: Operand, y: Operand, addend: Operand) -> Expr:
        return self.apply(Opcode.FMA, x, y, addend)

    def clz(self, operand: Expr) -> Expr:
        return self.apply(Opcode.CLZ, operand)

    def sqrt(self, operand: Expr) -> Expr:
        return self.apply(Opcode.SQRT, operand)

    def rsqrt(self, operand: Expr) -> Expr:
        return self.apply(Opcode.RSQRT, operand)

    def exp(self, operand: Expr) -> Expr:
        return self.apply(Opcode.EXP, operand)

    def exp2(self, operand: Expr) -> Expr:
        return self.apply(Opcode.EXP2, operand)

    def log(self, operand: Expr) -> Expr:
        return self.apply(Opcode.LOG, operand)

    def log2(self, operand: Expr) -> Expr:
        return self.apply(Opcode.LOG2, operand)

    def sin(self, operand: Expr) -> Expr:
        return self.apply(Opcode.SIN, operand)

    def cos(self, operand: Expr) -> Expr:
        return self.apply(Opcode.COS, operand)

    def floor(self, operand: Expr) -> Expr:
        return self.apply(Opcode.FLOOR, operand)

    def ceil(self, operand: Expr) -> Expr:
        return self.apply(Opcode.CEIL, operand)

    def trunc(self, operand: Expr) -> Expr:
        return self.apply(Opcode.TRUNC, operand)

    def round(self, operand: Expr) -> Expr:
        return self.apply(Opcode.ROUND, operand)

    def _id(self, kind: Id, dimension: int) -> Expr:
        require(dimension, Integral, f"{kind}: the dimension", "0, 1 or 2")
        if dimension not in range(3):
            self.fail(f"{kind}: the dimension is 0, 1 or 2, not {dimension}")
        return self._value(Opcode.ID, t.U32, (), (kind, int(dimension)))

    def global_id(self, dimension: int = 0) -> Expr:
        return self._id(Id.GLOBAL_ID, dimension)

    def local_id(self, dimension: int = 0) -> Expr:
        return self._id(Id.LOCAL_ID, dimension)

    def workgroup_id(self, dimension: int = 0) -> Expr:
        return self._id(Id.WORKGROUP_ID, dimension)

    def workgroup_count(self, dimension: int = 0) -> Expr:
        return self._id(Id.WORKGROUP_COUNT, dimension)

    def _in_f32(self, name: str, x: Expr) -> Expr:
        _require_value(x, f"{name}: the operand")
        scalar = t.scalar_of(x.type)
        if scalar is None or scalar.kind != "float":
            self.fail(f"{name}: takes float operands, not {x.type}")
        if scalar == t.F64:
            raise NotSupportedError(f"{self.location}: {name}: f64 is not supported; convert to f32")
        return x.to(t.F32)

    def tanh(self, operand: Expr) -> Expr:
        return maths.tanh(self, self._in_f32("tanh", operand)).to(t.element_of(operand.type))

    def erf(self, operand: Expr) -> Expr:
        return maths.erf(self, self._in_f32("erf", operand)).to(t.element_of(operand.type))

    def pow(self, base: Expr, exponent: Operand) -> Expr:
        """As C's `pow`: a negative base needs a whole exponent."""
        x = self._in_f32("pow", base)
        y = self._in_f32("pow", exponent) if isinstance(exponent, Expr) else self.constant(exponent, x.type)
        return maths.power(self, x, y, self.constant(float("inf"), t.F32)).to(t.element_of(base.type))

    def select(self, condition: Expr, if_true: Operand, if_false: Operand) -> Expr:
        shared = self._shared_type("select", (if_true, if_false))
        if isinstance(shared, t.Scalar) and isinstance(condition, Expr):
            shared = t.with_scalar(condition.type, shared)
        return self._value(
            Opcode.SELECT, shared, [self._as(condition, t.BOOL), self._as(if_true, shared), self._as(if_false, shared)]
        )

    def cast(self, opcode: Opcode, value: Expr, scalar: t.Scalar) -> Expr:
        require(scalar, t.Scalar | t.Vector, f"{opcode}: the new type", "a scalar type, such as F32")
        result = t.with_scalar(value.type, scalar.element if isinstance(scalar, t.Vector) else scalar)
        return Expr(self, value.value) if result == value.type else self._value(opcode, result, [value.value])

    def construct(self, of: t.Vector | t.Array | t.Struct, *members: Operand) -> Expr:
        require(of, t.Vector | t.Array | t.Struct, "construct: the type", "a vector, array or struct")
        wanted = t.members_of(of)
        if len(members) != len(wanted):
            self.fail(f"construct: {of} has {len(wanted)} members, not {len(members)}")
        return self._value(Opcode.CONSTRUCT, of, list(map(self._as, members, wanted)))

    def extract(self, whole: Expr, *path: Index) -> Expr:
        _require_value(whole, "extract: the whole")
        for step in path:
            require(step, Expr | Integral | str, "extract: a member", "picked by an int or a field's name")
            index = self._field(whole.type, step) if isinstance(step, str) else step
            if isinstance(index, Expr):
                self.fail("extract: a value's member is picked by a Python int; for a computed index, use a variable")
            index = int(index)
            member = t.member_of(whole.type, index) or self.fail(f"extract: {whole.type} has no member at {index}")
            whole = self._value(Opcode.EXTRACT, member, [whole.value], index)
        return whole

    def _field(self, of: t.Type, name: str) -> int:
        names = [*dict(of.fields)] if isinstance(of, t.Struct) else list("xyzw") * isinstance(of, t.Vector)
        return names.index(name) if name in names else self.fail(f"{of} has no field '{name}'")

    def call(self, callee: "Function | Builder", *arguments: Operand) -> Any:
        """Gives an `Expr`, or None for a function without a result."""
        function = callee.built if isinstance(callee, Builder) else callee
        require(function, Function, "call: the callee", "a Function or its Builder")
        if len(arguments) != len(function.parameters):
            self.fail(f"call: '{function.name}' takes {len(function.parameters)} arguments, not {len(arguments)}")
        values = list(map(self._as, arguments, [parameter.type for parameter in function.parameters]))
        result = Value(function.result_type) if function.result_type else None
        self._add(Opcode.CALL, values, result, function)
        return result and Expr(self, result)

    # Memory

    def _place(self, opcode: Opcode, memory: Expr, path: Sequence[Index]) -> tuple[list[Value], t.DataType]:
        _require_value(memory, f"{opcode}: the memory")
        require(path, tuple | list, f"{opcode}: the path", "a tuple of indexes")
        indexes: list[Value] = []
        try:
            for step in path:
                index = self._field(type_at(memory.value, indexes), step) if isinstance(step, str) else step
                indexes.append(self._as(index, t.U32))
            return [memory.value, *indexes], type_at(memory.value, indexes)
        except Mistyped as error:
            self.fail(f"{opcode}: {error}")

    def load(self, memory: Expr, *path: Index) -> Expr:
        place, reached = self._place(Opcode.LOAD, memory, path)
        return self._value(Opcode.LOAD, reached, place)

    def store(self, memory: Expr, path: Sequence[Index], value: Operand) -> None:
        place, reached = self._place(Opcode.STORE, memory, path)
        self._add(Opcode.STORE, [*place, self._as(value, reached)])

    def atomic(self, kind: Atomic | str, memory: Expr, path: Index | tuple[Index, ...], *values: Operand) -> Expr:
        """The old value. `compare_exchange` takes the expected value and the new one."""
        require(kind, str, "atomic: the kind", "an Atomic or its name")
        if kind not in list(Atomic) or len(values) != 1 + (kind == Atomic.COMPARE_EXCHANGE):
            self.fail(f"atomic: expected one of {', '.join(Atomic)} with its values, found '{kind}' with {len(values)}")
        place, reached = self._place(Opcode.ATOMIC, memory, path if isinstance(path, tuple) else (path,))
        return self._value(
            Opcode.ATOMIC, reached, [*place, *(self._as(value, reached) for value in values)], Atomic(kind)
        )

    def barrier(self) -> None:
        self._add(Opcode.BARRIER)

    # Control flow

    def _two_regions(self, opcode: Opcode, *operands: Value) -> Sequence[Region]:
        operation = self._add(opcode, operands)
        operation.regions = (Region(), Region())
        return operation.regions

    @contextmanager
    def _inside(self, region: Region) -> Iterator[None]:
        outer, self._region = self._region, region
        try:
            yield
        finally:
            self._region = outer

    @contextmanager
    def if_(self, condition: Expr) -> Iterator[None]:
        with self._inside(self._two_regions(Opcode.IF, self._as(condition, t.BOOL))[0]):
            yield

    @contextmanager
    def else_(self) -> Iterator[None]:
        last = self._region.operations[-1:]
        if not last or last[0].opcode is not Opcode.IF or last[0].regions[1].operations:
            self.fail("else_() must come right after an if_()")
        with self._inside(last[0].regions[1]):
            yield

    @contextmanager
    def loop(self) -> Iterator[None]:
        """Repeats until `break_`."""
        with self._inside(self._two_regions(Opcode.LOOP)[0]):
            yield

    def for_range(self, start: Operand, stop: Operand | None = None, step: Operand = 1) -> CountedLoop:
        """As Python's `range`. If all are Python ints it counts in u32, or in i32 if one is negative."""
        start, stop = (0, start) if stop is None else (start, stop)
        return CountedLoop(self, self._counted(start, stop, step))

    @contextmanager
    def _counted(self, start: Operand, stop: Operand, step: Operand) -> Iterator[Expr]:
        bounds = start, stop, step
        for bound in bounds:
            require(bound, Expr | Real, "for_range: each of start, stop and step", "an integer")
        negative = any(not isinstance(bound, Expr) and bound < 0 for bound in bounds)
        of = next((bound.type for bound in bounds if isinstance(bound, Expr)), t.I32 if negative else t.U32)
        if not (isinstance(of, t.Scalar) and of.is_integer):
            self.fail(f"for_range: counts in integers, not {of}")
        if not isinstance(step, Expr) and step == 0:
            self.fail("for_range: the step is 0")
        counter = self.variable(of, start)
        body, stepping = self._two_regions(Opcode.LOOP)
        with self._inside(stepping):
            counter.store(self._next_index(counter.load(), stop, step))
        with self._inside(body):
            index = counter.load()
            with self.if_(self._is_done(index, stop, step)):
                self.break_()
            yield index

    def _is_done(self, index: Expr, stop: Operand, step: Operand) -> Expr:
        if isinstance(step, Expr):
            return self.select(step < 0, index <= stop, index >= stop) | (step == 0)
        return index <= stop if step < 0 else index >= stop

    def _next_index(self, index: Expr, stop: Operand, step: Operand) -> Expr:
        """The next index, or `stop` where a step past that could wrap."""
        unsigned = t.Scalar("uint", t.element_of(index.type).bits)
        if isinstance(step, Expr):
            distance = self.select(step < 0, index - stop, stop - index).bitcast(unsigned)
            return self.select(distance > abs(step).bitcast(unsigned), index + step, stop)
        following = index - -step if step < 0 else index + step
        if abs(step) == 1:
            return following
        return self.select((index - stop if step < 0 else stop - index).bitcast(unsigned) > abs(step), following, stop)

    def break_(self) -> None:
        self._add(Opcode.BREAK)

    def continue_(self) -> None:
        self._add(Opcode.CONTINUE)

    def return_(self, value: Operand | None = None) -> None:
        if value is not None and self.built.result_type is None:
            self.fail(f"return: '{self.built.name}' has no result")
        self._add(Opcode.RETURN, [] if value is None else [self._as(value, self.built.result_type or t.BOOL)])
