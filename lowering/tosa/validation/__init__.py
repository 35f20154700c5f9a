"""Holds a graph to TOSA 1.0."""

from typing import NamedTuple

from hsamd.lowering.ir.walking import Location
from hsamd.lowering.tosa.graph import Graph, TensorType
from hsamd.lowering.tosa.options import LEVELS, ValidationOptions


class Violation(NamedTuple):
    location: Location
    rule: str
    message: str


def validate(graph: Graph, options: ValidationOptions) -> list[Violation]:
    limit = LEVELS[options.level].max_rank
    return [
        Violation(graph.source.location(op.offset), "level", f"{op.name}: {value.type} has a rank above {limit}")
        for op in graph.module.walk()
        for value in op.results
        if isinstance(value.type, TensorType) and len(value.type.shape or ()) > limit
    ]
