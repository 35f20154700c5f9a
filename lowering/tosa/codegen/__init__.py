"""From a TOSA graph to an `IrModule` and its launch plan. It needs the extra `tosa`.

`function` turns each operator into a node, by way of the module for its family; `folding` computes the nodes that need
only constants; `fusion` groups the rest; `kernels` writes a shader for each group.
"""

from collections.abc import Sequence

from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.tosa.codegen.folding import fold
from hsamd.lowering.tosa.codegen.function import read_program
from hsamd.lowering.tosa.codegen.kernels import write_kernels
from hsamd.lowering.tosa.graph import Graph
from hsamd.lowering.tosa.options import EXTENSIONS, ValidationOptions
from hsamd.lowering.tosa.plan import LaunchPlan
from hsamd.lowering.tosa.validation import validate
from hsamd.schemas.errors import InputError

_FINDINGS_SHOWN = 5


def lower(graph: Graph, input_shapes: Sequence[Sequence[int]] = ()) -> tuple[IrModule, LaunchPlan]:
    """It fills in the sizes that the graph leaves open, which the level's limits need."""
    _require_valid(graph, "none")
    program = read_program(graph, input_shapes)
    _require_valid(graph, "8k")
    return write_kernels(fold(program))


def _require_valid(graph: Graph, level: str) -> None:
    # With a profile named, MLIR 22 holds the length of a padding to the limit on ranks, which no image passes.
    options = ValidationOptions(strict_operation_spec_alignment=True, level=level, extensions=EXTENSIONS)
    # Exporters go beyond the types of TOSA 1.0, so each operator's lowering says which it takes.
    if findings := [finding for finding in validate(graph, options) if finding.rule != "tosa-type"]:
        shown = [f"{finding.source}: {finding.message}" for finding in findings[:_FINDINGS_SHOWN]]
        more = len(findings) - len(shown)
        raise InputError("; ".join(shown) + (f"; and {more} more" if more else ""))
