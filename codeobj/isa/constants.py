"""Constants in source operands: those that have a code of their own, and literals that follow the instruction."""

import struct

INTEGERS = {**{128 + value: value for value in range(65)}, **{192 - value: value for value in range(-16, 0)}}
FLOATS = range(240, 249)
LITERAL, LITERAL64 = 255, 254
_NAMES = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"]
_NAMES64 = [*_NAMES[:-1], "0.15915494309189532"]
_F16 = [int.from_bytes(struct.pack(">e", float(name))) for name in _NAMES]
_F32 = [int.from_bytes(struct.pack(">f", float(name))) for name in _NAMES]
_F64 = [*(int.from_bytes(struct.pack(">d", float(name))) for name in _NAMES[:-1]), 0x3FC45F306DC9C882]
_BF16 = [bits >> 16 for bits in _F32]
# For each type of operand: how many bits of a literal count, and the values for which a float's code would have done.
_SHORTER = {
    "b32": (32, _F32), "i16": (32, _F32), "v2i16": (32, _F32), "f16": (16, _F16), "bf16": (16, _BF16),
    "v2f16": (32, _F16), "v2bf16": (32, _BF16), "splat": (32, _F16), "i64": (64, _F64),
}  # fmt: skip


def signed(value: int, width: int) -> int:
    value &= (1 << width) - 1
    return value - (value >> width - 1 << width)


def inline_text(code: int, kind: str) -> str:
    if code in INTEGERS:
        return str(INTEGERS[code])
    index = FLOATS.index(code)
    if kind in ("i16", "v2literal"):
        return hex((_F16 if kind == "i16" else _F32)[index])
    return (_NAMES64 if kind in ("i64", "f64") else _NAMES)[index]


def literal_text(value: int, kind: str, generation: int) -> str:
    """`lit(…)` marks a literal that an assembler would otherwise turn into a code."""
    value &= 0xFFFFFFFF
    if kind == "f64":
        return double_text(value << 32)
    if kind not in _SHORTER:
        return hex(value) if kind and not _is_small(value, 32) else integer_text(value)
    width, floats = _SHORTER[kind]
    if kind == "splat" and generation >= 11:
        floats = [bits << 16 | bits for bits in floats]
    if _is_small(value, width) or value & (1 << width) - 1 in floats:
        return f"lit({value:#x})"
    return hex(value & 0xFFFF if kind in ("i16", "f16") else value)


def literal64_text(value: int, kind: str) -> str:
    if not value >> 32:
        return f"lit64({value:#x})"
    return double_text(value, shortened=kind == "f64") if kind in ("i64", "f64") else integer_text(value & 0xFFFFFFFF)


def integer_text(value: int) -> str:
    if _is_small(value, 32):
        return str(signed(value, 32))
    return _NAMES[_F32.index(value)] if value in _F32 else hex(value)


def double_text(value: int, shortened: bool = True) -> str:
    if _is_small(value, 64):
        return str(signed(value, 64))
    if value in _F64:
        return _NAMES64[_F64.index(value)]
    return hex(value >> 32 if shortened and not value & 0xFFFFFFFF else value)


def _is_small(value: int, width: int) -> bool:
    return -16 <= signed(value, width) <= 64
