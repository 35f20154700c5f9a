"""A small JIT: turns a polynomial into a gfx942 kernel that applies it to every float of an array.

python examples/jit.py polynomial.co 2 0.25 -3    # 2x^2 + 0.25x - 3
"""

import struct
import sys
from pathlib import Path

import hsamd

LOG2_WORKGROUP = 8

# What a wave starts with, given the default `Resources`, and the registers that the code adds.
KERNARG_PTR, WORKGROUP_ID, ARRAY = 0, 2, 4  # s[0:1], s2, s[4:5]
WORKITEM_ID, OFFSET, X, RESULT = 0, 1, 2, 3  # v0 to v3

# A source operand is an SGPR's number, or one of these plus a number.
INTEGER, LITERAL, VGPR = 128, 255, 256
S_LSHL_B32, V_LSHLREV_B32, V_FMAAK_F32, V_ADD_U32 = 0x1C, 0x12, 0x18, 0x34
GLOBAL_LOAD_DWORD, GLOBAL_STORE_DWORD = 0x14, 0x1C
WAIT_FOR_SCALAR_LOADS, WAIT_FOR_VECTOR_LOADS, S_ENDPGM = 0xBF8CC07F, 0xBF8C0F70, 0xBF810000


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def scalar(opcode: int, result: int, left: int, right: int) -> bytes:
    return words(0x80000000 | opcode << 23 | result << 16 | right << 8 | left)


def vector(opcode: int, result: int, left: int, right_vgpr: int) -> bytes:
    return words(opcode << 25 | result << 17 | right_vgpr << 9 | left)


def load_pointer(result: int, base: int, offset: int) -> bytes:
    return words(0xC0060000 | result << 6 | base // 2, offset)


def move_float(result: int, value: float) -> bytes:
    return words(0x7E000200 | result << 17 | LITERAL) + struct.pack("<f", value)


def access_global(opcode: int, base: int, offset: int, *, result: int = 0, data: int = 0) -> bytes:
    return words(0xDC008000 | opcode << 18, result << 24 | base << 16 | data << 8 | offset)


def polynomial(leading: float, *coefficients: float) -> bytes:
    """A loadable code object. The array's length must be a multiple of the workgroup size."""
    code = [
        load_pointer(ARRAY, KERNARG_PTR, 0),
        scalar(S_LSHL_B32, WORKGROUP_ID, WORKGROUP_ID, INTEGER + LOG2_WORKGROUP),
        vector(V_ADD_U32, OFFSET, WORKGROUP_ID, WORKITEM_ID),
        vector(V_LSHLREV_B32, OFFSET, INTEGER + 2, OFFSET),
        words(WAIT_FOR_SCALAR_LOADS),
        access_global(GLOBAL_LOAD_DWORD, ARRAY, OFFSET, result=X),
        move_float(RESULT, leading),
        words(WAIT_FOR_VECTOR_LOADS),
        *(vector(V_FMAAK_F32, RESULT, VGPR + RESULT, X) + struct.pack("<f", value) for value in coefficients),
        access_global(GLOBAL_STORE_DWORD, ARRAY, OFFSET, data=RESULT),
        words(S_ENDPGM),
    ]
    signature = hsamd.KernelSignature("polynomial", ["global float* values"], reqd_workgroup_size=1 << LOG2_WORKGROUP)
    resources = hsamd.Resources(vgprs=RESULT + 1, sgprs=ARRAY + 2)
    return hsamd.emit(hsamd.KernelSpec(signature, resources, b"".join(code)), "gfx942")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    Path(sys.argv[1]).write_bytes(polynomial(*map(float, sys.argv[2:])))
