"""Writes codeobj/isa/tables/ from the TableGen records of LLVM's AMDGPU backend.

    BACKEND=llvm/lib/Target/AMDGPU
    llvm-tblgen-22 --dump-json -I $BACKEND -I llvm/include $BACKEND/AMDGPU.td -o records.json
    python tools/derive_isa_tables $BACKEND records.json

TableGen needs a minute and 18 GB of memory. `llvm-mc-22` must be installed: it tells the names that the records lack.
docs/decoder.md describes the tables, and tests/test_decoder.py holds them to LLVM's disassembler.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from layouts import Form, forms_of
from names import symbolic_names
from records import Records, Variant

TABLES = Path(__file__).parents[2] / "codeobj/isa/tables"
CREDIT = (
    "# Written by tools/derive_isa_tables. The facts are those of the AMDGPU backend of LLVM 22\n"
    "# (Apache-2.0 WITH LLVM-exception). docs/decoder.md describes the format.\n"
)
FEATURES = {
    "FeatureGFX90AInsts": "gfx90a",
    "FeatureGFX940Insts": "gfx940",
    "FeatureGFX10_BEncoding": "hold-count",
    "FeatureUnpackedD16VMem": "unpacked-d16",
    "FeatureR128A16": "r128-is-a16",
    "FeatureG16": "g16",
    "FeaturePartialNSAEncoding": "partial-nsa",
    "Feature64BitLiterals": "literal64",
    "Feature1024AddressableVGPRs": "vgpr-banks",
}


def audience(those: Iterable[Variant], everyone: list[Variant]) -> str:
    """The words that end a line which does not hold for every GPU and wave size of its table."""
    chosen, words = set(those), []
    for gpu in dict.fromkeys(variant.gpu for variant in everyone):
        waves = [variant for variant in everyone if variant.gpu == gpu]
        words += [gpu] if chosen.issuperset(waves) else [f"{gpu}/{v.wave}" for v in waves if v in chosen]
    return "" if chosen.issuperset(everyone) else " @ " + " ".join(words)


def shared_lines(lines: dict[Variant, list[str]]) -> Iterator[str]:
    holders = defaultdict(list)
    for variant, own in lines.items():
        for line in own:
            holders[line].append(variant)
    for line, those in holders.items():
        yield line + audience(those, list(lines))


def sections(forms: dict[Variant, list[Form]]) -> Iterator[str]:
    holders = defaultdict(list)
    for variant, own in forms.items():
        for form in own:
            holders[form].append(variant)
    by_layout: dict[int, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for form in sorted(holders, key=lambda form: (form.bits & 0xFFFFFFFF, form)):
        row = f"{form.bits:x} {form.mnemonic}{audience(holders[form], list(forms))}"
        by_layout[form.bits >> 26 & 63][f"layout {form.rank} {form.size} {form.mask:x}", form.layout].append(row)
    for prefix, layouts in sorted(by_layout.items()):
        yield f"\n== {prefix:06b}"
        for (heading, layout), rows in layouts.items():
            yield "\n".join(["", heading, *rows, layout])


def write_tables(records: Records) -> None:
    families, index = defaultdict(list), []
    for variant in records.variants():
        families[variant.table].append(variant)
    for table, variants in families.items():
        forms = {variant: forms_of(records, variant) for variant in variants}
        used = sorted({name for own in forms.values() for form in own for name in form.classes})
        facts = {
            variant: [
                "sizes " + shortest_sizes(own),
                *(f"class {name} {records.describe_class(name, variant)}" for name in used),
                *symbolic_names(variant, own),
            ]
            for variant, own in forms.items()
        }
        # GPUs with one instruction set go by the name of the first.
        first: dict[object, str] = {}
        like = {}
        for gpu in dict.fromkeys(variant.gpu for variant in variants):
            waves = [variant for variant in variants if variant.gpu == gpu]
            like[gpu] = first.setdefault(tuple((v.wave, *forms[v], *facts[v]) for v in waves), gpu)
            features = [word for feature, word in FEATURES.items() if feature in waves[0].features]
            sizes = ",".join(str(variant.wave) for variant in waves)
            index.append(" ".join([gpu, table, str(waves[0].generation), like[gpu], sizes, *features]))
        kept = [variant for variant in variants if like[variant.gpu] == variant.gpu]
        lines = [*shared_lines({v: facts[v] for v in kept}), *sections({v: forms[v] for v in kept})]
        (TABLES / f"{table}.txt").write_text(CREDIT + "\n".join(lines) + "\n")
    (TABLES / "gpus.txt").write_text(CREDIT + "\n".join(index) + "\n")


def shortest_sizes(forms: list[Form]) -> str:
    """For each value of an instruction's fourth byte, the fewest words that it can have, or 0."""
    patterns = {(form.mask >> 24 & 255, form.bits >> 24 & 255, form.size // 4) for form in forms}
    return "".join(
        str(min((words for mask, bits, words in patterns if byte & mask == bits), default=0)) for byte in range(256)
    )


if __name__ == "__main__":
    backend, dump = map(Path, sys.argv[1:])
    write_tables(Records(json.loads(dump.read_bytes()), (backend / "SIInstrFormats.td").read_text()))
