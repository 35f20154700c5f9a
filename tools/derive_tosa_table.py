"""Prints lowering/tosa/validation/table.py, from the headers of MLIR 22 (Debian's libmlir-22-dev and llvm-22).

    python tools/derive_tosa_table.py > lowering/tosa/validation/table.py

TableGen's records give each operator's operands, attributes and results. TosaComplianceData.h.inc gives its types.
tests/test_tosa_validation.py then holds every row to mlir-opt's verdict.
"""

import ast
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hsamd.lowering.tosa.validation.operators import usual_fields

INCLUDE = Path("/usr/lib/llvm-22/include")
DIALECT = INCLUDE / "mlir/Dialect/Tosa/IR"
DRAFT_EXTENSIONS = {"int64", "mxfp", "shape"}
TYPE_NAMES = {"bool": "i1", "fp16": "f16", "fp32": "f32", "fp8e4m3": "f8E4M3FN", "fp8e5m2": "f8E5M2"}
TRAITS = {
    "ResultsBroadcastableShape": "broadcast",
    "SameOperandsAndResultShape": "same_shape",
}
KINDS = {
    **dict.fromkeys(["Tensor", "FloatTensor", "Int32Or64Tensor"], "tensor"),
    **{f"Tensor{rank}D": f"{rank}d" for rank in range(1, 6)},
    **{f"IntArrayAttr{count}": f"{count}ints" for count in range(2, 7)},
    **dict.fromkeys(["ScalarTensor", "ScalarIntOrFloatTensor"], "scalar"),
    **dict.fromkeys(["IntLike", "Int8Like", "AnyAttr"], "any"),
    **dict.fromkeys(["ElementsAttr", "IndexElementsAttr"], "elements"),
    **dict.fromkeys(["StrAttr", "SymbolNameAttr"], "string"),
    "I1Tensor": "tensor/i1",
    "ScalarInt8Tensor": "scalar/i8",
    "TensorAtLeast1D": "nd",
    "IndexTensor2D": "2d",
    "1DInt8Tensor": "1d/i8",
    "1DInt16Or32Tensor": "1d/i16/i32",
    "Shape": "shape",
    "Rank2TosaShape": "shape2",
    "Rank4TosaShape": "shape4",
    "I32Attr": "int",
    "BoolAttr": "bool",
    "IntOrFloatAttr": "number",
    "DenseI32ArrayAttr": "ints",
    "TypeAttr": "type",
    "NanPropagationModeAttr": "nan_mode",
    "ResizeModeAttr": "resize_mode",
    "RoundingModeAttr": "rounding_mode",
}
"""Our names for TableGen's constraints. `operators.py` says what they mean."""
HEADING = '''"""The operators of TOSA 1.0, as MLIR 22 has them. Written by tools/derive_tosa_table.py: do not edit.

`operators.py` explains the notation.
"""

# fmt: off
# ruff: noqa: E501, RUF024
'''

Record = dict[str, Any]
Row = tuple[str, ...]


def tablegen_records() -> dict[str, Record]:
    command = ["llvm-tblgen-22", "--dump-json", "-I", str(INCLUDE), str(DIALECT / "TosaOps.td")]
    records: dict[str, Record] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return records


def cooperating_profiles() -> dict[str, str]:
    """The profiles that each extension can be used with."""
    text = (DIALECT / "TosaProfileCompliance.h").read_text()
    return {
        extension: "|".join(sorted(re.findall(r"Profile::(\w+)", profiles), reverse=True))
        for cases, profiles in re.findall(r"((?:case Extension::\w+:\s*)+)return \{(.*?)\}", text)
        for extension in re.findall(r"::(\w+)", cases)
    }


def type_rows() -> dict[str, dict[Row, list[str]]]:
    """For each operator and combination of types, what it needs."""
    text = re.sub(r"//.*|\w+::", "", (DIALECT / "TosaComplianceData.h.inc").read_text())
    cooperating = cooperating_profiles()
    rows: dict[str, dict[Row, list[str]]] = defaultdict(lambda: defaultdict(list))
    for initialiser in re.findall(r"= (\{.*?\});", text, re.DOTALL):
        quoted = re.sub(r'"tosa\.(\w+)"|(\w+)', r'"\1\2"', initialiser)
        for name, groups in ast.literal_eval(quoted.replace("{", "[").replace("}", "]")):
            for modes, combinations, *condition in groups:
                needs = modes if condition == ["allOf"] else ["|".join(modes)]
                implied = [cooperating[mode] for mode in modes if mode in cooperating]
                for types, version in combinations:
                    row = tuple(TYPE_NAMES.get(word[:-1], word[:-1]) for word in types)
                    rows[name][row] += [*implied, *needs] if version == "V_1_0" else ["draft"]
    return rows


def simplified(needs: list[str]) -> str:
    """Without `a|b` where `a` is needed anyway."""
    kept = (need for need in needs if "|" not in need or not set(need.split("|")) & set(needs))
    return " ".join(dict.fromkeys(kept))


class Definition:
    def __init__(self, records: dict[str, Record], record: Record) -> None:
        self.records, self.record = records, record
        self.name: str = record["opName"]
        self.profiles, self.extensions = self._availability("Profile"), self._availability("Extension")

    def _availability(self, kind: str) -> list[str]:
        entries = (self.records[entry["def"]] for entry in self.record["availability"])
        return [name for entry in entries for name in re.findall(rf"{kind}::(\w+)", entry["instancePreparation"])]

    def is_draft(self, rows: dict[Row, list[str]]) -> bool:
        if rows:
            return all("draft" in needs for needs in rows.values())
        return bool(DRAFT_EXTENSIONS & set(self.extensions))

    def _kind(self, name: str) -> str:
        record = self.records[name]
        if (short := name.removeprefix("Tosa_")) in KINDS:
            return KINDS[short]
        if "Variadic" in record["!superclasses"]:
            return self._kind(record["baseType"]["def"]) + "*"
        if "TypeAttrOf" in record["!superclasses"]:
            return "type"
        return self._kind(record["baseAttr"]["def"]) + "?"

    def fields(self, side: str, *, attributes: bool = False) -> list[tuple[str, str]]:
        return [
            (name, self._kind(constraint["def"]))
            for constraint, name in self.record[side]["args"]
            if ("Attr" in self.records[constraint["def"]]["!superclasses"]) == attributes
        ]

    def columns(self, width: int) -> list[str]:
        """What the rows of types speak of. Short rows leave out the operands that have a type of their own."""
        fields = [(name, kind) for name, kind in self.fields("arguments") if not kind.startswith("shape")]
        fields += [(name, kind) for name, kind in self.fields("arguments", attributes=True) if kind == "type"]
        fields += self.fields("results")
        names = [name for name, kind in fields if len(fields) == width or "/" not in kind]
        assert len(names) == width, self.name
        return names

    def lines(self, rows: dict[Row, list[str]]) -> Iterator[str]:
        def listed(fields: list[tuple[str, str]]) -> str:
            return " ".join(map(":".join, fields))

        entries = {
            "operands": listed(self.fields("arguments")),
            "attributes": listed(self.fields("arguments", attributes=True)),
            "results": listed(self.fields("results")),
            "regions": " ".join(name for _, name in self.record["regions"]["args"]),
            "traits": " ".join(TRAITS[trait["def"]] for trait in self.record["traits"] if trait["def"] in TRAITS),
        }
        if rows:
            entries["typed"] = " ".join(self.columns(len(next(iter(rows)))))
        else:
            entries["needs"] = " ".join(filter(None, map("|".join, [self.profiles, self.extensions])))
        grouped = defaultdict(list)
        for row, needs in rows.items():
            grouped[simplified(needs)].append(" ".join(row))
        entries |= {f"with {needs}": ", ".join(group) for needs, group in grouped.items()}
        usual = usual_fields(entries["operands"], entries["results"])
        if not rows:
            del usual["typed"]
        yield from (f'        "{key}": "{value}",' for key, value in entries.items() if value != usual.get(key, ""))


def table() -> str:
    records, rows = tablegen_records(), type_rows()
    found = (Definition(records, records[name]) for name in records["!instanceof"]["Tosa_Op"])
    definitions = sorted(found, key=lambda definition: definition.name)
    drafts = [definition for definition in definitions if definition.is_draft(rows[definition.name])]
    names_by_entry = defaultdict(list)
    for definition in definitions:
        if definition not in drafts:
            names_by_entry[tuple(definition.lines(rows[definition.name]))].append(f'"tosa.{definition.name}"')
    lines = [HEADING, "OPERATORS = {"]
    for entry, names in names_by_entry.items():
        if len(names) == 1:
            lines += [f"    {names[0]}: {{", *entry, "    },"]
        else:
            lines += [f"    **dict.fromkeys([{', '.join(names)}], {{", *entry, "    }),"]
    lines += ["}", "", "DRAFT_OPERATORS = {", *(f'    "tosa.{draft.name}",' for draft in drafts), "}"]
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
