"""Raising a kernel's register counts to cover what it calls in other objects.

Symbols such as `f.num_vgpr` show a function's needs, where an object has them.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from hsamd.codeobj.descriptor.fields import DESCRIPTOR, Descriptor, read_descriptor
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.writer import OutputSymbol
from hsamd.codeobj.linker.call_graph import CallGraph, Node, first_from_another_object, first_from_same_object
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.codeobj.linker.symbols import SymbolTable
from hsamd.schemas.errors import LinkError, located, remark
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.table import GPUS, Gpu
from hsamd.schemas.metadata.document import Document, kernels_of, name_of

_MOST_RESERVED_SGPRS = 6


class Needs(NamedTuple):
    vgprs: int = 0
    agprs: int = 0
    sgprs: int = 0
    """Without the reserved ones."""


class RaisedCounts(NamedTuple):
    symbol: OutputSymbol
    descriptor: Descriptor
    figures: Document

    def store(self, image: bytearray) -> None:
        place = self.symbol.section.offset + self.symbol.offset
        entry_offset = Descriptor._make(DESCRIPTOR.unpack_from(image, place)).entry_offset
        DESCRIPTOR.pack_into(image, place, *self.descriptor._replace(entry_offset=entry_offset))


def raise_register_counts(inputs: Sequence[InputObject], symbols: SymbolTable) -> dict[bytes, RaisedCounts]:
    """By descriptor symbol, the kernels whose counts fall short."""
    program = _Program(inputs, symbols)
    raised = {}
    for descriptor in program.kernels:
        if change := program.cover(descriptor):
            raised[descriptor.name] = RaisedCounts(descriptor, *change)
    if unseen := program.unseen():
        place, callee = min(unseen)
        more = f" and {len(unseen) - 1} more" * (len(unseen) > 1)
        remark(
            f"{place} does not state the registers of '{callee.decode(errors='replace')}'{more}, so the kernels that"
            " call there may allocate too few; an object assembled from LLVM 22's -S output states them"
        )
    return raised


class _Program:
    def __init__(self, inputs: Sequence[InputObject], symbols: SymbolTable) -> None:
        self._gpu = GPUS.get(inputs[0].elf.target.processor)
        self._symbols = symbols
        self._graph = graph = CallGraph(inputs, symbols)
        self._figures_in = cache(_absolute_symbols)
        self._notes_in = cache(_notes_by_symbol)
        self.kernels = {
            symbol: node
            for symbol in symbols.definers
            if symbol.name.endswith(b".kd")
            and (entry := symbols.by_name.get(symbol.name[:-3]))
            and (node := graph.node_of(entry)) in graph.callees
        }
        """Those that refer to anything, by the symbols of their descriptors."""
        called = self._called_by(list(self.kernels.values()))
        calling_out = first_from_another_object(called, graph.callers)
        self._calling_out = {kernel.item: kernel for kernel in self.kernels.values() if kernel in calling_out}
        """LLVM gives a kernel that calls another object the most that any function in its own needs."""
        self._stated = {callee: _needs(self._figures_in(callee.item), callee.function) for callee in called}
        self._bounded = {callee: needs or self._bound(callee) for callee, needs in self._stated.items()}
        self._most_bounded = self._most_of(self._bounded)
        self._beyond_bounds: list[Node] = []

    def cover(self, symbol: OutputSymbol) -> tuple[Descriptor, Document] | None:
        kernel = self.kernels[symbol]
        try:
            return self._covering(symbol, self._most_bounded.get(kernel))
        except LinkError:  # An upper bound that does not fit proves nothing.
            self._beyond_bounds.append(kernel)
            return self._covering(symbol, self._most_stated.get(kernel))

    def unseen(self) -> set[tuple[str, bytes]]:
        """The object and name of each callee that `cover` knew too little about."""
        unknown = [callee for callee, needs in self._bounded.items() if not (needs and self._gpu)]
        unknown += [callee for callee in self._called_by(self._beyond_bounds) if not self._stated[callee]]
        return {(callee.item.name, callee.function) for callee in unknown}

    def _called_by(self, kernels: list[Node]) -> list[Node]:
        """The functions that one of the kernels reaches in another object."""
        return [node for node in first_from_another_object(kernels, self._graph.callees) if node.function]

    def _most_of(self, needs: dict[Node, Needs | None]) -> dict[Node, Needs]:
        """For each caller, the most that its callees in other objects need."""
        known = {callee: figures for callee, figures in needs.items() if figures}
        most: dict[Node, list[int]] = {}
        for kind in range(len(Needs._fields)):
            counts = {callee: figures[kind] for callee, figures in known.items()}
            largest_first = sorted(counts, key=counts.__getitem__, reverse=True)
            for caller, callee in first_from_another_object(largest_first, self._graph.callers).items():
                most.setdefault(caller, []).append(counts[callee])
        return {caller: Needs(*figures) for caller, figures in most.items()}

    @cached_property
    def _most_stated(self) -> dict[Node, Needs]:
        return self._most_of(self._stated)

    def _covering(self, symbol: OutputSymbol, callees: Needs | None) -> tuple[Descriptor, Document] | None:
        owner, index, _ = self._symbols.definers[symbol]
        stored = callees and read_descriptor(owner.elf, r.Symbol._make(owner.raw_symbols[index]))
        if not (callees and stored and self._gpu):
            return None
        own, kernel = _needs(self._figures_in(owner), symbol.name[:-3]), self._note_of(owner, symbol.name)
        with located(owner.name):
            return _cover(self._gpu, kernel, stored.descriptor, own, callees)

    def _note_of(self, item: InputObject, descriptor: bytes) -> Document:
        return self._notes_in(item).get(descriptor.decode(errors="surrogateescape"), {})

    @cached_property
    def _own_callers(self) -> dict[Node, Node]:
        return first_from_same_object(self.kernels.values(), self._graph.callees)

    def _bound(self, function: Node) -> Needs | None:
        """The counts of a kernel in the function's object that cover it."""
        caller, gpu = self._own_callers.get(function) or self._calling_out.get(function.item), self._gpu
        kernel = self._note_of(caller.item, caller.function + b".kd") if caller else {}
        total, agprs, sgprs = (kernel.get(key, 0) for key in (".vgpr_count", ".agpr_count", ".sgpr_count"))
        if not (gpu and kernel and type(total) is type(agprs) is type(sgprs) is int):
            return None
        return Needs(total - agprs * gpu.has_unified_agprs, agprs, min(sgprs, gpu.addressable_sgprs))


def _absolute_symbols(item: InputObject) -> dict[bytes, int]:
    with located(item.name):
        return {item.names.raw(name): value for name, _, _, shndx, value, _ in item.raw_symbols if shndx == r.SHN_ABS}


def _notes_by_symbol(item: InputObject) -> dict[str, Document]:
    with located(item.name):
        return {str(kernel.get(".symbol")): kernel for document in item.documents for kernel in kernels_of(document)}


def _needs(figures: dict[bytes, int], function: bytes) -> Needs | None:
    """A local function has no figures of its own, but is within those of its whole object."""
    own = [figures.get(function + suffix) for suffix in (b".num_vgpr", b".num_agpr", b".numbered_sgpr")]
    whole = [figures.get(b"amdgpu.max_num_" + kind) for kind in (b"vgpr", b"agpr", b"sgpr")]
    found = own if own[0] is not None else whole
    return None if found[0] is None else Needs(*(figure or 0 for figure in found))


def _cover(
    gpu: Gpu, kernel: Document, descriptor: Descriptor, own: Needs | None, callees: Needs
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
    }
    figures = {key: count for key, count in wanted.items() if count > stated(key)}
    total, workgroup = wanted[".vgpr_count"], stated(".max_flat_workgroup_size")
    usage = (workgroup, total, descriptor.wavefront_size, bool(descriptor.workgroup_processor_mode))
    if total > descriptor.allocated_vgprs(gpu) and (
        excess := limits.vgprs(gpu, total) or limits.workgroup_vgprs(gpu, *usage)
    ):
        raise LinkError(f"kernel '{name_of(kernel)}', with the functions that it calls in other objects: {excess}")
    covering = descriptor.covering(gpu, vgprs, total, wanted[".sgpr_count"])
    return (covering, figures) if figures or covering != descriptor else None
