"""From a TOSA graph to an `IrModule` and its launch plan. It needs the extra `tosa`.

`function` turns each operator into a node, by way of the module for its family; `fusion` groups the nodes; `kernels`
writes a shader for each group.
"""

from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.tosa.codegen.function import read_program
from hsamd.lowering.tosa.codegen.kernels import write_kernels
from hsamd.lowering.tosa.graph import Graph
from hsamd.lowering.tosa.plan import LaunchPlan


def lower(graph: Graph) -> tuple[IrModule, LaunchPlan]:
    """For a graph that has passed validation."""
    return write_kernels(read_program(graph))
