"""From a block's operations to nodes. A plan has no control flow, so a loop is unrolled."""

from collections.abc import Sequence

from hsamd.lowering.tosa.codegen import elementwise, movement, reductions, resize, windows
from hsamd.lowering.tosa.codegen.context import Node, OpContext
from hsamd.lowering.tosa.codegen.folding import fold
from hsamd.lowering.tosa.codegen.tensors import Tensor
from hsamd.lowering.tosa.graph import CONSTANTS, Block, Graph, Op, Value

LOWERINGS = {
    f"tosa.{name}": lowering
    for family in (elementwise, movement, reductions, resize, windows)
    for name, lowering in family.LOWERINGS.items()
}
MAX_UNROLLED = 20_000
"""Operations in all the rounds of all loops."""


class Lowering:
    """Of one function, whose `nodes` it gathers."""

    def __init__(self, graph: Graph) -> None:
        self.nodes: list[Node] = []
        self._graph, self._unrolled = graph, 0
        self._tensors: dict[Value, Tensor] = {}

    def context(self, op: Op) -> OpContext:
        return OpContext(self._graph, op, self._tensors, self.nodes)

    def block(self, block: Block) -> OpContext:
        """Gives its last operation, which hands on the results."""
        *body, last = map(self.context, block.ops)
        for context in body:
            if context.op.name in LOWERINGS:
                context.bind(context.op.results[0], LOWERINGS[context.op.name](context))
            elif context.op.name == "tosa.while_loop":
                self._unroll(context)
            elif context.op.name not in CONSTANTS:
                context.unsupported("hsamd cannot compile this operator")
        return last

    def _unroll(self, loop: OpContext) -> None:
        (condition,), (body,) = loop.op.regions
        state, folded = list(map(loop.tensor, loop.op.operands)), 0
        while True:
            (goes_on,) = self._round(loop, condition, state)
            self.nodes[folded:] = fold(self.nodes[folded:])
            folded = len(self.nodes)
            if goes_on.storage.splat is None:
                loop.unsupported("the number of its rounds must follow from constants")
            if not goes_on.storage.splat:
                break
            state = self._round(loop, body, state)
        for value, tensor in zip(loop.op.results, state, strict=True):
            loop.bind(value, tensor)

    def _round(self, loop: OpContext, block: Block, state: Sequence[Tensor]) -> list[Tensor]:
        self._unrolled += len(block.ops)
        if self._unrolled > MAX_UNROLLED:
            loop.unsupported(f"the graph's loops unroll to more than {MAX_UNROLLED:,} operations")
        for value, tensor in zip(block.arguments, state, strict=True):
            loop.bind(value, tensor)
        last = self.block(block)
        return list(map(last.tensor, last.op.operands))
