"""Describes the operands of one instruction: where their bits are, and in which style they are shown."""

import re
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from records import Record, Records, Variant, number

BANK_BITS = 160
"""The decoder puts the state of `s_set_vgpr_msb` here, above the longest instruction."""
# The bits of a `srcN_modifiers` operand.
NEG, ABS, OP_SEL, OP_SEL_HI, SEXT = range(5)
PACKED = {
    "OpSel": ("op_sel", OP_SEL),
    "OpSelHi": ("op_sel_hi", OP_SEL_HI),
    "NegLo": ("neg_lo", NEG),
    "NegHi": ("neg_hi", ABS),
}
CODINGS = {
    r"Decode(VGPR_32\w*|VReg_\d+)RegisterClass|decodeOperandVOPDDstY": "v",
    r"Decode(AGPR_32|AReg_\d+)RegisterClass": "a",
    r"DecodeVGPR_16RegisterClass|decodeOperand_VGPR_16": "v16",
    r"DecodeVGPR_16_Lo128RegisterClass": "v16low",
    r"decodeOperand_VSrcT16": "source16",
    r"decodeOperand_VSrcT16_Lo128": "source16low",
    r"decodeAV10|decodeAVLdSt": "av",
    r"decodeSrcA9|decodeSrcRegOrImmA9": "asource",
    r"decodeSDWASrc\d+": "sdwa",
    r"decodeSDWAVopcDst": "sdwamask",
    r"DecodeSReg_\w+|decodeSrc\w+|decodeOperand_VSrc_f64|decodeBoolReg|decodeSplitBarrier": "source",
}
# The end of an operand type's name, and how its constants are shown. The first that fits.
CONSTANTS = {
    "NOINLINE_V2FP16": "v2literal", "SPLAT": "splat", "V2INT16": "v2i16", "V2FP16": "v2f16", "V2BF16": "v2bf16",
    "INT16": "i16", "FP16": "f16", "BF16": "bf16", "INT64": "i64", "FP64": "f64", "32": "b32",
}  # fmt: skip
STYLES = {
    "BitOp3": "bitop3", "DPP8": "dpp8", "DepCtr": "dependencies", "Dim": "dimension", "Endpgm": "exit_code",
    "ExpTgt": "target", "GPRIdxMode": "index_mode", "Hwreg": "hwreg", "InterpAttr": "attribute",
    "InterpAttrChan": "channel", "InterpSlot": "slot", "OModSI": "output_modifier", "R128A16": "r128",
    "SDelayALU": "delay", "SWaitCnt": "waitcnt", "SendMsg": "message", "Swizzle": "swizzle",
    "SDWADstUnused": "unused_bits", "SDWADstSel": "selection name=dst_sel", "SDWASrc0Sel": "selection name=src0_sel",
    "SDWASrc1Sel": "selection name=src1_sel", "DppBoundCtrl": "number name=bound_ctrl", "U32ImmOperand": "hexadecimal",
    "U16ImmOperand": "hexadecimal", "FP64ImmOperand": "double", "Operand": "integer", "FORMAT": "buffer_format",
    **{f"IndexKey{bits}bit": "number name=index_key" for bits in (8, 16, 32)},
    **{
        f"Matrix{side}{printer}": f"matrix name=matrix_{side.lower()}_{ending}"
        for side in "AB"
        for printer, ending in {"FMT": "fmt", "Scale": "scale", "ScaleFmt": "scale_fmt"}.items()
    },
}  # fmt: skip
# Which two bits of `s_set_vgpr_msb` extend an operand, by the first flag of the record that is set.
BANKS = {
    "DS": ["addr", "data0", "data1", "vdst"],
    "FLAT": ["vaddr", "vdata", "", "vdst"],
    **{flag: ["vaddr", "", "", "vdata"] for flag in ("MUBUF", "MTBUF")},
    "VIMAGE": ["vaddr0", "vaddr1", "vaddr2", "vdata"],
}


class Bits(NamedTuple):
    """A field: for each bit of its value the bit of the instruction that holds it, and bits that are always set."""

    places: dict[int, int]
    constant: int = 0

    def __str__(self) -> str:
        runs = []
        for _, run in groupby(enumerate(sorted(self.places.items())), lambda i: (i[1][0] - i[0], i[1][1] - i[0])):
            (_, (to, place)), *others = run
            runs.append(f"{place}:{len(others) + 1}" + (f">{to}" if to else ""))
        return "@" + "+".join(runs + [f"={self.constant}"] * bool(self.constant or not runs))

    def spread(self, value: int) -> int:
        return sum((value >> bit & 1) << place for bit, place in self.places.items())


def run_of(start: int, width: int) -> Bits:
    return Bits({bit: start + bit for bit in range(width)})


class Operands:
    def __init__(self, records: Records, record: Record, variant: Variant) -> None:
        self.records, self.record, self.variant = records, record, variant
        self.outputs = [name for _, name in record["OutOperandList"]["args"]]
        listed = record["OutOperandList"]["args"] + record["InOperandList"]["args"]
        self.types = {name: records[kind["def"]] for kind, name in listed}
        self.size, self.mask, self.bits = record["Size"], 0, 0
        self.classes: set[str] = set()
        self.fields = self._read_encoding()
        self.tied = {}
        for one, other in re.findall(r"\$(\w+) = \$(\w+)", record["Constraints"]):
            self.tied |= {one: other, other: one}
        # The extra addresses of an image instruction follow it, one byte each.
        if extra := [name for name in self.types if re.fullmatch(r"vaddr[1-9]\d*", name) and record["MIMG"]]:
            self.fields |= {name: run_of(64 + 8 * index, 8) for index, name in enumerate(extra)}
            self.size = 8 + (len(extra) + 3) // 4 * 4

    def _read_encoding(self) -> dict[str, Bits]:
        record, places = self.record, defaultdict(dict[int, int])
        for place, bit in enumerate(record["Inst"][: self.size * 8]):
            while isinstance(bit, dict) and "var" in bit and bit["var"] not in self.types:
                inner = record[bit["var"]]
                bit = inner[bit.get("index", 0)] if isinstance(inner, list) else inner
            if isinstance(bit, int):
                self.mask |= 1 << place
                self.bits |= bit << place
            elif bit and "var" in bit:
                places[bit["var"]].setdefault(bit.get("index", 0), place)
            elif bit and record["IsGFX9SpecificEncoding"] and "Encoding, 1)" in bit["printable"]:
                # TableGen leaves this one condition unresolved: gfx9's second offset of a scalar load.
                places["soffset"][place - 57] = place
        return {name: Bits(found, self._preset(name)) for name, found in places.items()}

    def _preset(self, name: str) -> int:
        value = self.record.get(name)
        return number([int(bit == 1) for bit in value]) if isinstance(value, list) else 0

    def field(self, name: str) -> Bits:
        return self.fields.get(name) or self.fields.get(self.tied.get(name, "")) or Bits({}, self._preset(name))

    def gather(self, *bits: tuple[str, int]) -> Bits:
        """A field made of single bits of other operands."""
        places, constant = {}, 0
        for to, (name, bit) in enumerate(bits):
            if bit in (field := self.field(name)).places:
                places[to] = field.places[bit]
            else:
                constant |= (field.constant >> bit & (name in self.types)) << to
        return Bits(places, constant)

    def describe(self, text: str, mnemonic: str) -> tuple[str, list[str]]:
        """The text with `{name}` for each operand, and a line for each."""
        self.mnemonic, self.whole_text = mnemonic, self.record["AsmString"]
        lines: dict[str, str] = {}
        if "format" in self.types:
            text = text.replace("$format", "").replace("$soffset", "$soffset$format")
        if "dmask" in self.types:
            text = re.sub(r"\[\$vaddr0.*?\]|\$vaddr0?\b", "$vaddr", text)
            lines |= self._image_registers()

        def replace(match: re.Match[str]) -> str:
            name = match[1] or match[2]
            printer = self.types.get(name, {}).get("PrintMethod", "")
            if printer.endswith("InputMods"):
                name = list(self.types)[list(self.types).index(name) + 1]
            if name == "vcc":
                lines[name] = "- vcc"
            elif name != "second" and name not in lines:
                lines[name] = self._register(name, printer) if self._is_register(name) else "- " + self._immediate(name)
            return f"{{{name}}}"

        text = re.sub(r"\$\{(\w+)\}|\$(\w+)", replace, text)
        for name in self.fields:
            if name not in lines and self._is_register(name) and "dmask" not in self.types:
                lines[name] = self._register(name, "")
        if "dst_unused" in self.fields:
            lines["kept"] = f"r preserved bits={self.field('vdst')} unused={self.field('dst_unused')}"
        return text, [f" {name} {line}" for name, line in lines.items()]

    def _is_register(self, name: str) -> bool:
        kind = self.types[name]
        is_class = "RegisterClassLike" in kind["!superclasses"]
        return is_class or "RegClass" in kind or kind["DecoderMethod"] == "decodeSplitBarrier"

    def _access(self, name: str) -> str:
        # The records have these as inputs only, or do not say that the old value may stay.
        if name in ("vdst", "sdst") and re.match("[sv]_movrels?d", self.mnemonic):
            return "w"
        if name == "sdst" and re.match("s_bitset|s_cmov|s_subvector_loop", self.mnemonic):
            return "rw"
        if name in self.tied and not self.record["TiedSourceNotRead"]:
            return "rw"
        return "w" if name in self.outputs or name in self.tied else "r"

    def _class_of(self, name: str) -> Record:
        kind = self.types[name]
        return self.records[kind["RegClass"]["def"]] if "RegClass" in kind else kind

    def _register(self, name: str, printer: str) -> str:
        kind, group, field = self.types[name], self._class_of(name), self.field(name)
        if printer.startswith("printExpSrc"):
            half = f"src{int(name[-1]) // 2}"
            enabled = self.gather(("en", int(name[-1])))
            return f"r exported bits={field} enabled={enabled} compressed={self.field('compr')} half={self.field(half)}"
        method = kind["DecoderMethod"] or group["DecoderMethod"] or f"Decode{group['!name']}RegisterClass"
        method, _, width = method.rstrip(">").partition("<")
        coding = next(coding for pattern, coding in CODINGS.items() if re.fullmatch(pattern, method))
        if coding == "sdwa" and self.variant.generation == 8:
            coding = "v"
        if "vcc, $src0" in self.whole_text and name == "sdst":
            return "- vcc"
        named_width = re.match(r"Decode[SVA]Reg_(\d+)", method)
        bits = int(width or (named_width[1] if named_width else group.get("Size", 32)))
        is_mask = group["!name"] in ("SReg_1", "SReg_1_XEXEC")
        size = 0 if is_mask else 1 if "Align2RegOp" in printer else max(bits // 32, 1)
        if coding in ("v16", "source16"):
            half = self.gather(("src0_modifiers", OP_SEL_HI) if name == "vdst" else (f"{name}_modifiers", OP_SEL))
            if half.places and 9 not in field.places:
                field = Bits({**field.places, 9: half.places[0]}, field.constant)
        words = [self._access(name), "register", f"coding={coding}", f"size={size}", f"bits={field}"]
        if "RegisterClassLike" in group["!superclasses"] and not is_mask and "Align2RegOp" not in printer:
            self.classes.add(group["!name"])
            words.append(f"within={group['!name']}")
        if method == "decodeOperandVOPDDstY":
            words.append(f"unlike={self.gather(('vdstX', 0))}")
        if "source" in coding or coding == "sdwa":
            operand_type = kind.get("OperandType", "")
            if constants := next((word for end, word in CONSTANTS.items() if operand_type.endswith(end)), None):
                words.append(f"constants={constants}")
            if "source" in coding and 7 in field.places:
                words.append(self._literal())
        shown = {"FPInputMods": {"negated": NEG, "absolute": ABS}, "IntInputMods": {"extended": SEXT}}
        for key, bit in shown.get(printer.removeprefix("printOperandAnd"), {}).items():
            if (modifier := self.gather((f"{name}_modifiers", bit))).places:
                words.append(f"{key}={modifier}")
        return " ".join(words + self._matrix_format(name) + self._bank(name))

    def _literal(self) -> str:
        for name, kind in self.types.items():
            if "KIMM" in kind.get("OperandType", "") and name in self.fields:
                return f"stated={self.fields[name]}"
        return f"literal={run_of(self.size * 8, 64 if 'Feature64BitLiterals' in self.variant.features else 32)}"

    def _matrix_format(self, name: str) -> list[str]:
        """The format of a matrix decides how many registers hold it."""
        if "f8f6f4" not in self.mnemonic or name not in ("src0", "src1"):
            return []
        choices = ("cbsz", "blgp") if "blgp" in self.types else ("matrix_a_fmt", "matrix_b_fmt")
        return [f"element={self.field(choices[int(name[-1])])}"]

    def _bank(self, name: str) -> list[str]:
        if "Feature1024AddressableVGPRs" not in self.variant.features or re.search("^s_|ld_scale", self.mnemonic):
            return []
        order = next((order for flag, order in BANKS.items() if self.record[flag]), ["src0", "src1", "src2", "vdst"])
        halves = self.whole_text.split("::")
        if "fmamk" in halves[-1 if name.endswith("Y") else 0]:
            order = ["src0", "", "src1", "vdst"]
        name = re.sub(r"^v?(src\d)[XY]$|^(vdst)[XY]$", lambda match: match[1] or match[2], name)
        return [f"bank={run_of(BANK_BITS + 2 * order.index(name), 2)}"] if name in order else []

    def _image_registers(self) -> dict[str, str]:
        """The numbers of data and address registers follow from other fields."""
        record, base = self.record, self.records[self.record["BaseOpcode"]["def"]]
        sizes = self.records.image_sizes[record["BaseOpcode"]["def"], record["MIMGEncoding"]["def"]]
        addresses = [name for name in self.types if name.startswith("vaddr")]
        data = self.field("vdata" if "vdata" in self.fields else "vdst")
        settings = {
            "data": data,
            "addresses": Bits({8 * i + b: p for i, a in enumerate(addresses) for b, p in self.field(a).places.items()}),
            "listed": len(addresses) if "[$vaddr0" in self.whole_text else 0,
            "data_size": number(record["VDataDwords"]),
            "address_size": number(record["VAddrDwords"]),
            "data_sizes": sum({1 << size for size, _ in sizes}),
            "address_sizes": sum({1 << size for _, size in sizes}),
            **{name: self.fields[name] for name in ("dmask", "d16", "tfe", "dim", "a16") if name in self.fields},
            "extra": number(base["NumExtraArgs"]),
            "coordinates": base["Coordinates"],
            "level": base["LodOrClampOrMip"],
            "gradients": 16 if base["G16"] else 32 * base["Gradients"],
            "gather": record["Gather4"],
        }
        shared = " ".join(f"{key}={value}" for key, value in settings.items() if value)
        lines = {"vaddr": f"r image_address {shared}"}
        for name in ("vdata", "vdst"):
            if f"${name}" in self.whole_text:
                lines[name] = f"{self._access(name)} image_data {shared}"
        return lines

    def _immediate(self, name: str) -> str:
        style, _, settings = self._style(name).partition(" ")
        field = self.field(name)
        record, printer = self.record, self.types[name]["PrintMethod"].removeprefix("print")
        if printer in PACKED:
            return self._packed(*PACKED[printer])
        if printer == "DppFI" and len(field.places) > 1:
            field = self.gather((name, 1))  # 0xe9 or 0xea
        elif printer == "CPol" and record["IsAtomicRet"] and (record["MUBUF"] or record["FLAT"] or record["SMRD"]):
            field = Bits(field.places, field.constant | 1)
        elif name == "a16" and "dmask" not in self.types:
            field = Bits({}, self.records[record["BaseOpcode"]["def"]]["A16"])
        elif name == "immX":
            field = self.fields.get("immX") or self.fields["imm"]
        return f"{style} bits={field} {settings}".rstrip()

    def _style(self, name: str) -> str:
        record, kind, generation = self.record, self.types[name], self.variant.generation
        printer, decoder = kind["PrintMethod"], kind["DecoderMethod"]
        if decoder == "decodeSMEMOffset":
            width = {8: 0, 12: 24}.get(generation, 21)
            return f"scalar_offset signed={width} named={int('NamedInt' in printer)}"
        if decoder in ("decodeSOPPBrTarget", "decodeVersionImm"):
            return "branch" if "Target" in decoder else "version"
        if named := re.search(r'printNamed(Bit|Int)\(.*?"(\w+)"(?:, (\w+), (\w+))?', printer):
            options = ["hexadecimal=1"] * (named[3] == "true") + ["always=1"] * (named[4] == "true")
            return " ".join(["flag" if named[1] == "Bit" else "number", f"name={named[2]}", *options])
        match printer.removeprefix("print"):
            case "Offset":
                return "number name=offset"
            case "FlatOffset":
                is_signed = record["FlatGlobal"] or record["FlatScratch"] or generation >= 12
                return "number name=offset" + f" signed={ {10: 12, 12: 24}.get(generation, 13) }" * is_signed
            case "DppFI":
                return "number name=fi"
            case "BLGP":
                return "negations" if re.match(r"V_MFMA_F64.*gfx940", record["!name"]) else "number name=blgp"
            case "DPPCtrl":
                return "dpp" + " wide=1" * self._is_wide_dpp()
            case "CPol":
                return f"cache_policy use={self._cache_use()}"
            case other:
                return "packed" if other in PACKED else STYLES[other]

    def _is_wide_dpp(self) -> bool:
        sizes = [self._class_of(name)["!name"] for name in ("vdst", "src0", "src1", "src2") if name in self.types]
        is_slow = self.variant.table == "gfx1250" and re.match(r"v_(mul_lo|mul_hi|mad)_[ui]32_e64", self.mnemonic)
        return bool(is_slow) or any(name.startswith("VReg_64") for name in sizes)

    def _cache_use(self) -> str:
        record = self.record
        if record["SMRD"]:
            return "scalar"
        if record["IsAtomicRet"] or record["IsAtomicNoRet"]:
            return "atomic"
        is_copy_out = re.match("global_store_async|tensor_store", self.mnemonic)
        return "store" if record["mayStore"] and (is_copy_out or not record["mayLoad"]) else "load"

    def _packed(self, label: str, bit: int) -> str:
        """A list such as `op_sel:[0,1]`, which shows one bit of the modifiers of each source."""
        record, name = self.record, self.record["!name"]
        count = max((index + 1 for index in range(3) if f"src{index}" in self.types), default=0)
        bits = [
            (f"src{index}_modifiers", bit) for index in range(3 if record["IsWMMA"] or record["IsSWMMAC"] else count)
        ]
        if bit == OP_SEL and re.match(r"V_CVT_(PK_)?F32_(BF|FP)8_(t16_|fake16_)?e64_(dpp8?_)?gfx12$", name):
            bits = [("src0_modifiers", OP_SEL), ("src0_modifiers", OP_SEL_HI)]
        elif bit == OP_SEL and re.match(r"V_PERMLANEX?16_(VAR_)?B32", name):
            bits = bits[:2]
        elif bit == OP_SEL and record["VOP3_OPSEL"] and bits and {"vdst", "sdst"} & set(self.types):
            bits.append(("src0_modifiers", OP_SEL_HI))
        usual = (1 << len(bits)) - 1 if bit == OP_SEL_HI and record["IsPacked"] else 0
        field = self.gather(*bits)
        return f"packed bits={field} name={label} count={len(bits)} usual={usual}"
