"""Operands that name registers or constants: their text, and the registers that they stand for."""

from functools import cache
from typing import NamedTuple

from hsamd.codeobj.isa import registers
from hsamd.codeobj.isa.constants import FLOATS, INTEGERS, LITERAL, LITERAL64, inline_text, literal64_text, literal_text
from hsamd.codeobj.isa.table import InstructionSet

_PAIRS = {102: "flat_scratch", 104: "xnack_mask", 106: "vcc", 108: "tba", 110: "tma", 126: "exec"}
_VALUES = {
    230: "src_flat_scratch_base_lo", 235: "src_shared_base", 236: "src_shared_limit", 237: "src_private_base",
    238: "src_private_limit", 239: "src_pops_exiting_wave_id", 251: "src_vccz", 252: "src_execz", 253: "src_scc",
}  # fmt: skip
_SINGLE = {
    **{code + half: name + ("_lo", "_hi")[half] for code, name in _PAIRS.items() for half in (0, 1)},
    **_VALUES,
    231: "src_flat_scratch_base_hi",
    254: "src_lds_direct",
}
_TESTED = {"src_vccz": "vcc", "src_execz": "exec", "src_scc": "scc"}
_VGPR, _AGPR = 256, 512
_register_class = cache(InstructionSet.register_class)


class BadOperand(Exception):
    """The bits name nothing, so they are no instruction."""


class Operand(NamedTuple):
    text: str
    registers: int = 0
    is_number: bool = False


def register(
    isa: InstructionSet,
    coding: str,
    size: int,
    bits: int,
    within: str = "",
    constants: str = "",
    literal: int | None = None,
    stated: int = 0,
    negated: int = 0,
    absolute: int = 0,
    extended: int = 0,
    unlike: int = 1,
    element: int = 0,
    bank: int = 0,
) -> Operand:
    """A `size` of 0 means one bit for each lane."""
    if element in (2, 3, 4):  # a matrix of 6-bit or 4-bit numbers needs fewer registers than one of bytes
        size, within = size * (4 if element == 4 else 6) // 8, ""
    bits |= 1 - unlike  # the two results of a dual instruction go to one even and one odd register
    operand = _decode(isa, coding, size or isa.wave // 32, bits, within, constants, bank)
    if operand is None:
        value = stated if literal is None else literal
        if bits & 255 == LITERAL64:
            text = literal64_text(value, constants)
        else:
            text = literal_text(value, constants, isa.generation)
        operand = _number(text, constants)
    if not (negated or absolute or extended):
        return operand
    text = f"|{operand.text}|" if absolute else f"sext({operand.text})" if extended else operand.text
    if negated:
        text = f"neg({text})" if operand.is_number and not absolute else f"-{text}"
    return Operand(text, operand.registers)


def vcc(isa: InstructionSet) -> Operand:
    return _special(isa, "vcc", per_lane=True)


def exported(isa: InstructionSet, bits: int, enabled: int, compressed: int, half: int) -> Operand:
    return numbered("v", half if compressed else bits, 1) if enabled else Operand("off")


def preserved(isa: InstructionSet, bits: int, unused: int) -> Operand:
    """With `UNUSED_PRESERVE`, SDWA reads the register of which it writes a part."""
    return numbered("v", bits, 1) if unused == 2 else Operand("")


def implicit(isa: InstructionSet, name: str) -> int:
    return _special(isa, name, per_lane=name in ("vcc", "exec")).registers


def numbered(file: str, first: int, size: int, bank: int = 0, half: str = "") -> Operand:
    """With a `bank`, the text has the number that is encoded and then the one that is meant."""
    text = f"{file}{first}{half}" if size == 1 else f"{file}[{first}:{first + size - 1}]"
    if not bank:
        return Operand(text, registers.span(file, first, size))
    meant = numbered(file, first + 256 * bank, size, half=half)
    return Operand(f"{text} /*{meant.text}*/", meant.registers)


@cache
def _decode(
    isa: InstructionSet, coding: str, size: int, bits: int, within: str, constants: str, bank: int
) -> Operand | None:
    """None for a literal."""
    code, half = _source_code(coding, bits)
    if code & _VGPR:
        file, first = "a" if code & _AGPR else "v", code & 255
        if file == "a" and first + size > 256:
            raise BadOperand
        return _checked(isa, numbered(file, first, size, bank * (file == "v"), half), within, file, first)
    code &= 255
    first_ttmp = 108 if isa.generation >= 9 else 112
    sgprs = 106 if isa.generation >= 10 else 102
    if code < sgprs or first_ttmp <= code < 124:
        file, first, limit = ("s", code, 106) if code < sgprs else ("ttmp", code - first_ttmp, 16)
        first -= first % (size if size <= 2 else 4)
        if first + size > limit:
            raise BadOperand
        return _checked(isa, numbered(file, first, size), within, file, first)
    if code in INTEGERS or code in FLOATS:
        return _number(inline_text(code, constants), constants)
    if "source" in coding and (code == LITERAL or (code == LITERAL64 and "literal64" in isa.features)):
        return None
    name = _special_name(isa, code, size)
    return _checked(isa, _special(isa, name), within, name, 0)


def _source_code(coding: str, bits: int) -> tuple[int, str]:
    """Every coding is a part of that of source operands. The string names a 16-bit half."""
    match coding:
        case "v" | "av":
            return bits | _VGPR, ""
        case "a":
            return bits | _VGPR | _AGPR, ""
        case "asource":
            return bits | _AGPR, ""
        case "sdwa":
            return bits ^ _VGPR, ""
        case "sdwamask":
            return bits & 127 if bits & 128 else 106, ""
        case "v16" | "source16" if coding == "v16" or bits & _VGPR:
            return bits & 255 | _VGPR, ".h" if bits & 512 else ".l"
        case "v16low" | "source16low" if coding == "v16low" or bits & _VGPR:
            return bits & 127 | _VGPR, ".h" if bits & 128 else ".l"
    return bits, ""


def _special_name(isa: InstructionSet, code: int, size: int) -> str:
    null, m0 = (124, 125) if isa.generation >= 11 else (125, 124)
    known = {**_SINGLE, m0: "m0"} if size == 1 else _PAIRS | _VALUES if size == 2 else {}
    if code != null and code not in known:
        raise BadOperand
    return known.get(code, "null")


def _special(isa: InstructionSet, name: str, per_lane: bool = False) -> Operand:
    if name in _TESTED:
        return Operand(name, implicit(isa, _TESTED[name]))
    if per_lane and isa.wave == 32:
        name += "_lo"
    return Operand(name, registers.special(name))


def _number(text: str, constants: str) -> Operand:
    return Operand(text if constants else f"{text}/*Invalid immediate*/", 0, not text.startswith("lit"))


def _checked(isa: InstructionSet, operand: Operand, within: str, file: str, first: int) -> Operand:
    """Marks a register that the instruction does not take, such as an odd one where pairs must be aligned."""
    if not within or file == "null" or (file.startswith("src_") and file != "src_lds_direct"):
        return operand
    allowed = _register_class(isa, within)
    if file in allowed.special or first in allowed.starts.get(file, ()):
        return operand
    remark = f"/*Invalid register, operand has '{allowed.name}' register class*/"
    return Operand(operand.text + remark, operand.registers)
