"""The types that a host can give a value of, and their names in C, OpenCL C, HIP and LLVM."""

import re
from functools import lru_cache
from typing import NamedTuple


class Scalar(NamedTuple):
    name: str
    size: int
    code: str
    """Its letter in the `struct` module."""
    c: str
    ctypes: str
    rust: str


def _integer(bits: int, code: str) -> Scalar:
    sign, prefix = ("i", "") if code.islower() else ("u", "u")
    return Scalar(f"{sign}{bits}", bits // 8, code, f"{prefix}int{bits}_t", f"c_{prefix}int{bits}", f"{sign}{bits}")


BYTE, U16, U32, U64 = _integer(8, "B"), _integer(16, "H"), _integer(32, "I"), _integer(64, "Q")
BOOL = Scalar("bool", 1, "B", "bool", "c_bool", "bool")
POINTER = Scalar("pointer", 8, "Q", "void*", "c_void_p", "*mut ::std::ffi::c_void")
UNSIGNED = {scalar.size: scalar for scalar in (BYTE, U16, U32, U64)}

_OTHER_NAMES = {
    _integer(8, "b"): "char, signed char, int8_t",
    BYTE: "uchar, unsigned char, uint8_t",
    _integer(16, "h"): "short, signed short, int16_t",
    U16: "ushort, unsigned short, uint16_t",
    _integer(32, "i"): "int, signed, signed int, int32_t",
    U32: "uint, unsigned, unsigned int, uint32_t",
    _integer(64, "q"): "long, signed long, long long, longlong, int64_t, ssize_t, ptrdiff_t, intptr_t",
    U64: "ulong, unsigned long, unsigned long long, ulonglong, uint64_t, size_t, uintptr_t",
    # No host language has a portable half, so a struct holds its bits.
    Scalar("f16", 2, "e", U16.c, U16.ctypes, U16.rust): "half, _Float16, __fp16, __half",
    Scalar("f32", 4, "f", "float", "c_float", "f32"): "float",
    Scalar("f64", 8, "d", "double", "c_double", "f64"): "double",
    BOOL: "_Bool",
    POINTER: "ptr",
}
SCALARS = {name: scalar for scalar, others in _OTHER_NAMES.items() for name in (scalar.name, *others.split(", "))}


class HostType(NamedTuple):
    scalar: Scalar
    length: int = 1
    """More than 1 for a vector."""

    def __str__(self) -> str:
        return self.scalar.name + (f"x{self.length}" if self.length > 1 else "")

    def fills(self, size: int) -> bool:
        """OpenCL pads a vector of three to four, and HIP does not."""
        return size == self.scalar.size * self.length or (self.length == 3 and size == self.scalar.size * 4)


@lru_cache(maxsize=1024)
def parse_type(name: str) -> HostType | None:
    """None for a name that says nothing about the bytes, such as a struct's or a typedef's."""
    words = re.sub(r"\b(const|volatile|restrict|__restrict(__)?)\b", " ", name).split()
    name = re.sub(r"\b(short|long) int$", r"\1", " ".join(words))
    if name.endswith("*"):
        return HostType(POINTER)
    if name in SCALARS:
        return HostType(SCALARS[name])
    vector = re.fullmatch(r"(?:([iuf]\d+)x|([a-z_]+))(2|3|4|8|16)", name)
    if vector and (element := SCALARS.get(vector[1] or vector[2])) and element not in (BOOL, POINTER):
        return HostType(element, int(vector[3]))
    return None
