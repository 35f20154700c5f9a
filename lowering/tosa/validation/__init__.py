"""Holds a graph to TOSA 1.0. With a profile named and strict alignment on, the verdict is that of MLIR 22."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

from hsamd.lowering.tosa.graph import EXPORT_AGAIN, Graph, Op
from hsamd.lowering.tosa.options import ValidationOptions
from hsamd.lowering.tosa.validation.cache_key import cache_key
from hsamd.lowering.tosa.validation.conditions import conditions, constant_operands
from hsamd.lowering.tosa.validation.level import level
from hsamd.lowering.tosa.validation.old_syntax import old_spelling
from hsamd.lowering.tosa.validation.op_view import Messages, OpView
from hsamd.lowering.tosa.validation.operands import operand_values
from hsamd.lowering.tosa.validation.operators import operator
from hsamd.lowering.tosa.validation.profiles import availability, legal_types
from hsamd.lowering.tosa.validation.shapes import shapes
from hsamd.lowering.tosa.validation.signatures import signature
from hsamd.lowering.tosa.validation.structure import Variables, control_flow, function, module
from hsamd.lowering.tosa.validation.table import DRAFT_OPERATORS, OPERATORS
from hsamd.schemas.findings import Finding

_Rules = dict[str, Callable[[OpView], Messages]]
_CONTAINERS = {"builtin.module": module, "func.func": function}


def validate(graph: Graph, options: ValidationOptions, *, as_exported: bool = False) -> list[Finding]:
    """In the order of the file. `as_exported` allows what exporters do: any type, and regions that use outer values."""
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
        rules |= {"tosa-constant": constant_operands, "tosa-condition": partial(conditions, may_capture=as_exported)}
    if as_exported:
        del rules["tosa-type"]
    findings = []
    passed: set[Hashable] = set()
    for op in graph.module.walk():
        if (key := cache_key(op)) in passed:
            continue
        messages = list(_check(op, options, rules))
        if not messages:
            passed.add(key)
        elif messages[0][0] in ("tosa-signature", "tosa-operator") and (sign := old_spelling(op)):
            message = f"{op.name}: by {sign}, this is the syntax from before TOSA 1.0; {EXPORT_AGAIN}"
            return [Finding("error", "tosa-syntax", str(graph.locate(op.offset)), None, message)]
        for rule, message in messages:
            findings.append(Finding("error", rule, str(graph.locate(op.offset)), None, f"{op.name}: {message}"))
    return findings


def _check(op: Op, options: ValidationOptions, rules: _Rules) -> Iterator[tuple[str, str]]:
    if op.name in OPERATORS:
        if malformed := list(signature(op, operator(op.name))):
            yield from (("tosa-signature", message) for message in malformed)
            return
        view = OpView(op, options)
        for name, rule in rules.items():
            for message in rule(view):
                yield name, message
    elif op.name in DRAFT_OPERATORS:
        yield "tosa-operator", "is from the draft of TOSA 1.1; no profile or extension of 1.0 has it"
    elif op.name.startswith("tosa."):
        yield "tosa-operator", "TOSA 1.0 has no such operator"
    elif op.name in _CONTAINERS:
        yield from (("tosa-structure", message) for message in _CONTAINERS[op.name](op))
