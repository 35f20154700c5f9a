"""Operations with one key get one verdict. A model repeats a few kinds of layer, so most need no checking."""

from collections.abc import Hashable
from functools import cache

from hsamd.lowering.tosa.graph import Constant, Op
from hsamd.lowering.tosa.validation.conditions import CONSTANT_OPERANDS
from hsamd.lowering.tosa.validation.op_view import constant_of
from hsamd.lowering.tosa.validation.operators import operator
from hsamd.lowering.tosa.validation.table import OPERATORS

_SELF_CONTAINED = {
    name
    for name, entry in OPERATORS.items()
    # An operand of any type may be a shape, whose producer counts.
    if not name.startswith("tosa.variable") and ":any" not in entry.get("operands", "")
}


def cache_key(op: Op) -> Hashable:
    """All that the rules look at. An operation whose surroundings count too is its own key."""
    if op.regions or op.name not in _SELF_CONTAINED:
        return op
    attributes, inspected = _key_fields(op.name)
    key: list[Hashable] = [op.name, len(op.operands)]
    for value in op.operands + op.results:
        key.append(value.type)
    for name in attributes:
        given = op.attributes.get(name)
        key.append(given.type if isinstance(given, Constant) else repr(given))  # repr tells 1 from 1.0.
    for index, with_elements in inspected:
        producer = op.operands[index].producer if index < len(op.operands) else None
        key.append(producer and (producer.name, with_elements and constant_of(producer)))
    return tuple(key)


@cache
def _key_fields(name: str) -> tuple[list[str], list[tuple[int, bool]]]:
    """The attributes; the operands whose producer counts, and whether their elements do. Those of tables never do."""
    definition = operator(name)
    return [field.name for field in definition.attributes], [
        (index, field.kind != "1d")
        for index, field in enumerate(definition.operands)
        if field.name in (*CONSTANT_OPERANDS, "indices") or field.kind.startswith("shape")
    ]
