"""Joins the analyses into the explanation of a kernel, with the functions that it calls."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

from hsamd.analysis.explain import origins
from hsamd.analysis.explain.accesses import SPACES, Space, space_of
from hsamd.analysis.explain.arguments import Untraceable, overlap, used_stretches
from hsamd.analysis.explain.graph import Graph
from hsamd.analysis.explain.limits import limits_of
from hsamd.analysis.explain.liveness import Liveness, counts, liveness
from hsamd.analysis.explain.loops import loops_of
from hsamd.analysis.explain.places import Places
from hsamd.analysis.explain.results import Explanation, LiveRegisters, Loop, ScratchSite, UnreadArgument
from hsamd.analysis.explain.scratch import scratch_sites
from hsamd.analysis.resources import KernelRow, Measured
from hsamd.codeobj.bodies import Bodies
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.descriptor.fields import PRELOADED, Descriptor
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.isa.forms import Flow, Kind
from hsamd.codeobj.kernel import Function, Program
from hsamd.codeobj.source_lines import SourceLines, has_lines
from hsamd.codeobj.triton import NO_FILES, triton_files
from hsamd.schemas.errors import Error, InputError
from hsamd.schemas.gpu.table import GPUS
from hsamd.schemas.metadata.document import Document, maps_in, name_of
from hsamd.schemas.metadata.hidden import is_hidden


class Explainer:
    """For the kernels of one code object."""

    def __init__(self, code_object: Payload) -> None:
        self._code_object = code_object
        # Not a payload's own ELF, whose symbols would stay in memory for as long as the payload does.
        elf = AmdgpuElf(code_object.data)
        self.program = Program(elf)
        self.damage: dict[str, Error] = {}
        """By its message. Where it is to the line tables, the explanations have addresses."""
        self._bodies = Bodies(self.program)
        self._lines = SourceLines(elf) if has_lines(elf) else None
        self._graphs: dict[Function, Graph] = {}
        self._liveness: dict[Function, Liveness] = {}
        gpu = GPUS.get(elf.target.processor)
        self._total = sum if gpu and gpu.has_unified_agprs else max

    def explain(self, row: KernelRow, measured: Measured) -> Explanation:
        kernel, usage = self.program.kernel(measured.kernel), measured.usage
        function, descriptor = kernel.function, kernel.descriptor
        if not (function and descriptor):
            raise InputError(f"kernel '{row.name}' has no {'code' if descriptor else 'descriptor'}; 'check' says more")
        body = self._bodies.read(function, preloads=bool(PRELOADED.read(descriptor)))
        if not body:
            raise InputError(f"the instructions of {self.program.elf.target.processor} are not known")
        graph, places = Graph(body), self._places(function)
        for callee in self._bodies.callees_of(body):
            if callee.function not in self._graphs:
                self._graphs[callee.function] = Graph(callee)
        callees = self._callees_first(graph)
        for callee_graph in callees:
            if callee_graph.body.function not in self._liveness:
                self._liveness[callee_graph.body.function] = self._live_in(callee_graph, is_kernel=False)
        live = self._changes(graph, self._live_in(graph, is_kernel=True))
        peak = max(live, key=lambda one: one.total)

        held = origins.follow(graph, origins.kernel_inputs(descriptor))
        loops, scratch = _traffic(graph, held, places, 1, (row.vgpr_spills or 0, row.sgpr_spills or 0))
        for callee_graph in reversed(callees):
            given = origins.follow(callee_graph, origins.CALLEE_INPUTS if _has_scratch_buffer(held) else frozenset())
            more = _traffic(callee_graph, given, self._places(callee_graph.body.function), len(loops) + 1, (0, 0))
            loops += more[0]
            scratch += more[1]
        arguments = maps_in(measured.kernel.get(".args"))
        triton = triton_files(self._code_object, [measured.kernel]) if row.configuration else NO_FILES
        names = triton.argument_names(sum(map(_is_explicit, arguments)))
        unread, why_unknown = _unread_arguments(graph, descriptor, held, arguments, dict(enumerate(names)))
        return Explanation(
            kernel=row,
            address=function.address,
            size=function.size,
            max_waves=usage.gpu.max_waves if usage else None,
            limits=limits_of(usage) if usage else (),
            next_wave=usage.next_wave() if usage and not row.occupancy_is_upper_bound else None,
            live=live,
            peak=peak,
            peak_place=places.at(peak.address),
            scratch=tuple(scratch),
            loops=tuple(loops),
            unread_arguments=unread,
            why_arguments_unknown=why_unknown,
            caveats=tuple(caveat for one in (graph, *callees) for caveat in _caveats(one, one is graph)),
        )

    def _places(self, function: Function) -> Places:
        try:
            return Places(self._lines, function)
        except InputError as error:
            self.damage[str(error)] = error.detached()
            self._lines = None
            return Places(None, function)

    def _callees_first(self, kernel: Graph) -> list[Graph]:
        """Each after those that it calls, as far as recursion allows."""
        ordered: list[Graph] = []
        path, seen = [kernel], {kernel.body.function}
        while path:
            unseen = (one for one in path[-1].body.calls.callees if one not in seen and one in self._graphs)
            if callee := next(unseen, None):
                seen.add(callee)
                path.append(self._graphs[callee])
            else:
                ordered.append(path.pop())
        return ordered[:-1]

    def _live_in(self, graph: Graph, is_kernel: bool) -> Liveness:
        return liveness(graph, is_kernel, partial(self._callees_at, graph)) if graph.reached else Liveness([], 0, 0, 0)

    def _callees_at(self, graph: Graph, index: int) -> list[Liveness]:
        calls = graph.body.calls
        name = calls.names.get(graph.offsets[index])
        return [self._liveness[one] for one in calls.callees if one.name == name and one in self._liveness]

    def _changes(self, graph: Graph, found: Liveness) -> tuple[LiveRegisters, ...]:
        runs = groupby(graph.reached, key=lambda index: counts(found.at[index]))
        changes = tuple(LiveRegisters(graph.address(next(run)), self._total(both), *both) for both, run in runs)
        return changes or (LiveRegisters(graph.body.function.address, 0, 0, 0),)


def _has_scratch_buffer(held: dict[int, origins.Origins]) -> bool:
    return origins.CALLEE_INPUTS.issubset(held.get(0, ()))


def _traffic(
    graph: Graph, held: dict[int, origins.Origins], places: Places, first_loop: int, spills: tuple[int, int]
) -> tuple[list[Loop], list[ScratchSite]]:
    spaces: dict[int, Space] = {}
    for index in graph.reached:
        operation = graph.operations[index]
        if operation.form.kind in SPACES and (space := space_of(operation, held.get(index, frozenset()))):
            spaces[index] = space
    loops, around = loops_of(graph, spaces, places, first_loop)
    return loops, scratch_sites(graph, spaces, places, around, spills)


def _is_explicit(argument: Document) -> bool:
    return not is_hidden(str(argument.get(".value_kind")))


def _unread_arguments(
    graph: Graph,
    descriptor: Descriptor,
    held: dict[int, origins.Origins],
    arguments: list[Document],
    names: dict[int, str],
) -> tuple[tuple[UnreadArgument, ...] | None, str | None]:
    """`names` are by position, for the arguments that the metadata does not name."""
    try:
        used = used_stretches(graph, descriptor, held) if graph.reached else []
    except Untraceable as reason:
        return None, str(reason)
    unread = []
    for position, argument in enumerate(arguments):
        offset, size = argument.get(".offset"), argument.get(".size")
        if type(offset) is not int or type(size) is not int:
            return None, f"the metadata does not place argument {position}"
        is_read = any(overlap(range(offset, offset + size), stretch) for stretch in used)
        if size > 0 and _is_explicit(argument) and not is_read:
            unread.append(UnreadArgument(position, name_of(argument) or names.get(position), offset, size))
    return tuple(unread), None


def _caveats(graph: Graph, is_kernel: bool) -> Iterator[str]:
    found: dict[str, int] = {}
    never_returns = is_kernel and not graph.has_subroutines
    known = {callee.name for callee in graph.body.calls.callees}
    for index in sorted(graph.exits):
        form, name = graph.operations[index].form, graph.body.calls.names.get(graph.offsets[index])
        if form.kind is Kind.INVALID:
            found.setdefault("an instruction that is not known, and what follows it,", index)
        elif name and name not in known:
            found.setdefault(f"{name}, which is in another object and is called", index)
        elif not name and form.flow is Flow.CALL:
            found.setdefault("a function that is called through a pointer", index)
        elif not name and (form.flow in (Flow.BRANCH, Flow.JUMP) or (never_returns and form.flow is Flow.INDIRECT)):
            found.setdefault("the code that is jumped to", index)
    return (f"{what} at {graph.address(index):#x}" for what, index in found.items())
