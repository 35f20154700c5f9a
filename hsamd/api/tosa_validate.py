"""Validating TOSA graphs."""

from collections.abc import Callable, Iterable

from hsamd.io import inputs
from hsamd.lowering.ir.locations import Location
from hsamd.lowering.tosa.mlir.parser import parse
from hsamd.lowering.tosa.mlir.syntax import MlirSyntaxError
from hsamd.lowering.tosa.options import ValidationOptions
from hsamd.lowering.tosa.validation import validate
from hsamd.schemas.errors import Error, InputError, remark
from hsamd.schemas.findings import Finding


def tosa_validate(
    sources: inputs.Source | Iterable[inputs.Source],
    options: ValidationOptions | None = None,
    *,
    on_error: Callable[[Error], None] | None = None,
) -> list[Finding]:
    """All that is wrong with graphs in MLIR text. One that cannot be parsed is a finding too.

    A file that cannot be opened raises `InputError`, unless `on_error` takes it.
    """
    if not isinstance(options, ValidationOptions | None):
        raise InputError(f"expected ValidationOptions, found {type(options).__name__}")
    findings = []
    for source in inputs.listed(sources):
        try:
            given = inputs.read(source, may_map=True)
        except InputError as error:
            if on_error is None:
                raise
            on_error(error)
            continue
        findings += _findings(given, options or ValidationOptions())
    return findings


def _findings(given: inputs.Input, options: ValidationOptions) -> list[Finding]:
    location = Location(given.name, 1, 1)
    try:
        # As for mlir-opt, an empty file is an empty module.
        graph = parse(given.name, given.text("MLIR text") if given.data else "")
        if not any(op.name.startswith("tosa.") for op in graph.module.walk()):
            remark(f"{given.name}: has no TOSA operation, so there was none to judge")
        return validate(graph, options)
    except MlirSyntaxError as error:
        location, cause = error.location, error.cause
    except InputError as error:
        cause = str(error)
    return [Finding("error", "tosa-syntax", str(location), None, cause)]
