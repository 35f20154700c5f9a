"""Turns the record of one instruction into a form: its fixed bits, what it does, its text and its operands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from operands import Bits, Operands
from records import Record, Records, Variant, names

# LLVM's decoder tables in the order in which it tries them, each with the feature that it needs.
NAMESPACES = {
    "GFX10_B": "FeatureGFX10_BEncoding",
    "GFX80_UNPACKED": "FeatureUnpackedD16VMem",
    "GFX950": "FeatureGFX950Insts",
    "GFX9_DL": "FeatureFmaMixInsts",
    "GFX940": "FeatureGFX940Insts",
    "GFX90A": "FeatureGFX90AInsts",
    "GFX8": "FeatureGCN3Encoding",
    "AMDGPU": "FeatureGFX8Insts",
    "GFX9": "FeatureGFX9",
    "GFX10": "FeatureGFX10",
    **dict.fromkeys(["GFX1250", "GFX1250_FAKE16"], "FeatureGFX1250Insts"),
    **dict.fromkeys(["GFX12", "GFX12_FAKE16", "GFX12W64"], "FeatureGFX12"),
    **dict.fromkeys(["GFX11", "GFX11_FAKE16", "GFX11W64"], "FeatureGFX11"),
}
# The first that fits: a flag of the record, and the kind.
KINDS = {
    **dict.fromkeys(["IsMAI", "IsWMMA", "IsSWMMAC"], "matrix"),
    "SMRD": "smem",
    **dict.fromkeys(["DS", "LDSDIR"], "lds"),
    "FlatGlobal": "global",
    "FlatScratch": "scratch",
    "FLAT": "flat",
    **dict.fromkeys(["MUBUF", "MTBUF"], "buffer"),
    **dict.fromkeys(["MIMG", "VIMAGE", "VSAMPLE"], "image"),
    "TENSOR_CNT": "global",
    "EXP": "export",
    "SALU": "salu",
}
FLOWS = {
    r"s_endpgm.*": "end",
    r"s_branch|s_add_pc_i64": "jump",
    r"s_set_?pc_.*|s_rfe.*|s_cbranch_(join|g_fork)": "indirect",
    r"s_cbranch.*|s_subvector_loop.*": "branch",
    r"s_call.*|s_swap_?pc.*": "call",
    r"s_trap": "trap",
    r"s_code_end|v_illegal": "fault",
}
TRAITS = {
    "VM_CNT": "vmcnt",
    "LGKM_CNT": "lgkmcnt",
    "EXP_CNT": "expcnt",
    "ASYNC_CNT": "asynccnt",
    "TENSOR_CNT": "tensorcnt",
    "isTerminator": "terminator",
}
IMPLICIT = {"EXEC": "exec", "VCC": "vcc", "SCC": "scc", "M0": "m0", "MODE": "mode", "FLAT_SCR": "flat_scratch"}
DPP8_MARKS = (0xE9, 0xEA)


class Form(NamedTuple):
    rank: int
    """Of two forms that match, the longer wins, then the lower rank, then the one with more fixed bits."""
    size: int
    mask: int
    bits: int
    mnemonic: str
    layout: str
    classes: frozenset[str]


_known: dict[tuple[str, str], list[Form]] = {}


def forms_of(records: Records, variant: Variant) -> list[Form]:
    forms = []
    for record in records.instructions:
        if record["DecoderNamespace"] == "GFX9_DL" and variant.generation > 9:
            continue  # LLVM tries these on later GPUs too, which have them under another encoding
        if NAMESPACES.get(record["DecoderNamespace"]) in variant.features and records.allows(record, variant):
            key = record["!name"], variant.table
            if key not in _known:
                _known[key] = list(_forms(records, record, variant))
            forms += _known[key]
    return forms


def _forms(records: Records, record: Record, variant: Variant) -> Iterator[Form]:
    operands = Operands(records, record, variant)
    mnemonic, text = _text(record, operands)
    first = mnemonic.split()[0]
    text, lines = operands.describe(text, first)
    flow = next((flow for pattern, flow in FLOWS.items() if re.fullmatch(pattern, first)), "next")
    facts = [_kind(record, first, flow), flow, *_traits(record, first), *_implicit(record, text)]
    layout = "\n".join([" is " + " ".join(facts), f" text{text.rstrip()}", *lines])
    rank = list(NAMESPACES).index(record["DecoderNamespace"])
    for mask, bits in _fixed_bits(record, operands, variant):
        assert mask >> 26 & 63 == 63, "sections go by these bits"
        yield Form(rank, operands.size, mask, bits, mnemonic, layout, frozenset(operands.classes))


def _fixed_bits(record: Record, operands: Operands, variant: Variant) -> Iterator[tuple[int, int]]:
    mask, bits = operands.mask, operands.bits
    is_buffer = record["MUBUF"] or record["MTBUF"] or (record["SMRD"] and record.get("is_buffer"))
    if variant.generation >= 12 and is_buffer and "offset" in operands.fields:
        mask |= 1 << operands.fields["offset"].places[23]  # a negative offset is no instruction
    if "dpp8" in operands.types:
        mark: Bits = operands.fields["fi"]
        for value in DPP8_MARKS:
            yield mask | mark.spread(511), bits | mark.spread(value)
    else:
        yield mask, bits


def _text(record: Record, operands: Operands) -> tuple[str, str]:
    """The mnemonic, and the rest with `$name` for each operand. LLVM's printer adds suffixes and `vcc` on its own."""
    text = re.sub(r"\{(_\w+)\}", r"\1", record["AsmString"])
    mnemonic, text = re.split(r"(?=[ $])|$", text.strip(), maxsplit=1)
    first = next(iter(operands.types), "")
    printer = operands.types[first].get("PrintMethod") if first else None
    if printer == "printVINTRPDst":
        mnemonic, text = mnemonic + "_e32", " " + text
    elif printer == "printVOPDst" and f"${first}" in text:
        mnemonic, text = mnemonic + _suffix(record), " " + text
    name = record["!name"]
    if re.match(r"V_\w+_CO_CI_U32_(e32|sdwa|dpp)", name):
        text = text.replace("$vdst", "$vdst, $vcc")
    if re.match(r"V_\w+_CO_CI_U32_(e32|sdwa|dpp)|V_CNDMASK_B32_(e32|(sdwa|dpp8?)_gfx1\d)", name):
        text = re.sub(r"\$src1(_modifiers)?\b", r"\g<0>, $vcc", text)
    if record["VOPC"] and "VCC" in names(record["Defs"]) and "vcc" not in text:
        text = text.replace("$src0", "$vcc, $src0", 1)
    # The second half of a dual instruction is part of the row, so that layouts can be shared.
    if dual := re.search(r":: (\w+)", text):
        mnemonic, text = f"{mnemonic} {dual[1]}", text.replace(dual[1], "$second")
    return mnemonic, text


def _suffix(record: Record) -> str:
    if record["DPP"]:
        return "_e64_dpp" if record["VOP3"] else "_dpp"
    if record["SDWA"]:
        return "_sdwa"
    if record.get("IsSingle", True):
        return ""
    return "_e64" if record["VOP3"] else "_e32" if record["VOP1"] or record["VOP2"] else ""


def _kind(record: Record, mnemonic: str, flow: str) -> str:
    if flow != "next":
        return "control"
    if re.match(r"s_wait(cnt|_\w+cnt|_alu|_idle|_event)|s_delay_alu|s_nop", mnemonic):
        return "wait"
    if mnemonic.startswith("v_accvgpr"):
        return "valu"
    return next((kind for flag, kind in KINDS.items() if record[flag]), "valu")


def _traits(record: Record, mnemonic: str) -> Iterator[str]:
    # The records of real instructions do not always say `mayLoad` or `mayStore`, so the name counts too.
    is_scalar = record["SALU"] and not record["SMRD"]
    if re.match("ds_(store|write)_(?!src2|xchg)|ds_write2|exp", mnemonic):
        yield "store"
    elif not is_scalar and not re.match("v_|.*prefetch|tensor_stop", mnemonic):
        is_atomic = record["IsAtomicRet"] or record["IsAtomicNoRet"] or "atomic" in mnemonic
        if is_atomic or record["mayLoad"] or re.search("_load|_read", mnemonic):
            yield "load"
        if is_atomic or record["mayStore"] or re.search("_store|_write", mnemonic):
            yield "store"
        if is_atomic:
            yield "atomic"
    yield from (trait for flag, trait in TRAITS.items() if record[flag])


def _implicit(record: Record, text: str) -> Iterator[str]:
    used = {"reads": set(names(record["Uses"])), "writes": set(names(record["Defs"]))}
    if text.startswith(" vcc"):
        used["writes"].add("VCC")
    if re.match("v_(?!.*lane_b32)", record["AsmString"]):
        used["reads"].add("EXEC")
    if record["AsmString"].startswith("v_cmpx"):
        used["writes"].add("EXEC")
    if re.search(r"\{src1\}, (vcc|\{vcc\})", text):
        used["reads"].add("VCC")
    if re.search(r"\{vdst\}, (vcc|\{vcc\})", text):
        used["writes"].add("VCC")
    for access, registers in used.items():
        if known := [name for key, name in IMPLICIT.items() if key in registers]:
            yield f"{access}={','.join(known)}"
