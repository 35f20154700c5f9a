"""From a graph's entry function to nodes."""

from collections.abc import Sequence
from typing import NamedTuple

from hsamd.lowering.tosa.codegen import elementwise
from hsamd.lowering.tosa.codegen.blocks import Lowering
from hsamd.lowering.tosa.codegen.context import Node, OpContext
from hsamd.lowering.tosa.codegen.folding import fold
from hsamd.lowering.tosa.codegen.tensors import Storage, Tensor
from hsamd.lowering.tosa.graph import FunctionType, Graph, Op, TensorType, Value, are_compatible
from hsamd.schemas.errors import InputError, NotSupportedError


class Program(NamedTuple):
    name: str
    inputs: list[Storage]
    outputs: list[Tensor]
    """Each has a storage of its own, which a node computes."""
    nodes: list[Node]
    """Those that an output needs and that could not be folded, each after the ones that it reads."""


def read_program(graph: Graph, input_shapes: Sequence[Sequence[int]] = ()) -> Program:
    lowering = Lowering(graph)
    function, nodes = lowering.context(_entry_function(graph)), lowering.nodes
    block, *other_blocks = function.op.regions[0]
    if other_blocks:
        function.unsupported("a function with several blocks")
    function.require(bool(block.ops) and block.ops[-1].name == "func.return", "it must end in a return")
    _fix_inputs(graph.name, block.arguments, input_shapes)
    return_ = lowering.block(block)
    outputs = _outputs(return_, {node.result.storage for node in nodes})
    inputs = [function.tensor(argument).storage for argument in block.arguments]
    sides = (tuple(value.type for value in side if value.type) for side in (block.arguments, return_.op.operands))
    function.op.attributes["function_type"] = FunctionType(*sides)
    remaining = fold(_needed(nodes, outputs), keep={tensor.storage for tensor in outputs})
    return Program(str(function.op.attributes.get("sym_name", "")), inputs, outputs, remaining)


def _entry_function(graph: Graph) -> Op:
    defined = [op for op in graph.module.walk() if op.name == "func.func" and op.regions and op.regions[0]]
    public = [op for op in defined if op.attributes.get("sym_visibility") != "private"]
    for candidates in (defined, public, [op for op in defined if op.attributes.get("sym_name") == "main"]):
        if len(candidates) == 1:
            return candidates[0]
    raise NotSupportedError(
        f"{graph.name}: not supported: it has {len(defined)} functions; expected one, or one called @main"
    )


def _fix_inputs(name: str, inputs: list[Value], shapes: Sequence[Sequence[int]]) -> None:
    """There is a shape for each input, or for each whose type leaves a size open."""
    tensors = {value: value.type for value in inputs if isinstance(value.type, TensorType)}
    dynamic = {value: of for value, of in tensors.items() if of.shape is None or None in of.shape}
    if len(shapes) not in (len(dynamic), len(tensors)):
        wanted = dynamic or tensors
        types = " and ".join(f"{value.name} is a {of}" for value, of in wanted.items()) or "it has no input"
        example = " ".join(f"--input-shape {'x'.join(str(n or 1) for n in of.shape or [1])}" for of in wanted.values())
        problem = f"{len(shapes)} shapes are given" if shapes else "sizes must be known to compile"
        raise InputError(
            f"{name}: {types}, but {problem}" + f"; give one shape for each, as in {example}" * bool(wanted)
        )
    for (value, of), shape in zip((tensors if len(shapes) == len(tensors) else dynamic).items(), shapes, strict=True):
        if not are_compatible(of.shape, tuple(shape)):
            raise InputError(f"{name}: {value.name} is a {of}, which cannot have the shape {list(shape)}")
        value.type = of._replace(shape=tuple(shape))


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
