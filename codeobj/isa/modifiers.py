"""The text of fields that modify an instruction. Each function is a style that the tables name."""

from hsamd.codeobj.isa.constants import integer_text, signed as sign_extended
from hsamd.codeobj.isa.images import DIMENSIONS
from hsamd.codeobj.isa.table import InstructionSet

_SELECTIONS = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"]
_MATRIX_NAMES = {
    "fmt": ["", "FMT_BF8", "FMT_FP6", "FMT_BF6", "FMT_FP4"],
    "scale": ["", "SCALE_ROW1"],
    "scale_fmt": ["", "SCALE_FMT_E5M3", "SCALE_FMT_E4M3"],
}
_HINTS = {
    "load": ["", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""],
    "store": ["", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"],
    "atomic": ["", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "CASCADE_RT", "CASCADE_NT", "CASCADE_NT"],
}
_ROW_MOVES = {0x100: "row_shl", 0x110: "row_shr", 0x120: "row_ror"}
_WAVE_MOVES = {
    0x130: "wave_shl:1", 0x134: "wave_rol:1", 0x138: "wave_shr:1", 0x13C: "wave_ror:1",
    0x142: "row_bcast:15", 0x143: "row_bcast:31",
}  # fmt: skip


def flag(isa: InstructionSet, bits: int, name: str) -> str:
    return f" {name}" if bits else ""


def number(isa: InstructionSet, bits: int, name: str, hexadecimal: int = 0, always: int = 0, signed: int = 0) -> str:
    value = (
        sign_extended(bits, signed) if signed else bits & 0xFFFF if name == "offset" and isa.generation < 12 else bits
    )
    return f" {name}:{hex(value) if hexadecimal else value}" if bits or always else ""


def integer(isa: InstructionSet, bits: int) -> str:
    return integer_text(bits)


def hexadecimal(isa: InstructionSet, bits: int) -> str:
    return hex(bits)


def double(isa: InstructionSet, bits: int) -> str:
    return f"lit64({bits:#x})" if not bits >> 32 else hex(bits if bits & 0xFFFFFFFF else bits >> 32)


def branch(isa: InstructionSet, bits: int) -> str:
    return str(bits)


def exit_code(isa: InstructionSet, bits: int) -> str:
    return f" {bits}" if bits else ""


def scalar_offset(isa: InstructionSet, bits: int, signed: int, named: int) -> str:
    return " offset:" * named + hex(sign_extended(bits, signed) if signed else bits & 0xFFFFF)


def packed(isa: InstructionSet, bits: int, name: str, count: int, usual: int) -> str:
    return "" if bits == usual else f" {name}:[{_digits(bits, count, 1)}]"


def negations(isa: InstructionSet, bits: int) -> str:
    return packed(isa, bits, "neg", 3, 0)


def output_modifier(isa: InstructionSet, bits: int) -> str:
    return ["", " mul:2", " mul:4", " div:2"][bits]


def bitop3(isa: InstructionSet, bits: int) -> str:
    return number(isa, bits, "bitop3", hexadecimal=bits > 10)


def selection(isa: InstructionSet, bits: int, name: str) -> str:
    return f"{name}:{named(_SELECTIONS, bits)}"


def unused_bits(isa: InstructionSet, bits: int) -> str:
    return "dst_unused:" + named(["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"], bits)


def matrix(isa: InstructionSet, bits: int, name: str) -> str:
    names = [f"MATRIX_{ending}" for ending in _MATRIX_NAMES[name.split("_", 2)[2]]]
    return f" {name}:{named(names, bits)}" if bits else ""


def dimension(isa: InstructionSet, bits: int) -> str:
    return f" dim:SQ_RSRC_IMG_{DIMENSIONS[bits][0]}"


def r128(isa: InstructionSet, bits: int) -> str:
    return flag(isa, bits, "a16" if "r128-is-a16" in isa.features else "r128")


def attribute(isa: InstructionSet, bits: int) -> str:
    return f"attr{bits}"


def channel(isa: InstructionSet, bits: int) -> str:
    return "." + "xyzw"[bits]


def slot(isa: InstructionSet, bits: int) -> str:
    return named(["p10", "p20", "p0"], bits, f"invalid_param_{bits}")


def target(isa: InstructionSet, bits: int) -> str:
    return " " + isa.names["target"].get(bits, f"invalid_target_{bits}")


def buffer_format(isa: InstructionSet, bits: int) -> str:
    name = isa.names["format"].get(bits)
    return "" if bits == 1 else f" format:[{name}]" if name else f" format:{bits}"


def cache_policy(isa: InstructionSet, bits: int, use: str) -> str:
    if isa.generation >= 12:
        scope = bits >> 3 & 3
        scope_text = f" scope:SCOPE_{['CU', 'SE', 'DEV', 'SYS'][scope]}" if scope else ""
        hint = _temporal_hint(bits & 7, scope, "load" if use == "scalar" else use)
        return flag(isa, bits & 2048, "scale_offset") + hint + scope_text + flag(isa, bits & 32, "nv")
    names = {
        1: "glc",
        2: "slc",
        4: "dlc" if isa.generation >= 10 else "",
        16: "scc" if "gfx90a" in isa.features else "",
    }
    if "gfx940" in isa.features:
        names |= {1: "glc" if use == "scalar" else "sc0", 2: "nt", 16: "sc1"}
    return "".join(f" {name}" for bit, name in names.items() if bits & bit and name)


def _temporal_hint(hint: int, scope: int, use: str) -> str:
    if not hint:
        return ""
    name = _HINTS[use][hint]
    if use == "atomic":
        return " th:TH_ATOMIC_" + (hex(hint) if hint & 4 and scope < 2 else name)
    if hint == 3 and scope == 3:
        name = "BYPASS"
    return f" th:TH_{use.upper()}_{name}" if name else f" th:{hint:#x}"


def dpp8(isa: InstructionSet, bits: int) -> str:
    return f"dpp8:[{_digits(bits, 8, 3)}]"


def dpp(isa: InstructionSet, bits: int, wide: int = 0) -> str:
    group, count, is_rdna = bits & ~15, bits & 15, isa.generation >= 10
    share = "row_share" if is_rdna else "row_newbcast"
    if wide and group != 0x150 and (is_rdna or "gfx90a" in isa.features):
        return f" /* DP ALU dpp only supports {share} */"
    if bits < 0x100:
        return f"quad_perm:[{_digits(bits, 4, 2)}]"
    if group in _ROW_MOVES and count:
        return f"{_ROW_MOVES[group]}:{count}"
    if move := _WAVE_MOVES.get(bits):
        return f"/* {move.partition(':')[0]} is not supported starting from GFX10 */" if is_rdna else move
    if group == 0x150:
        is_known = is_rdna or "gfx90a" in isa.features
        remark = " /* row_newbcast/row_share is not supported on ASICs earlier than GFX90A/GFX10 */"
        return f"{share}:{count}" if is_known else remark
    if group == 0x160:
        return f"row_xmask:{count}" if is_rdna else "/* row_xmask is not supported on ASICs earlier than GFX10 */"
    return {0x140: "row_mirror", 0x141: "row_half_mirror"}.get(bits, "/* Invalid dpp_ctrl value */")


def swizzle(isa: InstructionSet, bits: int) -> str:
    pattern = _swizzle_pattern(bits, isa.generation)
    return "" if not bits else f" offset:swizzle({pattern})" if pattern else f" offset:{bits}"


def _swizzle_pattern(bits: int, generation: int) -> str | None:
    keep, force, flip = bits & 31, bits >> 5 & 31, bits >> 10 & 31
    if bits >= 0xC000 and generation >= 9:
        return f"FFT,{keep}" if bits >= 0xE000 else f"ROTATE,{flip & 1},{force}"
    if bits >= 0x8000:
        return f"QUAD_PERM,{_digits(bits, 4, 2)}" if bits >> 8 == 0x80 else None
    if keep == 31 and not force and flip.bit_count() == 1:
        return f"SWAP,{flip}"
    if keep == 31 and not force and flip and (flip + 1).bit_count() == 1:
        return f"REVERSE,{flip + 1}"
    if (group := 32 - keep) > max(force, 1) and group.bit_count() == 1 and not flip:
        return f"BROADCAST,{group},{force}"
    # Each bit of a lane's number is set to 0 or 1, preserved, or inverted.
    letters = ("01pi"[((force ^ flip) >> bit & 1) + 2 * ((keep & ~force) >> bit & 1)] for bit in range(4, -1, -1))
    return f'BITMASK_PERM,"{"".join(letters)}"'


def named(names: list[str], value: int, otherwise: str = "") -> str:
    return names[value] if value < len(names) else otherwise or str(value)


def _digits(bits: int, count: int, width: int) -> str:
    return ",".join(str(bits >> width * index & (1 << width) - 1) for index in range(count))
