"""Which nodes share a kernel.

A work-item computes the element at one position of every node in its kernel. So an elementwise node can join the nodes
that feed it without broadcasting; every other read must wait for an earlier kernel to finish. A node's *stage* counts
those waits, and a kernel is a connected set of nodes in one stage.
"""

from collections import Counter
from collections.abc import Iterator

from hsamd.lowering.tosa.codegen.context import Node
from hsamd.lowering.tosa.codegen.function import Program
from hsamd.lowering.tosa.codegen.tensors import MAX_BUFFERS, Storage

MAX_NODES = 256
"""Compilers take more than linear time over one long kernel."""


class Group:
    """The nodes of one kernel."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.reads: dict[Storage, None] = {}
        """What it takes from buffers, in order."""
        self.writes: dict[Storage, int] = {}
        """Its results that are used elsewhere, and how often."""
        self._computed: set[Storage] = set()

    def add(self, node: Node, uses: int) -> bool:
        """False, and no change, if the kernel would be too large."""
        reads, writes = dict(self.reads), self.writes | {node.result.storage: uses}
        for storage in node.reads:
            if storage not in self._computed:
                reads[storage] = None
            elif writes[storage] > 1:
                writes[storage] -= 1
            else:
                del writes[storage]
        if len(reads) + len(writes) > MAX_BUFFERS or len(self.nodes) == MAX_NODES:
            return False
        self.reads, self.writes = reads, writes
        self.nodes.append(node)
        self._computed.add(node.result.storage)
        return True


def fuse(program: Program) -> Iterator[Group]:
    """In an order in which they can run."""
    uses = Counter(storage for node in program.nodes for storage in node.reads)
    uses.update(tensor.storage for tensor in program.outputs)
    for nodes in _connected_sets(program.nodes):
        group = Group()
        for node in nodes:
            while not group.add(node, uses[node.result.storage]):
                yield group
                group = Group()
        yield group


def _connected_sets(nodes: list[Node]) -> list[list[Node]]:
    stages: dict[Storage, int] = {}
    leaders: dict[Storage, Storage] = {}

    def leader(storage: Storage) -> Storage:
        while leaders[storage] is not storage:
            leaders[storage] = leaders[leaders[storage]]
            storage = leaders[storage]
        return storage

    for node in nodes:
        result = node.result.storage
        computed = [storage for storage in node.reads if storage in stages]
        waits = (stages[one] + (not node.is_elementwise or one.count != result.count) for one in computed)
        # Stage 0 is kept for arithmetic on inputs, so that a computed bias is ready before the first matmul.
        stages[result] = max([int(not node.is_elementwise), *waits])
        leaders[result] = result
        for storage in computed:
            if stages[storage] == stages[result]:
                leaders[leader(result)] = leader(storage)
    sets: dict[Storage, list[Node]] = {}
    for node in sorted(nodes, key=lambda node: stages[node.result.storage]):
        sets.setdefault(leader(node.result.storage), []).append(node)
    return list(sets.values())
