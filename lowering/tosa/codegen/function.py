"""From a graph's entry function to nodes."""

from typing import NamedTuple

from hsamd.lowering.tosa.codegen import elementwise, movement, reductions, windows
from hsamd.lowering.tosa.codegen.context import Node, OpContext
from hsamd.lowering.tosa.codegen.tensors import Storage, Tensor
from hsamd.lowering.tosa.graph import CONSTANTS, Graph, Op, Value
from hsamd.schemas.errors import NotSupportedError

LOWERINGS = {
    f"tosa.{name}": lowering
    for family in (elementwise, movement, reductions, windows)
    for name, lowering in family.LOWERINGS.items()
}


class Program(NamedTuple):
    name: str
    inputs: list[Storage]
    outputs: list[Tensor]
    """Each has a storage of its own, which a node computes."""
    nodes: list[Node]
    """Those that an output needs, each after the ones that it reads."""


def read_program(graph: Graph) -> Program:
    tensors: dict[Value, Tensor] = {}
    nodes: list[Node] = []
    function = OpContext(graph, _entry_function(graph), tensors, nodes)
    block, *other_blocks = function.op.regions[0]
    if other_blocks:
        function.unsupported("a function with several blocks")
    function.require(bool(block.ops) and block.ops[-1].name == "func.return", "it must end in a return")
    *body, return_ = (OpContext(graph, op, tensors, nodes) for op in block.ops)
    for context in body:
        if context.op.name in LOWERINGS:
            context.set_result(LOWERINGS[context.op.name](context))
        elif context.op.name not in CONSTANTS:
            context.unsupported("hsamd cannot compile this operator")
    outputs = _outputs(return_, {node.result.storage for node in nodes})
    inputs = [function.tensor(argument).storage for argument in block.arguments]
    return Program(str(function.op.attributes.get("sym_name", "")), inputs, outputs, _needed(nodes, outputs))


def _entry_function(graph: Graph) -> Op:
    defined = [op for op in graph.module.walk() if op.name == "func.func" and op.regions and op.regions[0]]
    public = [op for op in defined if op.attributes.get("sym_visibility") != "private"]
    for candidates in (defined, public, [op for op in defined if op.attributes.get("sym_name") == "main"]):
        if len(candidates) == 1:
            return candidates[0]
    raise NotSupportedError(
        f"{graph.name}: not supported: it has {len(defined)} functions; expected one, or one called @main"
    )


def _outputs(return_: OpContext, unclaimed: set[Storage]) -> list[Tensor]:
    """An input, a constant or a result that is returned twice is copied."""
    if not return_.op.operands:
        return_.unsupported("a function without results")
    outputs = []
    for value in return_.op.operands:
        tensor = return_.tensor(value)
        if tensor.storage in unclaimed:
            unclaimed.remove(tensor.storage)
            tensor.storage.name, tensor.storage.shape = value.name, tensor.shape
        else:
            tensor = elementwise.apply(return_, [tensor], tensor.scalar, lambda element: element)
        outputs.append(tensor)
    return outputs


def _needed(nodes: list[Node], outputs: list[Tensor]) -> list[Node]:
    wanted = {tensor.storage for tensor in outputs}
    for node in reversed(nodes):
        if node.result.storage in wanted:
            wanted.update(node.reads)
    return [node for node in nodes if node.result.storage in wanted]
