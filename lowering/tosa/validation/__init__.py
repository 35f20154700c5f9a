"""Holds a graph to TOSA 1.0. With a profile named and strict alignment on, the verdict is that of MLIR 22."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from hsamd.lowering.ir.locations import Location
from hsamd.lowering.tosa.graph import Graph, Op
from hsamd.lowering.tosa.options import ValidationOptions
from hsamd.lowering.tosa.validation.conditions import conditions, constant_operands
from hsamd.lowering.tosa.validation.element_types import availability, legal_types
from hsamd.lowering.tosa.validation.level import level
from hsamd.lowering.tosa.validation.likeness import likeness
from hsamd.lowering.tosa.validation.operands import operand_values
from hsamd.lowering.tosa.validation.operators import operator
from hsamd.lowering.tosa.validation.shapes import shapes
from hsamd.lowering.tosa.validation.signatures import signature
from hsamd.lowering.tosa.validation.structure import Variables, control_flow, function, module
from hsamd.lowering.tosa.validation.subject import Complaints, Subject
from hsamd.lowering.tosa.validation.table import DRAFT_OPERATORS, OPERATORS

_Rules = dict[str, Callable[[Subject], Complaints]]
_CONTAINERS = {"builtin.module": module, "func.func": function}


class Violation(NamedTuple):
    location: Location
    rule: str
    message: str


def validate(graph: Graph, options: ValidationOptions) -> list[Violation]:
    """Every violation, in the order of the text."""
    rules: _Rules = {
        "tosa-type": legal_types,
        "tosa-profile": availability,
        "tosa-shape": shapes,
        "tosa-value": operand_values,
        "tosa-structure": control_flow,
        "tosa-variable": Variables(),
        "tosa-level": level,
    }
    if options.strict_operation_spec_alignment:
        rules |= {"tosa-constant": constant_operands, "tosa-condition": conditions}
    violations = []
    faultless: set[Hashable] = set()
    for op in graph.module.walk():
        if (kind := likeness(op)) in faultless:
            continue
        complaints = list(_judge(op, graph, options, rules))
        if not complaints:
            faultless.add(kind)
        for rule, complaint in complaints:
            violations.append(Violation(graph.source.location(op.offset), rule, f"{op.name}: {complaint}"))
    return violations


def _judge(op: Op, graph: Graph, options: ValidationOptions, rules: _Rules) -> Iterator[tuple[str, str]]:
    if op.name in OPERATORS:
        if malformed := list(signature(op, operator(op.name))):
            yield from (("tosa-signature", complaint) for complaint in malformed)
            return
        subject = Subject(op, graph, options)
        for name, rule in rules.items():
            for complaint in rule(subject):
                yield name, complaint
    elif op.name in DRAFT_OPERATORS:
        yield "tosa-operator", "is from the draft of TOSA 1.1; no profile or extension of 1.0 has it"
    elif op.name.startswith("tosa."):
        yield "tosa-operator", "TOSA 1.0 has no such operator"
    elif op.name in _CONTAINERS:
        yield from (("tosa-structure", complaint) for complaint in _CONTAINERS[op.name](op))
