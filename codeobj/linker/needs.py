"""What one function of an input needs, from its machine code and from symbols such as `f.num_vgpr`."""

from collections.abc import Callable
from functools import cache

from hsamd.codeobj.bodies import Bodies, Body
from hsamd.codeobj.isa.code import Code, Role
from hsamd.codeobj.isa.frames import frame_size, kernel_frame_size
from hsamd.codeobj.isa.registers import RegisterCounts
from hsamd.codeobj.kernel import Function, Program
from hsamd.codeobj.linker.call_graph import CallGraph, Node
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.schemas.errors import located


class NeedsReader:
    """Each question is answered when it is first asked: of most kernels, only the calls matter."""

    def __init__(self, graph: CallGraph) -> None:
        self._graph = graph
        self._bodies = cache(lambda item: Bodies(Program(item.elf)))
        self._figures = cache(_absolute_symbols)
        self._read: dict[Node, Body | None] = {}
        self._frames: dict[Node, int | None] = {}

    def calls(self, node: Node) -> bool:
        """True too if the code cannot be read."""
        body = self._body(node)
        return Role.CALL in body.code.roles if body else self._graph.code_size(node) > 0

    def calls_unknown(self, node: Node) -> bool:
        """Whether it calls through a pointer that it gets only as it runs."""
        body = self._body(node)
        return bool(body and body.calls_unknown)

    def registers(self, node: Node) -> RegisterCounts | None:
        """Without the reserved SGPRs. None if the code cannot be read."""
        if not self._graph.code_size(node):
            return RegisterCounts(0, 0, 0)
        body, stated = self._body(node), self.stated(node)
        if not body or body.has_unknown_instruction:
            return stated
        return RegisterCounts(*map(max, body.code.counts, stated or body.code.counts))

    def frame(self, node: Node) -> int | None:
        """A function's bytes of stack, without its callees'. None if nothing shows it."""
        if node not in self._frames:
            shown = self._shown_frame(node, frame_size)
            stated = self._figures(node.item).get(node.function + b".private_seg_size")
            self._frames[node] = stated if shown is None else shown
        return self._frames[node]

    def kernel_frame(self, node: Node) -> int | None:
        return self._shown_frame(node, kernel_frame_size)

    def stated(self, node: Node) -> RegisterCounts | None:
        """They also cover registers that the code reaches by an index."""
        figures = self._figures(node.item)
        if node.function + b".num_vgpr" not in figures:
            return None
        return RegisterCounts(
            *(figures.get(node.function + end, 0) for end in (b".numbered_sgpr", b".num_agpr", b".num_vgpr"))
        )

    def wave_sizes(self, item: InputObject) -> set[int]:
        """Only an object's kernels show them."""
        with located(item.name):
            return set(self._bodies(item).program.wave_sizes.values())

    def _shown_frame(self, node: Node, measure: Callable[[Code, bool], int | None]) -> int | None:
        if body := self._body(node):
            return measure(body.code, node.item.elf.target.gpu.has_architected_scratch)
        return None if self._graph.code_size(node) else 0

    def _body(self, node: Node) -> Body | None:
        """None for data, and for a GPU whose instructions are not known."""
        if node not in self._read:
            function = Function("", node.section, node.start, self._graph.code_size(node))
            with located(node.item.name):
                self._read[node] = self._bodies(node.item).read(function) if function.size else None
        return self._read[node]


def _absolute_symbols(item: InputObject) -> dict[bytes, int]:
    with located(item.name):
        return item.absolute_symbols()
