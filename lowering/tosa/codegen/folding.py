"""Computing now what depends only on constants. A node's own code is run, so each operator is written once."""

from collections.abc import Container, Iterable

import numpy as np

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Builder
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.tosa.codegen.context import Node
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.interpreter import Interpreter
from hsamd.lowering.tosa.codegen.tensors import Storage, dtype_of

_MAX_ROUNDS = 1 << 14
"""Of a work-item's loops, which run in Python."""
_SMALL = 1 << 20
"""A node is folded if it takes no more steps than this, or than its constants have elements."""
_AT_ONCE = 1 << 16


def fold(nodes: Iterable[Node], keep: Container[Storage] = ()) -> list[Node]:
    """The nodes that remain. The others' results become constants, unless they are in `keep`."""
    return [node for node in nodes if node.result.storage in keep or not _evaluate(node)]


def _evaluate(node: Node) -> bool:
    """False for a node that needs more than constants, would give far more elements than they have, or is slow."""
    if not all(tensor.storage.is_constant for tensor in node.inputs):
        return False
    b, result = Builder.function(IrModule("constants"), node.name, node.result.scalar), node.result.storage
    position = b.parameter("position", t.U32)
    buffers = {storage: b.parameter("constant", t.Buffer(storage.scalar)) for storage in node.reads}
    item = WorkItem(position, node.result.shape, buffers, {})
    with b.at(node.location):
        element = node.compute(item)
    count = 1 if node.is_elementwise and not buffers else result.count
    if item.rounds > _MAX_ROUNDS or count * item.rounds > max(_SMALL, sum(storage.count for storage in buffers)):
        return False
    known = {buffer.value: storage.elements for storage, buffer in buffers.items()}
    elements = np.empty(count, dtype_of(result.scalar))
    for start in range(0, count, _AT_ONCE):
        places = np.arange(start, min(start + _AT_ONCE, count), dtype=np.uint32)
        elements[start : start + _AT_ONCE] = Interpreter({**known, position.value: places}).run(b.built, element.value)
    result.hold(elements)
    return True
