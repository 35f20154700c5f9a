"""Reads the table of operators.

An entry lists `name:kind` for its operands, attributes and results. A kind of value is `tensor`, `nd` (of rank 1 or
more), `1d` to `5d`, `scalar` (one element, of rank 1), `shape` or `any`; `/i8` fixes its element type. `*` marks a list
and `?` an optional attribute.

`typed` names the columns of the rows of types. The rows are grouped by the profiles and extensions that they need: all
that are listed, with `a|b` for either, and `draft` for TOSA 1.1. An operator that takes any type has `needs` instead.
"""

from functools import cache
from typing import NamedTuple

from hsamd.lowering.tosa.graph import Op, Value
from hsamd.lowering.tosa.validation.table import OPERATORS

_USUAL_RESULT = "output:tensor"
Needs = tuple[str, ...]


class Field(NamedTuple):
    name: str
    kind: str
    elements: tuple[str, ...]
    """The element types that it may have, where they do not depend on the others."""
    is_list: bool
    is_optional: bool


class Operator(NamedTuple):
    operands: tuple[Field, ...]
    attributes: tuple[Field, ...]
    results: tuple[Field, ...]
    regions: tuple[str, ...]
    traits: tuple[str, ...]
    typed: tuple[str, ...]
    rows: dict[tuple[str, ...], Needs]
    needs: Needs

    def values(self, op: Op) -> list[tuple[Field, Value]]:
        """Each operand and result with its field. A list is always the last field."""
        return [
            (fields[min(index, len(fields) - 1)], value)
            for fields, values in ((self.operands, op.operands), (self.results, op.results))
            for index, value in enumerate(values)
        ]


@cache
def operator(name: str) -> Operator:
    entry = OPERATORS[name]
    entry = usual_fields(entry.get("operands", ""), entry.get("results", _USUAL_RESULT)) | entry

    def words(key: str) -> tuple[str, ...]:
        return tuple(entry.get(key, "").split())

    operands, attributes, results = (tuple(map(_field, words(key))) for key in ("operands", "attributes", "results"))
    rows = {
        tuple(row.split()): tuple(key.split()[1:])
        for key, group in entry.items()
        if key.startswith("with ")
        for row in group.split(",")
    }
    return Operator(
        operands,
        attributes,
        results,
        words("regions"),
        words("traits"),
        words("typed") * bool(rows),
        rows,
        words("needs"),
    )


def usual_fields(operands: str, results: str) -> dict[str, str]:
    """What an entry leaves out: one tensor as the result, and a column of types for each operand and result."""
    names = [field.partition(":")[0] for field in f"{operands} {results}".split() if ":shape" not in field]
    return {"results": _USUAL_RESULT, "typed": " ".join(names)}


def _field(text: str) -> Field:
    name, _, constraint = text.partition(":")
    kind, *elements = constraint.rstrip("*?").split("/")
    return Field(name, kind, tuple(elements), text.endswith("*"), text.endswith("?"))
