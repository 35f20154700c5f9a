"""Raising a kernel's registers and scratch to cover what it calls in other objects, or refusing the link."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from hsamd.codeobj.descriptor.fields import DESCRIPTOR, Descriptor, read_descriptor
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.writer import OutputSymbol
from hsamd.codeobj.isa.registers import RegisterCounts
from hsamd.codeobj.linker.call_graph import CallGraph, Edges, Node, reached_from
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.codeobj.linker.needs import NeedsReader
from hsamd.codeobj.linker.symbols import SymbolTable
from hsamd.schemas.errors import LinkError, located
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.table import GPUS, Gpu
from hsamd.schemas.metadata.document import Document, kernels_of, name_of

_MOST_RESERVED_SGPRS = 6


class RaisedCounts(NamedTuple):
    symbol: OutputSymbol
    descriptor: Descriptor
    figures: Document

    def store(self, image: bytearray) -> None:
        place = self.symbol.section.offset + self.symbol.offset
        entry_offset = Descriptor._make(DESCRIPTOR.unpack_from(image, place)).entry_offset
        DESCRIPTOR.pack_into(image, place, *self.descriptor._replace(entry_offset=entry_offset))


class _Kernel(NamedTuple):
    symbol: OutputSymbol
    node: Node
    descriptor: Descriptor


def raise_register_counts(
    inputs: Sequence[InputObject], symbols: SymbolTable, allow_unknown_frames: bool
) -> dict[bytes, RaisedCounts]:
    """By descriptor symbol, the kernels whose figures fall short."""
    program = _Program(inputs, symbols)
    changes = ((kernel.symbol, program.cover(kernel, allow_unknown_frames)) for kernel in program.calling_out)
    return {symbol.name: RaisedCounts(symbol, *change) for symbol, change in changes if change}


class _Program:
    def __init__(self, inputs: Sequence[InputObject], symbols: SymbolTable) -> None:
        self._processor = inputs[0].elf.target.processor
        self._graph = graph = CallGraph(inputs, symbols)
        self._needs, self._notes_in = NeedsReader(graph), cache(_notes_by_symbol)
        kernels = _kernels(symbols, graph)
        self._entries = {kernel.node for kernel in kernels}
        # A compiler gives every kernel that calls through a pointer a stack, so the others need not be read.
        with_stack = [
            k.node for k in kernels if k.descriptor.uses_dynamic_stack or k.descriptor.private_segment_fixed_size
        ]
        callees, callers = self._with_unknown_calls(with_stack)
        reached = reached_from(self._entries, callees)
        with_code = reached_from([node for node in reached if graph.code_size(node)], callers)
        leaving = reached_from(
            [n for n in reached if any(c.item is not n.item and c in with_code for c in callees.get(n, ()))], callers
        )
        self.calling_out = [kernel for kernel in kernels if kernel.node in leaving]

        called = [n for n in reached_from([k.node for k in self.calling_out], callees) if n not in self._entries]
        counts = {node: registers for node in called if (registers := self._needs.registers(node))}
        self._counts = counts
        # For each caller, a callee that stands for all: the neediest in each file, or one that is in the way.
        self._neediest = [reached_from(sorted(counts, key=lambda n: -counts[n][file]), callers) for file in range(3)]
        self._unread = reached_from([node for node in called if node not in counts], callers)
        self._unsized = reached_from([node for node in called if self._needs.frame(node) is None], graph.callers)
        code = [node for node in called if graph.code_size(node)]
        sizes = {item: self._needs.wave_sizes(item) for item in {node.item for node in code}}
        self._other_wave = {
            wave: reached_from([n for n in code if sizes[n.item] == {96 - wave}], graph.callers) for wave in (32, 64)
        }
        self._depths: dict[Node, int] = {}

    def _with_unknown_calls(self, kernels: list[Node]) -> tuple[Edges, Edges]:
        """The graph, in which a call through a pointer leads to every function, as in a program compiled whole."""
        graph = self._graph
        unknown = {node for node in reached_from(kernels, graph.callees) if self._needs.calls_unknown(node)}
        callees, callers = dict(graph.callees), dict(graph.callers)
        functions = set(graph.functions() if unknown else ())
        # One node for each object stands between, so that the edges do not multiply.
        for item in {node.item for node in unknown}:
            anywhere = Node(item, 0, 0)
            callees[anywhere], callers[anywhere] = functions, {node for node in unknown if node.item is item}
            callees |= {node: callees.get(node, set()) | {anywhere} for node in callers[anywhere]}
            callers |= {node: callers.get(node, set()) | {anywhere} for node in functions}
        return callees, callers

    def cover(self, kernel: _Kernel, allow_unknown_frames: bool) -> tuple[Descriptor, Document] | None:
        node, descriptor = kernel.node, kernel.descriptor
        name = node.function.decode(errors="replace")
        with located(node.item.name):
            if callee := self._unread.get(node):
                raise LinkError(
                    f"kernel '{name}' calls {_describe(callee)}, whose registers cannot be counted: hsamd does not know"
                    f" all its instructions for {self._processor}; compile the program as one unit"
                )
            calls = self._needs.calls(node)
            if calls and (callee := self._other_wave[descriptor.wavefront_size].get(node)):
                raise LinkError(
                    f"kernel '{name}' has waves of {descriptor.wavefront_size}, but calls {_describe(callee)}, which is"
                    " compiled for the other size; compile both for the same"
                )
            # LLVM sets the bit in V4 too, but there it assumes a fixed size for what it cannot see.
            is_dynamic = descriptor.uses_dynamic_stack and node.item.version >= 5
            if calls and not (is_dynamic or allow_unknown_frames) and (callee := self._unsized.get(node)):
                raise LinkError(
                    f"kernel '{name}' has a fixed stack, but calls {_describe(callee)}, whose code does not show"
                    " its frame; compile for code object V5 or later, or as one unit, or pass --no-check if"
                    f" {descriptor.private_segment_fixed_size:,} bytes of stack are enough"
                )
            if not (gpu := GPUS.get(self._processor)):
                raise LinkError(
                    f"kernel '{name}' calls another object, but the registers of {self._processor} are not known"
                )
            needs = RegisterCounts(*(self._counts[most[node]][file] for file, most in enumerate(self._neediest)))
            if stack := self._depth(node) if calls else 0:
                frame = self._needs.kernel_frame(node)
                stack += descriptor.private_segment_fixed_size if frame is None else frame
            note = self._notes_in(node.item).get(kernel.symbol.name.decode(errors="surrogateescape"), {})
            return _cover(gpu, note, descriptor, self._needs.stated(node), needs, stack)

    def _depth(self, kernel: Node) -> int:
        """The most stack that a chain of its callees takes. Recursion counts once."""
        depths, edges = self._depths, self._graph.callees
        pending = [(kernel, False)]
        while pending:
            node, is_done = pending.pop()
            if is_done:
                own = 0 if node is kernel else self._needs.frame(node) or 0
                depths[node] = own + max((depths[callee] for callee in edges.get(node, ())), default=0)
            elif node not in depths:
                depths[node] = 0
                pending += [(node, True), *((callee, False) for callee in sorted(edges.get(node, ()), key=_place))]
        return depths[kernel]


def _kernels(symbols: SymbolTable, graph: CallGraph) -> list[_Kernel]:
    kernels = []
    for symbol, (owner, index, _) in symbols.definers.items():
        entry = symbols.by_name.get(symbol.name[:-3]) if symbol.name.endswith(b".kd") else None
        if entry and (node := graph.node_of(entry)):
            with located(owner.name):
                if stored := read_descriptor(owner.elf, r.Symbol._make(owner.raw_symbols[index])):
                    kernels.append(_Kernel(symbol, node, stored.descriptor))
    return kernels


def _describe(node: Node) -> str:
    return (
        f"'{node.function.decode(errors='replace')}' in {node.item.name}"
        if node.function
        else f"code in {node.item.name}"
    )


def _place(node: Node) -> tuple[str, int, int]:
    return node.item.name, node.section, node.start


def _notes_by_symbol(item: InputObject) -> dict[str, Document]:
    with located(item.name):
        return {str(kernel.get(".symbol")): kernel for document in item.documents for kernel in kernels_of(document)}


def _cover(
    gpu: Gpu, kernel: Document, descriptor: Descriptor, own: RegisterCounts | None, callees: RegisterCounts, stack: int
) -> tuple[Descriptor, Document] | None:
    def stated(key: str) -> int:
        return kernel[key] if type(kernel.get(key)) is int else 0

    own_vgprs = stated(".vgpr_count")
    if gpu.has_unified_agprs:
        own_vgprs = own.vgprs if own else min(descriptor.accum_offset, own_vgprs or descriptor.accum_offset)
    vgprs, agprs = max(own_vgprs, callees.vgprs), max(stated(".agpr_count"), callees.agprs)
    if gpu.has_unified_agprs and agprs:
        vgprs = max(vgprs, descriptor.accum_offset)
    most_reserved = _MOST_RESERVED_SGPRS if gpu.major < 10 else 2
    reserved = max(stated(".sgpr_count") - own.sgprs, 0) if own and own.sgprs else most_reserved
    wanted = {
        ".vgpr_count": gpu.total_vgprs(vgprs, agprs),
        ".agpr_count": agprs,
        ".sgpr_count": callees.sgprs + reserved,
        ".private_segment_fixed_size": stack,
    }
    figures = {key: count for key, count in wanted.items() if count > stated(key)}
    total, workgroup = wanted[".vgpr_count"], stated(".max_flat_workgroup_size")
    usage = (workgroup, total, descriptor.wavefront_size, bool(descriptor.workgroup_processor_mode))
    if total > descriptor.allocated_vgprs(gpu) and (
        excess := limits.vgprs(gpu, total) or limits.workgroup_vgprs(gpu, *usage)
    ):
        raise LinkError(f"kernel '{name_of(kernel)}', with the functions that it calls in other objects: {excess}")
    covering = descriptor.covering(gpu, vgprs, total, wanted[".sgpr_count"])
    covering = covering._replace(private_segment_fixed_size=max(covering.private_segment_fixed_size, stack))
    return (covering, figures) if figures or covering != descriptor else None
