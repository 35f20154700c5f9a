"""Raising a kernel's register counts to cover what it calls in other objects.

Relocations show what refers to what. Symbols such as `f.num_vgpr` show a function's needs, where an object has them.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from hsamd.codeobj import records as r
from hsamd.codeobj.descriptor import DESCRIPTOR, Descriptor, find_descriptor
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.codeobj.linker.symbols import SymbolTable
from hsamd.codeobj.writer import OutputSection, OutputSymbol
from hsamd.schemas import limits
from hsamd.schemas.document import Document, kernels_of, name_of
from hsamd.schemas.errors import LinkError, located, remark
from hsamd.schemas.gpus import GPUS, Gpu

_MAX_BIAS = 24
"""A call's addend also holds the distance from `s_getpc` to the patched word."""
_MOST_RESERVED_SGPRS = 6
_Place = tuple[OutputSection, int]
_Function = tuple[InputObject, bytes]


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


class _Graph:
    """Functions and variables, and the relocations between them. A table of function pointers is on the way too."""

    def __init__(self, inputs: Sequence[InputObject], symbols: SymbolTable) -> None:
        self.functions: dict[_Place, _Function] = {}
        self.edges: dict[_Place, set[_Place]] = defaultdict(set)
        starts: dict[OutputSection, set[int]] = defaultdict(set)
        for item in inputs:
            for section, start, _ in item.placements.values():
                starts[section].add(start)
            for index, symbol in item.symbols.items():
                _, info, _, _, value, _ = item.raw_symbols[index]
                placement = item.placements.get(item.section_of(index))
                if placement and info & 0xF in (r.STT_FUNC, r.STT_OBJECT):
                    starts[placement.output].add(placement.start + value)
                    if info & 0xF == r.STT_FUNC:
                        self.functions.setdefault((placement.output, placement.start + value), (item, symbol.name))
        self.starts = {section: sorted(offsets) for section, offsets in starts.items()}
        self.kernels = {place for place, (_, name) in self.functions.items() if name + b".kd" in symbols.by_name}
        for item in inputs:
            self._add_edges(item)

    def _add_edges(self, item: InputObject) -> None:
        for index, records in item.relocations:
            placement = item.placements.get(index)
            if placement is None or not placement.output.flags & r.SHF_ALLOC:
                continue
            bias = _MAX_BIAS if placement.output.flags & r.SHF_EXECINSTR else 0
            for offset, _, number, addend in r.RELA.iter_unpack(records):
                target = item.symbols.get(number)
                if target and target.section in self.starts:
                    last = target.offset + (addend if target.info == r.STT_SECTION else 0)
                    first = last - bias if target.info == r.STT_SECTION else last
                    if target.section.type in (r.SHT_INIT_ARRAY, r.SHT_FINI_ARRAY):  # One kernel calls them all.
                        first, last = 0, target.section.size
                    (source,) = self._between(placement.output, placement.start + offset, placement.start + offset)
                    self.edges[source].update(self._between(target.section, first, last))

    def _between(self, section: OutputSection, first: int, last: int) -> list[_Place]:
        """What starts in the range, or else what it lies in."""
        starts = self.starts[section]
        end = max(bisect_right(starts, last), 1)
        return [(section, start) for start in starts[min(bisect_right(starts, first - 1), end - 1) : end]]

    def reached_from(self, kernel: _Place) -> Iterator[_Function]:
        seen, pending = {kernel}, [kernel]
        while pending:
            for place in self.edges.get(pending.pop(), set()) - seen:
                seen.add(place)
                if place not in self.kernels:  # One kernel may launch another, but cannot call it.
                    pending.append(place)
                    if place in self.functions:
                        yield self.functions[place]


def raise_register_counts(inputs: Sequence[InputObject], symbols: SymbolTable) -> dict[bytes, RaisedCounts]:
    """By descriptor symbol, the kernels whose counts fall short."""
    program = _Program(inputs, symbols)
    raised = {}
    for name, (owner, callees) in program.kernels.items():
        with located(owner.name):
            if any(item is not owner for item, _ in callees) and (change := program.cover(name)):
                raised[name] = RaisedCounts(symbols.by_name[name], *change)
    if program.unseen:
        place, callee = min(program.unseen)
        more = f" and {len(program.unseen) - 1} more" * (len(program.unseen) > 1)
        remark(
            f"{place} does not state the registers of '{callee.decode(errors='replace')}'{more}, so the kernels that"
            " call there may allocate too few; an object assembled from LLVM 22's -S output states them"
        )
    return raised


class _Program:
    def __init__(self, inputs: Sequence[InputObject], symbols: SymbolTable) -> None:
        self.gpu = GPUS.get(inputs[0].elf.target.processor)
        self.figures_in = cache(
            lambda item: {item.names.raw(s[0]): s[4] for s in item.raw_symbols if s[3] == r.SHN_ABS}
        )
        self.notes_in = cache(
            lambda item: {str(k.get(".symbol")): k for k in kernels_of(item.elf.read_document() or {})}
        )
        self.unseen: set[tuple[str, bytes]] = set()
        self.kernels: dict[bytes, tuple[InputObject, list[_Function]]] = {}
        self.own_callers: dict[_Function, bytes] = {}
        """A kernel that calls a function of its own object, and whose counts therefore cover that."""
        graph = _Graph(inputs, symbols)
        for symbol, (owner, _, _) in symbols.definers.items():
            if symbol.name.endswith(b".kd") and (entry := symbols.by_name.get(symbol.name[:-3])):
                callees = list(graph.reached_from((entry.section, entry.offset)))
                self.kernels[symbol.name] = owner, callees
                self.own_callers |= {callee: symbol.name for callee in callees if callee[0] is owner}

    def cover(self, name: bytes) -> tuple[Descriptor, Document] | None:
        owner, callees = self.kernels[name]
        label = name.decode(errors="surrogateescape")
        stored, foreign = find_descriptor(owner.elf, label), [callee for callee in callees if callee[0] is not owner]
        stated = {callee: _needs(self.figures_in(callee[0]), callee[1]) for callee in foreign}
        bounded = {callee: needs or self._bound(callee) for callee, needs in stated.items()}

        def covering(needs: dict[_Function, Needs | None]) -> tuple[Descriptor, Document] | None:
            change = None
            if stored and self.gpu:
                most = Needs(*map(max, zip(Needs(), Needs(), *filter(None, needs.values()), strict=True)))
                own = _needs(self.figures_in(owner), name[:-3])
                change = _cover(self.gpu, self.notes_in(owner).get(label, {}), stored.descriptor, own, most)
            self.unseen |= {(item.name, callee) for (item, callee), known in needs.items() if not (known and self.gpu)}
            return change

        try:
            return covering(bounded)
        except LinkError:  # An upper bound that does not fit proves nothing.
            return covering(stated)

    def _bound(self, function: _Function) -> Needs | None:
        caller = self.own_callers.get(function, b"").decode(errors="surrogateescape")
        kernel = self.notes_in(function[0]).get(caller, {})
        total, agprs, sgprs = (kernel.get(key, 0) for key in (".vgpr_count", ".agpr_count", ".sgpr_count"))
        if not (self.gpu and kernel and type(total) is type(agprs) is type(sgprs) is int):
            return None
        return Needs(total - agprs * self.gpu.has_unified_agprs, agprs, min(sgprs, self.gpu.addressable_sgprs))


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
    reserved = (
        max(stated(".sgpr_count") - own.sgprs, 0)
        if own and own.sgprs
        else _MOST_RESERVED_SGPRS
        if gpu.major < 10
        else 2
    )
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
