"""Follows addresses through the SGPRs: that of the kernarg segment, and those that code works out from its own."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from heapq import heappop, heappush
from itertools import chain
from typing import NamedTuple

from hsamd.codeobj.isa.code import Code, Role, searcher
from hsamd.codeobj.isa.constants import signed
from hsamd.codeobj.isa.decoder import Decoder, Operation
from hsamd.codeobj.isa.flow import successors
from hsamd.codeobj.isa.forms import Flow
from hsamd.codeobj.isa.memo import Memo
from hsamd.codeobj.isa.registers import SGPRS, places

OWN_CODE = "code"
_SCALAR = searcher(Role.SETS_SGPRS, Role.SCALAR_LOAD, Role.GETS_PC)
_SCALAR_OR_LEAVING = searcher(Role.SETS_SGPRS, Role.SCALAR_LOAD, Role.GETS_PC, Role.CALL, Role.STOP)
_COPIES = {"s_mov_b32", "s_mov_b64", "s_sext_i32_i16"}
_SUMS = {"s_add_u32", "s_add_co_u32", "s_addc_u32", "s_add_co_ci_u32", "s_add_nc_u64"}
_CALL = Flow.CALL
_HIGH_HALVES = int("10" * 64, 2)
_NARROW_LOADS = {"8": 1, "16": 2}


class Address(NamedTuple):
    """`base` + `offset`."""

    base: Hashable
    offset: int
    is_loaded: bool = False
    """It is not that address but the one that is stored there."""


_HIGH_HALF = Address(None, 0)
_KERNARGS = Address("kernargs", 0)
Known = dict[int, Address]
"""By the number of the SGPR that holds its low half. The next one holds `_HIGH_HALF`."""


class KernargLoad(NamedTuple):
    start: int
    size: int
    """Both in bytes of the segment."""


class _Effect(NamedTuple):
    """What an instruction does to addresses in SGPRs."""

    concerns: int
    """The SGPRs whose addresses it would destroy or pass on, as a set."""
    written: int
    copied: tuple[int, ...] = ()
    """The SGPRs whose values it passes on."""
    added: int | None = None
    base: int | None = None
    """The first SGPR of the address that it loads from, if it adds only a constant."""
    load: KernargLoad = KernargLoad(0, 0)
    """That constant, and the size."""


def kernarg_loads(
    code: Code, pointer: int, far_jumps: Mapping[int, int], is_wanted: Callable[[KernargLoad], object] = bool
) -> dict[int, KernargLoad]:
    """The scalar loads that read the same part of the segment on every path, by offset. `pointer` is its first SGPR."""
    stop = 4 * code.roles.rfind(Role.SCALAR_LOAD) + 4
    effects = list(map(_effects(code.decoder).__getitem__, code.encodings_of(_SCALAR, stop)))
    holders, is_moved = _holders(effects, pointer)
    bases = {first for first in places(holders) if holders >> first & 3 == 3}
    # That no load could be a wanted one, in any order of the instructions, spares most kernels the walk.
    if not (is_moved or any(map(is_wanted, [effect.load for effect in effects if effect.base in bases]))):
        return {}
    steps = [
        (offset, effect)
        for offset, effect in zip(code.find(_SCALAR, 0, stop), effects, strict=True)
        if effect.concerns & holders or effect.base in bases
    ]
    offsets = [offset for offset, _ in steps]
    states: dict[int, Known] = {0: {pointer: _KERNARGS, pointer + 1: _HIGH_HALF}}
    loads: dict[int, KernargLoad] = {}
    doubtful: set[int] = set()
    horizon = _no_way_back(code, far_jumps, offsets[-1] + 4)
    # Paths that have lost the pointer can only rule loads out, so they wait until there is a wanted one.
    live, lost = [0], list[int]()
    while live or (lost and not loads.keys() <= doubtful):
        known = states[start := heappop(live or lost)]
        end, last = code.run(start)
        for offset, effect in steps[bisect_left(offsets, start) : bisect_left(offsets, end)]:
            if effect.base is not None:
                load = _loaded(effect, known)
                if not (load and is_wanted(load)) or loads.setdefault(offset, load) != load:
                    doubtful.add(offset)
            if known and effect.concerns & holders:
                _step(known := known.copy(), effect)
        if end >= stop or (last and last.form.flow is _CALL):
            known = {}
        for following in successors(code, end, last, far_jumps):
            before = states.get(following)
            after = known if before is None or before == known else dict(before.items() & known.items())
            if after != before and following < horizon:
                states[following] = after
                heappush(live if after else lost, following)
    return {offset: loads[offset] for offset in sorted(loads.keys() - doubtful)}


def _no_way_back(code: Code, far_jumps: Mapping[int, int], least: int) -> int:
    """The first offset from `least` on that control never goes back across."""
    jumps = chain(code.branches.items(), far_jumps.items())
    for target, offset in sorted([(target, offset) for offset, target in jumps if target <= offset]):
        if target < least:
            least = max(least, offset + 4)
    return least


def _holders(effects: list[_Effect], pointer: int) -> tuple[int, bool]:
    """The set of SGPRs that those instructions could pass the pointer on to, and whether they could add to it."""
    holders, is_moved, moves = 3 << pointer, False, {effect for effect in effects if effect.copied}
    while found := {move for move in moves if _set_of(move.copied) & holders}:
        moves -= found
        for move in found:
            holders |= move.written
            is_moved |= bool(move.added)
    return holders, is_moved


def destinations(code: Code, relocated: Callable[[int], Address | None]) -> tuple[dict[int, Address], set[Address]]:
    """Where each call or jump through registers goes, by offset, and every address that the code works out.

    `relocated` tells what a linker is going to make of the literal at an offset. This reads the code from top to
    bottom, as compilers write such a sequence in one piece.
    """
    targets, formed = {}, set()
    known: Known = {}
    effects = _effects(code.decoder)
    for offset, encoding in zip(code.find(_SCALAR_OR_LEAVING), code.encodings_of(_SCALAR_OR_LEAVING), strict=True):
        role = code.roles[offset // 4]
        if not known and role != Role.GETS_PC:
            continue
        effect, result = effects[encoding], None
        if role == Role.GETS_PC:
            result = Address(OWN_CODE, offset + 4)
        elif role != Role.SCALAR_LOAD and role != Role.SETS_SGPRS:
            if target := _held(known, _first(code.at(offset).registers("src0"))):
                targets[offset] = target
        elif effect.load.size == 8 and (source := _held(known, effect.base)) and not source.is_loaded:
            formed.add(result := Address(source.base, source.offset + effect.load.start, is_loaded=True))
        _step(known, effect)
        first = _first(effect.written)
        if result and effect.written:
            known |= {first: result, first + 1: _HIGH_HALF}
        elif effect.added is not None and known.get(first, _HIGH_HALF) is not _HIGH_HALF:
            known[first] = relocated(offset + 4) or known[first]
            formed.add(known[first])
    return targets, formed


def _step(known: Known, effect: _Effect) -> None:
    sources = [known.get(number) for number in effect.copied]
    for number in [number for number in known if effect.written >> number & 1]:
        del known[number]
    for number, source in enumerate(sources, _first(effect.written)):
        if source:
            is_sum = effect.added and source is not _HIGH_HALF
            known[number] = source._replace(offset=source.offset + (effect.added or 0)) if is_sum else source


def _loaded(effect: _Effect, known: Known) -> KernargLoad | None:
    address = _held(known, effect.base)
    if address is _KERNARGS:  # as nearly always
        return effect.load
    return KernargLoad(address.offset + effect.load.start, effect.load.size) if address else None


def _held(known: Known, first: int | None) -> Address | None:
    if first is None or known.get(first + 1) is not _HIGH_HALF or known.get(first) is _HIGH_HALF:
        return None
    return known.get(first)


def _set_of(numbers: Iterable[int]) -> int:
    return sum([1 << number for number in numbers])


def _first(registers: int) -> int:
    return (registers & -registers).bit_length() - 1


@cache
def _effects(decoder: Decoder) -> Memo[bytes, _Effect]:
    return Memo(lambda encoding: _effect(decoder.decode(encoding)), 200_000)


def _effect(operation: Operation) -> _Effect:
    written, mnemonic = operation.writes & SGPRS, operation.form.mnemonic
    if mnemonic.startswith("s_load_") and not operation.registers("soffset"):
        size = _NARROW_LOADS.get(mnemonic.rpartition("_")[2][1:]) or 4 * operation.writes.bit_count()
        load = KernargLoad(operation.field("offset") or 0, size)
        return _Effect(written, written, base=_first(operation.registers("sbase")), load=load)
    added = operation.constant("src1") if mnemonic in _SUMS else None
    # Hand-written kernels cut an address to 48 bits, which leaves it as it is.
    is_masked = mnemonic == "s_and_b32" and operation.constant("src1") == 0xFFFF and bool(written & _HIGH_HALVES)
    if written and (mnemonic in _COPIES or is_masked or added is not None):
        source = operation.registers("src0") & SGPRS
        added = added and signed(added, 64 if len(operation.encoding) > 8 else 32)
        return _Effect(written | source, written, tuple(places(source)), added)
    return _Effect(written, written)
