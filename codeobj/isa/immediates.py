"""The 16-bit operands of scalar instructions that hold several fields: waits, messages and hardware registers."""

from typing import NamedTuple

from hsamd.codeobj.isa.modifiers import named
from hsamd.codeobj.isa.table import InstructionSet

# Each with its lowest bit and its greatest value, which waits for nothing.
_DEPENDENCIES = {
    "hold_cnt": (7, 1), "sa_sdst": (0, 1), "va_vdst": (12, 15), "va_sdst": (9, 7),
    "va_ssrc": (8, 1), "va_vcc": (1, 1), "vm_vsrc": (2, 7),
}  # fmt: skip
_DELAYS = [
    "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2",
    "TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
]  # fmt: skip
_SKIPS = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"]
_VERSIONS = {0: "UC_VERSION_GFX7", 4: "UC_VERSION_GFX10", 6: "UC_VERSION_GFX11", 9: "UC_VERSION_GFX12"}


class WaitCounts(NamedTuple):
    vmcnt: int
    expcnt: int
    lgkmcnt: int


def wait_counts(isa: InstructionSet, bits: int) -> WaitCounts:
    """The fields of `s_waitcnt`. All bits set give the counts that wait for nothing."""
    if isa.generation >= 11:
        return WaitCounts(bits >> 10 & 63, bits & 7, bits >> 4 & 63)
    high = bits >> 14 & 3 if isa.generation >= 9 else 0
    return WaitCounts(bits & 15 | high << 4, bits >> 4 & 7, bits >> 8 & (63 if isa.generation == 10 else 15))


def waitcnt(isa: InstructionSet, bits: int) -> str:
    return _counters(wait_counts(isa, bits)._asdict(), wait_counts(isa, 0xFFFF)._asdict())


def dependencies(isa: InstructionSet, bits: int) -> str:
    fields = {
        name: field for name, field in _DEPENDENCIES.items() if name != "hold_cnt" or "hold-count" in isa.features
    }
    if bits & ~sum(greatest << shift for shift, greatest in fields.values()):
        return hex(bits)
    values = {f"depctr_{name}": bits >> shift & greatest for name, (shift, greatest) in fields.items()}
    return _counters(values, {f"depctr_{name}": greatest for name, (_, greatest) in fields.items()})


def _counters(values: dict[str, int], idle: dict[str, int]) -> str:
    shown = [name for name in values if values[name] != idle[name]] or list(values)
    return " ".join(f"{name}({values[name]})" for name in shown)


def delay(isa: InstructionSet, bits: int) -> str:
    fields = [
        ("instid0", bits & 15, _DELAYS),
        ("instskip", bits >> 4 & 7, _SKIPS),
        ("instid1", bits >> 7 & 15, _DELAYS),
    ]
    shown = [
        f"{name}({named(names, value, '/* invalid ' + name.rstrip('01') + ' value */')})"
        for name, value, names in fields
        if value
    ]
    return " | ".join(shown) or "0"


def hwreg(isa: InstructionSet, bits: int) -> str:
    offset, width = bits >> 6 & 31, (bits >> 11) + 1
    part = "" if (offset, width) == (0, 32) else f", {offset}, {width}"
    return f"hwreg({isa.names['hwreg'].get(bits & 63, bits & 63)}{part})"


def message(isa: InstructionSet, bits: int) -> str:
    meant = bits & (0xFF if isa.generation >= 11 else 0x37F)
    if name := isa.names["message"].get(meant):
        return f"sendmsg({name})"
    parts = (bits, 0, 0) if isa.generation >= 11 else (bits & 15, bits >> 4 & 7, bits >> 8)
    return f"sendmsg{parts}" if meant == bits else str(bits)


def index_mode(isa: InstructionSet, bits: int) -> str:
    modes = [name for bit, name in enumerate(["SRC0", "SRC1", "SRC2", "DST"]) if bits >> bit & 1]
    return hex(bits) if bits > 15 else f"gpr_idx({','.join(modes)})"


def version(isa: InstructionSet, bits: int) -> str:
    if bits & 0x1F00:
        return hex(bits)
    text = _VERSIONS.get(bits & 255, str(bits & 255))
    for bit, name in enumerate(["W64", "W32", "MDP"], 13):
        if bits >> bit & 1:
            text = f"({text})|UC_VERSION_{name}_BIT" if "|" in text else f"{text}|UC_VERSION_{name}_BIT"
    return text
