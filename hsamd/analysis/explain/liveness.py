"""Which vector registers hold a value that is still needed, at each instruction.

This counts as a compiler does, for one work-item. A write under an `exec` mask ends the old value for the lanes that
make it; the other lanes go round the masked code, by a branch or by the edges that `_for_one_lane` adds.

Machine code does not say whether the rest of a partly written register matters, nor how far an indexed read reaches.
Both take the values that have been written and not yet read, since nobody computes a value for nothing.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hsamd.analysis.explain.effects import (
    ALL_AGPRS,
    ALL_REGISTERS,
    Effect,
    effect_of,
    in_all_planes,
    registers_of,
    vector_registers,
)
from hsamd.analysis.explain.graph import Edges, Graph, spread
from hsamd.codeobj.isa import registers
from hsamd.codeobj.isa.forms import Flow, Kind

_EXEC = registers.special("exec")
_WORK_ITEM_IDS = vector_registers(registers.span("v", 0, 3))
_PASSED = vector_registers(registers.span("v", 0, 32))
"""LLVM's calling convention has arguments and results here."""
_SWITCHES_OFF = re.compile(r"v_cmpx|s_and|s_xor_b")
_SWITCHES_ON = re.compile(r"s_or_|s_mov|s_and(n2|_not1)_saveexec")
_MAKES_MASK = re.compile(r"v_cmp|s_and\w*(?<!exec)_b\d\d")
_INDEXES_DESTINATION = 8
"""A bit of the mode that `s_set_gpr_idx_on` sets."""


class Liveness(NamedTuple):
    """All are sets of whole registers."""

    at: list[int]
    """For each instruction. At a call, with what the callee needs at its own peak."""
    inputs: int
    written: int
    peak: int


_UNKNOWN_CALLEE = Liveness([], 0, _PASSED, 0)


def counts(live: int) -> tuple[int, int]:
    """The VGPRs and the AGPRs."""
    agprs = (live & ALL_AGPRS).bit_count()
    return live.bit_count() - agprs, agprs


def liveness(graph: Graph, is_kernel: bool, callees_at: Callable[[int], Sequence[Liveness]]) -> Liveness:
    effects = list(map(effect_of, graph.operations))
    edges = _for_one_lane(graph)
    callees = {index: callees_at(index) or [_UNKNOWN_CALLEE] for index in graph.exits if graph.is_call(index)}
    for index, called in callees.items():
        effects[index] = _call_effect(called)
    indexed_reads = _allow_for_indexing(graph, effects)

    _, writes, ends, _, uses_up = zip(*effects, strict=True)
    unread = spread(edges, graph.reached, writes, uses_up)
    reads = [effect.reads | effect.keeps & waiting for effect, waiting in zip(effects, unread, strict=True)]
    for index, first in indexed_reads.items():
        reads[index] |= _run_from(first, unread[index] & ALL_REGISTERS)
    for index in graph.exits:
        reads[index] |= unread[index] & in_all_planes(_PASSED)
    after = spread(edges, graph.reached, reads, ends, backward=True)

    # A register that nothing has written yet holds no value, even if an instruction names it.
    changed = list(map(registers_of, ends))
    given = dict.fromkeys(graph.entries, _WORK_ITEM_IDS if is_kernel else ALL_REGISTERS)
    filled = spread(edges, graph.reached, changed, [0] * len(edges), given)
    at, inputs, written = [0] * len(edges), 0, 0
    for index in graph.reached:
        before = registers_of(after[index] & ~ends[index] | reads[index]) & filled[index]
        afterwards = registers_of(after[index] | writes[index]) & (filled[index] | changed[index])
        during = [callee.peak | before & afterwards for callee in callees.get(index, ())]
        if graph.operations[index].form.kind is Kind.MATRIX:  # It starts to write before it has read all.
            during.append(before | afterwards)
        at[index] = max(before, afterwards, *during, key=int.bit_count)
        inputs |= before if index in graph.entries else 0
        written |= changed[index]
    return Liveness(at, inputs, written, max(at, key=int.bit_count))


def _call_effect(callees: Sequence[Liveness]) -> Effect:
    """A caller may keep values in any register that it knows the callee to leave alone."""
    inputs = written = 0
    for callee in callees:
        inputs, written = inputs | callee.inputs & _PASSED, written | callee.written & _PASSED
    return Effect(inputs, 0, in_all_planes(written), 0, in_all_planes(inputs | written))


def _for_one_lane(graph: Graph) -> Edges:
    """The edges, and one round each stretch for which lanes are switched off without a branch."""
    edges, masks = graph.with_returns(), 0
    switched_off: list[int] = []
    for index in graph.reached:
        operation = graph.operations[index]
        mnemonic = operation.form.mnemonic
        if operation.form.flow is not Flow.NEXT:
            switched_off.clear()
        elif operation.writes & _EXEC:
            if switched_off and _SWITCHES_ON.match(mnemonic):
                start = switched_off.pop()
                edges[start] = (*edges[start], index)
            if _SWITCHES_OFF.match(mnemonic) or (mnemonic.startswith("s_mov") and operation.reads & masks):
                switched_off.append(index)
        masks = masks | operation.writes & ~_EXEC if _MAKES_MASK.match(mnemonic) else masks & ~operation.writes
    return edges


def _allow_for_indexing(graph: Graph, effects: list[Effect]) -> dict[int, int]:
    """Makes indexed writes end no value. Gives the first register of each indexed read."""
    firsts, mode = {}, 0
    for index in graph.reached:
        operation = graph.operations[index]
        mnemonic = operation.form.mnemonic
        if mnemonic.startswith("s_set_gpr_idx_o"):
            mode = operation.field("src1") or 0
        elif mode or mnemonic.startswith("v_movrel"):
            if mode & _INDEXES_DESTINATION or mnemonic.startswith(("v_movreld", "v_movrelsd")):
                effects[index] = effects[index]._replace(writes=0, ends=0, uses_up=effects[index].reads)
            if mode & ~_INDEXES_DESTINATION or mnemonic.startswith("v_movrels"):
                firsts[index] = vector_registers(operation.registers("src0"))
    return firsts


def _run_from(first: int, members: int) -> int:
    """The members that follow the one register in `first` without a gap."""
    members |= first
    return members & ~(members + first)
