"""What TableGen's records say about GPUs, predicates and register classes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

Record = dict[str, Any]
GENERATIONS = {
    "FeatureVolcanicIslands": 8,
    "FeatureGFX9": 9,
    "FeatureGFX10": 10,
    "FeatureGFX11": 11,
    "FeatureGFX12": 12,
}
FILES = {"VGPR": "v", "AGPR": "a", "SGPR": "s", "TTMP": "ttmp"}


class Variant(NamedTuple):
    """A GPU in one wave size."""

    gpu: str
    wave: int
    generation: int
    features: frozenset[str]

    @property
    def table(self) -> str:
        return "gfx1250" if "FeatureGFX1250Insts" in self.features else f"gfx{self.generation}"


def number(bits: int | list[int]) -> int:
    return bits if isinstance(bits, int) else sum(bit << place for place, bit in enumerate(bits))


def names(references: list[Record]) -> list[str]:
    return [reference["def"] for reference in references]


class Records:
    def __init__(self, records: dict[str, Any], formats: str) -> None:
        """`formats` is the text of SIInstrFormats.td."""
        self.records = records
        self.flag_bits = {name: int(bit) for bit, name in re.findall(r"let TSFlags\{(\d+)\} = ([A-Za-z]\w*);", formats)}
        self.known_members: dict[str, list[str]] = {}

    def __getitem__(self, name: str) -> Record:
        record: Record = self.records[name]
        return record

    def of_class(self, name: str) -> list[Record]:
        return [self[member] for member in self["!instanceof"][name] if member in self.records]

    @cached_property
    def instructions(self) -> list[Record]:
        """Those that have an encoding. Their `TSFlags` come from a pseudo instruction and outrank their own flags."""
        return [
            record | {name: record["TSFlags"][bit] for name, bit in self.flag_bits.items()}
            for record in self.of_class("Instruction")
            if "Inst" in record and not (record["isPseudo"] or record["isCodeGenOnly"] or record["isAsmParserOnly"])
        ]

    @cached_property
    def image_sizes(self) -> dict[tuple[str, str], list[tuple[int, int]]]:
        """The numbers of data and address registers with which each image operation exists in each encoding."""
        sizes = defaultdict(list)
        for record in self.of_class("MIMG"):
            key = record["BaseOpcode"]["def"], record["MIMGEncoding"]["def"]
            sizes[key].append((number(record["VDataDwords"]), number(record["VAddrDwords"])))
        return sizes

    def variants(self) -> Iterator[Variant]:
        processors = [record for record in self.of_class("Processor") if record["Name"].startswith("gfx")]
        for processor in sorted(processors, key=lambda record: "generic" in record["Name"]):
            features = set(self.implied(names(processor["Features"])))
            generation = max(GENERATIONS.get(feature, 0) for feature in features)
            if not generation:
                continue
            if generation == 12:
                # LLVM 22 leaves this off, and then fails on the 16-bit instructions that newer compilers write.
                features.add("FeatureRealTrue16Insts")
            fixed = [wave for wave in (32, 64) if f"FeatureWavefrontSize{wave}" in features]
            for wave in fixed or (32, 64):
                yield Variant(
                    processor["Name"], wave, generation, frozenset({*features, f"FeatureWavefrontSize{wave}"})
                )

    def implied(self, features: list[str]) -> Iterator[str]:
        for feature in features:
            yield feature
            yield from self.implied(names(self[feature]["Implies"]))

    def allows(self, record: Record, variant: Variant) -> bool:
        predicates = [self[name] for name in names(record["Predicates"])]
        return all(self.holds(p["AssemblerCondDag"], variant) for p in predicates if p["AssemblerMatcherPredicate"])

    def holds(self, condition: Record, variant: Variant) -> bool:
        if condition["kind"] == "def":
            return condition["def"] in variant.features
        parts = [self.holds(argument, variant) for argument, _ in condition["args"]]
        return {"all_of": all(parts), "any_of": any(parts), "not": not any(parts)}[condition["operator"]["def"]]

    def describe_class(self, name: str, variant: Variant) -> str:
        """LLVM's name for the class on this GPU, then the registers at which a member may start."""
        if "Modes" in self[name]:
            choices = dict(zip(names(self[name]["Modes"]), names(self[name]["Objects"]), strict=True))
            fitting = (mode for mode in choices if mode != "DefaultMode" and self.allows(self[mode], variant))
            name = choices[next(fitting, "DefaultMode")]
        starts, special = defaultdict(set), []
        for member in self.members({"kind": "def", "def": name}):
            if match := re.match(r"(VGPR|AGPR|SGPR|TTMP)(\d+)", member):
                starts[FILES[match[1]]].add(int(match[2]))
            elif text := self[member]["AsmName"]:
                special.append(text)
        steps = {file: min(found - {0}, default=1) for file, found in starts.items()}
        ranges = [f"{file}:{max(found)}/{steps[file]}" for file, found in starts.items()]
        return " ".join([name, *ranges, *sorted(set(special))])

    def members(self, node: Record) -> list[str]:
        """Evaluates a set of registers. A tuple of registers goes by its first."""
        if node["kind"] == "def":
            name, record = node["def"], self[node["def"]]
            if name not in self.known_members:
                if "RegisterTuples" in record["!superclasses"]:
                    found = [parts[0] for parts in zip(*map(self.members, record["SubRegs"]), strict=False)]
                else:
                    found = self.members(record["MemberList"]) if "MemberList" in record else [name]
                self.known_members[name] = found
            return self.known_members[name]
        match node["operator"]["def"], [argument for argument, _ in node["args"]]:
            case "sequence", [pattern, first, last, *step]:
                return [pattern % index for index in range(first, last + 1, *step)]
            case "trunc", [inner, count]:
                return self.members(inner)[:count]
            case "shl", [inner, count]:
                return self.members(inner)[count:]
            case "decimate", [inner, step]:
                return self.members(inner)[::step]
            case "sub", [inner, *removed]:
                gone = set(chain.from_iterable(map(self.members, removed)))
                return [member for member in self.members(inner) if member not in gone]
            case "add" | "interleave", parts:
                return list(dict.fromkeys(chain.from_iterable(map(self.members, parts))))
        raise ValueError(f"unknown set {node['printable']}")
