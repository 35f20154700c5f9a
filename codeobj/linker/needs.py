"""What one function of an input needs, from its machine code and from symbols such as `f.num_vgpr`."""

from functools import cache
from typing import NamedTuple

from hsamd.codeobj.bodies import Bodies
from hsamd.codeobj.isa.code import Role
from hsamd.codeobj.isa.frames import frame_size, kernel_frame_size
from hsamd.codeobj.isa.registers import RegisterCounts
from hsamd.codeobj.kernel import Function, Program
from hsamd.codeobj.linker.call_graph import CallGraph, Node
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.schemas.errors import located


class Needs(NamedTuple):
    registers: RegisterCounts | None
    """Without the reserved SGPRs. None if the code cannot be read."""
    frame: int | None
    """Bytes of stack, without its callees'. None if nothing shows it."""
    calls: bool = False
    calls_unknown: bool = False
    """It calls through a pointer that it gets only as it runs."""


class NeedsReader:
    def __init__(self, graph: CallGraph) -> None:
        self._graph = graph
        self._bodies = cache(lambda item: Bodies(Program(item.elf)))
        self._figures = cache(_absolute_symbols)
        self._needs = cache(self._read)

    def of(self, node: Node, is_kernel: bool = False) -> Needs:
        # `cache` would keep a call that leaves the default out apart from one that states it.
        return self._needs(node, is_kernel)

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

    def _read(self, node: Node, is_kernel: bool) -> Needs:
        function = Function("", node.section, node.start, self._graph.code_size(node))
        if not function.size:
            return Needs(RegisterCounts(0, 0, 0), 0)
        bodies, stated = self._bodies(node.item), self.stated(node)
        stated_frame = None if is_kernel else self._figures(node.item).get(node.function + b".private_seg_size")
        with located(node.item.name):
            if not (body := bodies.read(function)):
                return Needs(stated, stated_frame, calls=True)
        code = body.code
        registers = RegisterCounts(*map(max, code.counts, stated or code.counts))
        is_architected = bodies.program.elf.target.gpu.has_architected_scratch
        frame = (kernel_frame_size if is_kernel else frame_size)(code, is_architected)
        return Needs(
            stated if body.has_unknown_instruction else registers,
            stated_frame if frame is None else frame,
            Role.CALL in code.roles,
            body.calls_unknown,
        )


def _absolute_symbols(item: InputObject) -> dict[bytes, int]:
    with located(item.name):
        return item.absolute_symbols()
