"""From a TOSA graph to an `IrModule` and its launch plan. It needs the extra `tosa`.

`function` and `blocks` turn each operator into a node, by way of the module for its family; `folding` computes the
nodes that need only constants; `fusion` groups the rest; `kernels` writes a shader for each group.
"""

from collections.abc import Sequence

from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.tosa.codegen.function import read_program
from hsamd.lowering.tosa.codegen.kernels import write_kernels
from hsamd.lowering.tosa.graph import Graph
from hsamd.lowering.tosa.options import EXTENSIONS, ValidationOptions
from hsamd.lowering.tosa.plan import LaunchPlan
from hsamd.lowering.tosa.validation import validate
from hsamd.schemas.errors import InputError

_FINDINGS_SHOWN = 5


def lower(graph: Graph, input_shapes: Sequence[Sequence[int]] = ()) -> tuple[IrModule, LaunchPlan]:
    _require_valid(graph)
    program = read_program(graph, input_shapes)
    if input_shapes:  # Sizes have been filled in, and some rules need them.
        _require_valid(graph)
    return write_kernels(program)


def _require_valid(graph: Graph) -> None:
    options = ValidationOptions(strict_operation_spec_alignment=True, level="none", extensions=EXTENSIONS)
    if findings := validate(graph, options, as_exported=True):
        shown = [f"{finding.source}: {finding.message}" for finding in findings[:_FINDINGS_SHOWN]]
        more = len(findings) - len(shown)
        raise InputError("; ".join(shown) + (f"; and {more} more" if more else ""))
