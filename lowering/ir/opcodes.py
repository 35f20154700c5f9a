"""The operations, and what each means."""

from enum import StrEnum, auto


class Opcode(StrEnum):
    """Arithmetic takes scalars or vectors, all of one type. That type says whether it is signed or floating."""

    CONSTANT = auto()
    """A scalar; the attribute is its bool, int or float."""
    ADD = auto()
    """Integer arithmetic wraps."""
    SUB = auto()
    MUL = auto()
    DIV = auto()
    """Integers are truncated towards zero. Dividing one by zero, or the least by -1, gives no defined result."""
    REM = auto()
    """Integers only; it has the sign of the dividend."""
    MIN = auto()
    """Of a number and a NaN, the number."""
    MAX = auto()
    NEG = auto()
    ABS = auto()
    AND = auto()
    """Integers or bools."""
    OR = auto()
    XOR = auto()
    NOT = auto()
    SHL = auto()
    """By the amount modulo the width."""
    SHR = auto()
    """Arithmetic if the type is signed."""
    CLZ = auto()
    """The leading zero bits of a 32-bit integer; 32 for 0."""
    EQ = auto()
    """Comparisons give bools in the operands' shape. Only `ne` is true of a NaN."""
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    SELECT = auto()
    """A condition, then two scalars or vectors. The condition is a bool, or bools in their shape."""
    CONVERT = auto()
    """As in C. A float that does not fit the integer type gives no defined result."""
    BITCAST = auto()
    """Between scalars, or vectors of one length, with equally wide elements that are not bools."""
    SQRT = auto()
    RSQRT = auto()
    EXP = auto()
    EXP2 = auto()
    LOG = auto()
    LOG2 = auto()
    SIN = auto()
    COS = auto()
    FLOOR = auto()
    CEIL = auto()
    TRUNC = auto()
    ROUND = auto()
    """Halves go to the even neighbour."""
    FMA = auto()
    """a * b + c, with one rounding or two."""
    CONSTRUCT = auto()
    """A vector, array or struct from all its members."""
    EXTRACT = auto()
    """The member at the index in the attribute."""
    VARIABLE = auto()
    """Private memory, with no defined contents until it is stored to."""
    LOAD = auto()
    """Operands: a buffer or variable, then integer indexes. The index of a struct's field is a constant."""
    STORE = auto()
    """The same, then the value."""
    ATOMIC = auto()
    """As a store, with an `Atomic` as attribute, on a 32- or 64-bit integer. Relaxed; gives the old value."""
    BARRIER = auto()
    """All work-items of the workgroup wait, and then see each other's stores. All must reach it, or none."""
    ID = auto()
    """A u32; the attribute is an `Id` and a dimension from 0 to 2."""
    CALL = auto()
    """The attribute is the `Function`."""
    IF = auto()
    """A bool, and two regions: then and else."""
    LOOP = auto()
    """Two regions, repeated until a `break`: the body, and a step without control flow, to which `continue` leads."""
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


class Atomic(StrEnum):
    ADD = auto()
    MIN = auto()
    MAX = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    EXCHANGE = auto()
    COMPARE_EXCHANGE = auto()
    """Has two values: the expected one, then the new one."""


class Id(StrEnum):
    GLOBAL_ID = auto()
    LOCAL_ID = auto()
    WORKGROUP_ID = auto()
    WORKGROUP_COUNT = auto()


_INTEGERS = ("int", "uint")
_NUMBERS = (*_INTEGERS, "float")


def _each(names: str, arity: int, kinds: tuple[str, ...]) -> dict[Opcode, tuple[int, tuple[str, ...]]]:
    return {Opcode(name): (arity, kinds) for name in names.split()}


COMPARISONS = _each("eq ne", 2, (*_NUMBERS, "bool")) | _each("lt le gt ge", 2, _NUMBERS)
ELEMENTWISE = (
    COMPARISONS
    | _each("add sub mul div min max", 2, _NUMBERS)
    | _each("neg abs", 1, _NUMBERS)
    | _each("rem shl shr", 2, _INTEGERS)
    | _each("clz", 1, _INTEGERS)
    | _each("and or xor", 2, (*_INTEGERS, "bool"))
    | _each("not", 1, (*_INTEGERS, "bool"))
    | _each("sqrt rsqrt exp exp2 log log2 sin cos floor ceil trunc round", 1, ("float",))
    | _each("fma", 3, ("float",))
)
"""The number of operands, and the kinds of scalar that they may have."""
TERMINATORS = (Opcode.BREAK, Opcode.CONTINUE, Opcode.RETURN)
TRANSCENDENTAL = (Opcode.EXP, Opcode.EXP2, Opcode.LOG, Opcode.LOG2, Opcode.SIN, Opcode.COS)
"""No target has these in f64."""
