"""Validating TOSA graphs."""

from collections.abc import Callable, Iterable

from hsamd.io import inputs
from hsamd.lowering.tosa.graph import UnreadableGraph
from hsamd.lowering.tosa.options import ValidationOptions
from hsamd.lowering.tosa.reading import read_graph
from hsamd.lowering.tosa.validation import validate
from hsamd.schemas.errors import Error, InputError
from hsamd.schemas.findings import Finding


def tosa_validate(
    sources: inputs.Source | Iterable[inputs.Source],
    options: ValidationOptions | None = None,
    *,
    on_error: Callable[[Error], None] | None = None,
) -> list[Finding]:
    """All that is wrong with graphs in MLIR text or flatbuffers. One that cannot be parsed is a finding too.

    A file that cannot be opened, needs converting or has no TOSA operation raises `InputError`, unless `on_error`
    takes it.
    """
    if not isinstance(options, ValidationOptions | None):
        raise InputError(f"expected ValidationOptions, found {type(options).__name__}")
    findings = []
    for source in inputs.at_least_one(inputs.listed(sources)):
        try:
            findings += _findings(inputs.read(source, may_map=True), options or ValidationOptions())
        except InputError as error:
            if on_error is None:
                raise
            on_error(error)
    return findings


def _findings(given: inputs.Input, options: ValidationOptions) -> list[Finding]:
    try:
        graph = read_graph(given.name, given.data)
    except UnreadableGraph as error:
        return [Finding("error", "tosa-syntax", str(error.place), None, error.cause)]
    if not any(op.name.startswith("tosa.") for op in graph.module.walk()):
        # mlir-opt takes it for an empty module, but it is what a failed export leaves.
        if all(op.name == "builtin.module" for op in graph.module.walk()):
            raise InputError(f"{given.name}: holds no operation, so there is no graph to validate")
        raise InputError(f"{given.name}: has no TOSA operation, so there is no graph to validate")
    return validate(graph, options)
