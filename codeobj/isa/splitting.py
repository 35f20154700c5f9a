"""A regular expression that cuts machine code into instructions, several times as fast as decoding could.

It is a guess. The decoder tests each piece, and goes step by step through code in which one does not fit.
"""

import re
from collections.abc import Set

from hsamd.codeobj.isa.constants import LITERAL, LITERAL64
from hsamd.codeobj.isa.table import InstructionSet

Bytes = Set[int]
Shape = tuple[list[Bytes], int]
"""What each of an instruction's first bytes may be, and its size."""


def _with(mask: int, bits: int) -> Bytes:
    return {byte for byte in range(256) if byte & mask == bits}


_ANY, _EVEN, _LOW, _HIGH = _with(0, 0), _with(1, 0), _with(0x80, 0), _with(0x80, 0x80)
_EXTENSIONS = {0xE9, 0xEA, 0xF9, 0xFA}
"""Codes of the first source that announce a word of DPP or SDWA fields."""


def splitter(isa: InstructionSet) -> re.Pattern[bytes]:
    by_size = {words: {top for top, size in enumerate(isa.shortest_sizes) if size == words} for words in (1, 2, 3)}
    marks = {LITERAL64: 12, LITERAL: 8} if "literal64" in isa.features else {LITERAL: 8}
    by_opcode = _longer_by_opcode(isa)
    # Most instructions have the size that their fourth byte implies. Try that first, where nothing speaks against it.
    doubtful = {top for start, _ in by_opcode for top in start[3]}
    plain = "|".join(_pattern([tops - doubtful], 4 * words - 3) for words, tops in by_size.items() if tops)
    options = [_pattern([_ANY - {*marks, *_EXTENSIONS}, _ANY - {*marks}], 3) + f"(?:{plain})"]
    options += [_pattern(start, size) for start, size in by_opcode + _longer_by_source(marks, by_size[1])]
    options += [_pattern([_ANY, _ANY, _ANY, tops], 4 * words) for words, tops in by_size.items() if tops]
    return re.compile("|".join([*options, ".{1,4}"]).encode("latin-1"), re.DOTALL)


def _longer_by_source(marks: dict[int, int], one_word: Bytes) -> list[Shape]:
    vector = {top for top in one_word if top < 0x80}
    two_sources = {top for top in one_word if 0x80 <= top < 0xB0}
    found: list[Shape] = [([_EXTENSIONS, _EVEN, _ANY, vector], 8)]
    for mark, size in marks.items():
        found += [
            ([{mark}, _EVEN, _ANY, vector], size),
            ([{mark}, _ANY, _ANY, two_sources], size),
            ([_ANY, {mark}, _ANY, two_sources], size),
            ([{mark}, _ANY, _HIGH, {0xBE}], size),
            ([{mark}, _ANY, _LOW, {0xBF}], size),
            ([_ANY, {mark}, _LOW, {0xBF}], size),
        ]
    return found


def _longer_by_opcode(isa: InstructionSet) -> list[Shape]:
    generation = isa.generation
    # s_setreg_imm32_b32 shares its fourth byte with an instruction of one word. So do s_fmaak_f32 and s_fmamk_f32.
    found: list[Shape] = [([_ANY, _ANY, _LOW if generation < 10 else _HIGH, {0xB9 if generation > 10 else 0xBA}], 8)]
    if generation >= 11:
        found += [([_ANY, _ANY, _HIGH, {0xA2}], 8), ([_ANY, _ANY, _LOW, {0xA3}], 8)]
    # A matrix instruction takes in the load of its scales that stands before it.
    if "gfx940" in isa.features:
        found.append(([_ANY, _ANY, {0xAC}, {0xD3}], 16))
    if "literal64" in isa.features:
        found.append(([_ANY, _ANY, {0x35, 0x3A}, {0xCC}], 16))
    return found + _with_third_word(generation) if generation >= 10 else found


def _with_third_word(generation: int) -> list[Shape]:
    three_sources = [_ANY, _ANY, _ANY, {0xCC, 0xD4, 0xD5, 0xD6, 0xD7}]
    found: list[Shape] = [
        ([*three_sources, {LITERAL, *_EXTENSIONS}, _EVEN], 12),
        ([*three_sources, _ANY, _with(0xFE, 0xFE), _with(3, 1)], 12),
        ([*three_sources, _ANY, _ANY, _with(0xFC, 0xFC), _with(7, 3)], 12),
    ]
    image, dual = _with(0xFC, 0xF0), _with(0xFC, 0xC8)
    if generation == 10:
        return found + [([_with(6, 2 * words), _ANY, _ANY, image], 8 + 4 * words) for words in (1, 2, 3)]
    if generation == 11:
        found.append(([_with(1, 1), _ANY, _ANY, image], 12))
    return [
        *found,
        ([{LITERAL}, _EVEN, _ANY, dual], 12),
        ([_ANY, _ANY, _ANY, dual, {LITERAL}, _EVEN], 12),
        # Either half may be v_dual_fmaak_f32 or v_dual_fmamk_f32.
        ([_ANY, _ANY, _with(0x3E, 2) | _with(0x3E, 4), dual], 12),
        ([_ANY, _ANY, set(range(0x40, 0xC0)), {0xC8}], 12),
    ]


def _pattern(start: list[Bytes], size: int) -> str:
    return "".join(map(_one_of, start)) + "." * (size - len(start))


def _one_of(values: Bytes) -> str:
    if len(values) == 256:
        return "."
    firsts = sorted(value for value in values if value - 1 not in values)
    lasts = sorted(value for value in values if value + 1 not in values)
    ranges = (re.escape(chr(a)) + f"-{re.escape(chr(b))}" * (a != b) for a, b in zip(firsts, lasts, strict=True))
    return f"[{''.join(ranges)}]"
