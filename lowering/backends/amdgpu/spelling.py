"""The IR's types and constants in LLVM's text.

AMDGPU's data layout is OpenCL C's, as the IR's is, so only bools need care: they are `i1` while they are computed with,
and `i8` in memory, in kernel arguments and inside arrays and structs.
"""

import struct
from typing import NamedTuple

from hsamd.lowering.ir import types as t

FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}
_SPACES = {"workgroup": 3, "private": 5}
GLOBAL_POINTER, CONSTANT_POINTER = "ptr addrspace(1)", "ptr addrspace(4)"


class Typed(NamedTuple):
    """An LLVM value. It prints as an operand does, with its type in front."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def quoted(text: str) -> str:
    encoded = text.encode(errors="backslashreplace")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in encoded) + '"'


def shaped(like: t.Type, element: str) -> str:
    return f"<{like.count} x {element}>" if isinstance(like, t.Vector) else element


def memory_type(of: t.Type) -> str:
    match of:
        case t.Scalar(kind, bits):
            return FLOAT_NAMES[bits] if kind == "float" else f"i{bits}"
        case t.Vector(element):
            return shaped(of, memory_type(element))
        case t.Array(element, count):
            return f"[{count} x {memory_type(element)}]"
        case t.Struct(name):
            return "%" + quoted(f"struct.{name}")
        case t.Variable(_, space):
            return f"ptr addrspace({_SPACES[space]})"
    return GLOBAL_POINTER


def is_bool(of: t.Type) -> bool:
    scalar = t.scalar_of(of)
    return scalar is not None and scalar.kind == "bool"


def value_type(of: t.Type) -> str:
    return shaped(of, "i1") if is_bool(of) else memory_type(of)


def struct_definition(of: t.Struct) -> str:
    return f"{memory_type(of)} = type {{ {', '.join(map(memory_type, t.members_of(of)))} }}"


def overload(of: t.Type) -> str:
    """What ends the name of an intrinsic for this scalar or vector."""
    if isinstance(of, t.Vector):
        return f"v{of.count}{overload(of.element)}"
    assert isinstance(of, t.Scalar)
    return f"{'f' if of.kind == 'float' else 'i'}{of.bits}"


def constant(number: float, of: t.Type) -> Typed:
    """For a vector, the number in every element."""
    if isinstance(of, t.Vector):
        return Typed(value_type(of), f"splat ({constant(number, of.element)})")
    if of == t.F16:
        return Typed("half", "0xH" + struct.pack(">e", number).hex())
    if of == t.F32:  # It is written as the double that equals it.
        (number,) = struct.unpack(">f", struct.pack(">f", number))
    digits = "0x" + struct.pack(">d", number).hex() if of in (t.F32, t.F64) else str(int(number))
    return Typed(value_type(of), digits)
