"""Follows what a kernel is given in SGPRs, wherever it may get to.

The decoder's `kernarg_loads` knows what a register holds on every path. To say that something is never read takes the
opposite: what it holds on any.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from hsamd.analysis.explain.graph import Graph
from hsamd.codeobj.descriptor.fields import Descriptor
from hsamd.codeobj.isa.constants import signed
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.registers import FIRST_BIT, places

SCALAR = (1 << FIRST_BIT["a"]) - 1
"""With the special registers."""
_COPIES = ("s_mov_b32", "s_mov_b64")
_SUMS = ("s_add_u32", "s_add_co_u32", "s_addc_u32", "s_add_co_ci_u32", "s_add_nc_u64")
_SCRATCH_BUFFER, _DISPATCH_POINTER = 1, 2
"""Bits of a descriptor's properties."""
Source = Literal["kernargs", "dispatch", "scratch"]


class Origin(NamedTuple):
    """A register may hold this word of an address or a buffer resource."""

    register: int
    source: Source
    word: int
    offset: int | None = 0
    """What has been added to it. None if that depends on the path."""


Origins = frozenset[Origin]
CALLEE_INPUTS = frozenset([Origin(2, "scratch", 2)])
"""The third word stands for a buffer resource, as no prologue changes it."""


def kernel_inputs(descriptor: Descriptor) -> Origins:
    has_buffer = bool(descriptor.properties & _SCRATCH_BUFFER)
    pointers: dict[Source, int | None] = {
        "kernargs": descriptor.kernarg_sgpr,
        "dispatch": descriptor.user_sgprs_before(1) if descriptor.properties & _DISPATCH_POINTER else None,
    }
    given = {Origin(at + word, source, word) for source, at in pointers.items() if at is not None for word in (0, 1)}
    return frozenset(given | CALLEE_INPUTS if has_buffer else given)


def follow(graph: Graph, inputs: Origins) -> dict[int, Origins]:
    """What the registers may hold before each instruction."""
    edges, states = graph.with_returns(), dict.fromkeys(graph.entries, inputs)
    waiting = graph.entries.copy()
    while waiting:
        index = waiting.pop()
        after = _after(graph.operations[index], states[index])
        for target in edges[index] if after else ():
            merged = _merged(states[target], after) if target in states else after
            if merged != states.get(target):
                states[target] = merged
                waiting.append(target)
    return states


def passes_on(operation: Operation) -> bool:
    """Whether `follow` knows what becomes of all that the instruction reads."""
    mnemonic = operation.form.mnemonic
    return mnemonic in _COPIES or (mnemonic in _SUMS and operation.constant("src1") is not None) or _is_mask(operation)


def _is_mask(operation: Operation) -> bool:
    """Hand-written kernels cut an address to 48 bits, which leaves it as it is."""
    return operation.form.mnemonic == "s_and_b32" and operation.constant("src1") == 0xFFFF


def _after(operation: Operation, before: Origins) -> Origins:
    if not operation.writes & SCALAR:
        return before
    kept = [origin for origin in before if not operation.writes >> origin.register & 1]
    return frozenset([*kept, *_passed_on(operation, before)] if passes_on(operation) else kept)


def _passed_on(operation: Operation, before: Origins) -> Iterator[Origin]:
    moves = dict(zip(places(operation.registers("src0")), places(operation.registers("sdst")), strict=False))
    added = signed(operation.constant("src1") or 0, 32)
    for origin in before:
        if origin.register in moves:
            offset = origin.offset
            if offset is not None and origin.word == 0:
                offset = None if _is_mask(operation) else offset + added
            yield origin._replace(register=moves[origin.register], offset=offset)


def _merged(known: Origins, new: Origins) -> Origins:
    if new <= known:
        return known
    offsets: dict[tuple[int, Source, int], int | None] = {}
    for origin in known | new:
        offsets[origin[:3]] = None if origin[:3] in offsets else origin.offset
    return frozenset(Origin(*key, offset) for key, offset in offsets.items())
