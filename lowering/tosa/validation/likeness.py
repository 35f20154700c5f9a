"""When two operations must get the same verdict. A model repeats a few kinds of layer, so most need no judging."""

from collections.abc import Hashable
from functools import cache

from hsamd.lowering.tosa.graph import Dense, Op
from hsamd.lowering.tosa.validation.conditions import CONSTANT_OPERANDS
from hsamd.lowering.tosa.validation.operators import operator
from hsamd.lowering.tosa.validation.subject import constant_of
from hsamd.lowering.tosa.validation.table import OPERATORS

_SELF_CONTAINED = {
    name
    for name, entry in OPERATORS.items()
    # An operand of any type may be a shape, whose source counts.
    if not name.startswith("tosa.variable") and ":any" not in entry.get("operands", "")
}


def likeness(op: Op) -> Hashable:
    """All that the rules look at. An operation whose surroundings count too is only like itself."""
    if op.regions or op.name not in _SELF_CONTAINED:
        return op
    attributes, inspected = _looked_at(op.name)
    traits: list[Hashable] = [op.name, len(op.operands)]
    for value in op.operands + op.results:
        traits.append(value.type)
    for name in attributes:
        given = op.attributes.get(name)
        traits.append(given.type if type(given) is Dense else repr(given))  # Unlike ==, repr tells 1 from 1.0.
    for index, with_elements in inspected:
        source = op.operands[index].producer if index < len(op.operands) else None
        traits.append(source and (source.name, with_elements and constant_of(source)))
    return tuple(traits)


@cache
def _looked_at(name: str) -> tuple[list[str], list[tuple[int, bool]]]:
    """The attributes; the operands whose source counts, and whether their elements do. Those of tables never do."""
    definition = operator(name)
    return [field.name for field in definition.attributes], [
        (index, field.kind != "1d")
        for index, field in enumerate(definition.operands)
        if field.name in (*CONSTANT_OPERANDS, "indices") or field.kind.startswith("shape")
    ]
