"""Follows addresses through the SGPRs: that of the kernarg segment, and those that code works out from its own."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from hsamd.codeobj.isa.code import Code, Role, searcher
from hsamd.codeobj.isa.constants import signed
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.flow import successors
from hsamd.codeobj.isa.forms import Flow
from hsamd.codeobj.isa.registers import SGPRS, places

OWN_CODE, _KERNARGS = "code", "kernargs"
_SCALAR = searcher(Role.SETS_SGPRS, Role.SCALAR_LOAD, Role.GETS_PC)
_SCALAR_OR_LEAVING = searcher(Role.SETS_SGPRS, Role.SCALAR_LOAD, Role.GETS_PC, Role.CALL, Role.STOP)
_LOADS = searcher(Role.SCALAR_LOAD)
_COPIES = {"s_mov_b32", "s_mov_b64", "s_sext_i32_i16"}
_SUMS = {"s_add_u32", "s_add_co_u32", "s_addc_u32", "s_add_co_ci_u32", "s_add_nc_u64"}
_NARROW_LOADS = {"8": 1, "16": 2}


class Address(NamedTuple):
    """What an SGPR holds: one half of `base` + `offset`. Only the low half knows the offset."""

    base: Hashable
    offset: int
    is_high: bool = False
    is_loaded: bool = False
    """It is not that address but the one that is stored there."""


Known = dict[int, Address]
"""By the number of the SGPR."""


class KernargLoad(NamedTuple):
    start: int
    size: int
    """Both in bytes of the segment."""


def kernarg_loads(
    code: Code, pointer: int, far_jumps: Mapping[int, int], is_wanted: Callable[[KernargLoad], object] = bool
) -> dict[int, KernargLoad]:
    """The scalar loads that read the same part of the segment on every path, by offset. `pointer` is its first SGPR."""
    states: dict[int, Known] = {0: _pair(pointer, Address(_KERNARGS, 0))}
    loads: dict[int, KernargLoad | None] = {}
    last_load = 4 * code.roles.rfind(Role.SCALAR_LOAD)
    # Paths that have lost the pointer can only rule loads out. Most kernels have no wanted load, and are spared them.
    live = [0] if last_load >= 0 else []
    lost: list[int] = []
    while live or (lost and any(load and is_wanted(load) for load in loads.values())):
        waiting = live or lost
        starts, waiting[:] = sorted(set(waiting)), []
        for start in starts:
            known = dict(states[start])
            end, last = code.run(start)
            if start > last_load:
                known.clear()
            for offset in code.find(_SCALAR if known else _LOADS, start, min(end, last_load + 4)):
                if code.roles[offset // 4] == Role.SCALAR_LOAD:
                    load = _kernarg_load(code.at(offset), known) if known else None
                    loads[offset] = load if loads.get(offset, load) == load else None
                if known:
                    _step(known, code.at(offset), offset)
            if end > last_load or (last and last.form.flow is Flow.CALL):
                known.clear()
            for following in successors(code, end, last, far_jumps):
                before = states.get(following)
                after = known if before is None else dict(before.items() & known.items())
                if after != before:
                    states[following] = after
                    (live if after else lost).append(following)
    return {offset: load for offset, load in sorted(loads.items()) if load and is_wanted(load)}


def destinations(code: Code, relocated: Callable[[int], Address | None]) -> tuple[dict[int, Address], set[Address]]:
    """Where each call or jump through registers goes, by offset, and every address that the code works out.

    `relocated` tells what a linker is going to make of the literal at an offset. This reads the code from top to
    bottom, as compilers write such a sequence in one piece.
    """
    targets, formed = {}, set()
    known: Known = {}
    first = code.roles.find(Role.GETS_PC)
    for offset in code.find(_SCALAR_OR_LEAVING, 4 * first) if first >= 0 else ():
        if not known and code.roles[offset // 4] != Role.GETS_PC:
            continue
        operation = code.at(offset)
        if operation.form.flow in (Flow.CALL, Flow.INDIRECT) and (target := _held(known, operation.registers("src0"))):
            targets[offset] = target
        if result := _step(known, operation, offset, relocated):
            formed.add(result)
    return targets, formed


def _kernarg_load(operation: Operation, known: Known) -> KernargLoad | None:
    address = _loaded_from(operation, known)
    if not address or address.base != _KERNARGS:
        return None
    width = operation.form.mnemonic.rpartition("_")[2][1:]
    return KernargLoad(address.offset, _NARROW_LOADS.get(width) or 4 * operation.writes.bit_count())


def _loaded_from(operation: Operation, known: Known) -> Address | None:
    base = _held(known, operation.registers("sbase"))
    if not base or base.is_loaded or operation.registers("soffset"):
        return None
    return Address(base.base, base.offset + (operation.field("offset") or 0))


def _held(known: Known, pair: int) -> Address | None:
    number = (pair & SGPRS).bit_length() - 2
    low, high = known.get(number), known.get(number + 1)
    return low if low and high and not low.is_high and high.is_high else None


def _pair(first: int, address: Address) -> Known:
    return {first: address, first + 1: Address(None, 0, is_high=True)}


def _step(
    known: Known, operation: Operation, offset: int, relocated: Callable[[int], Address | None] | None = None
) -> Address | None:
    """Updates `known`, and gives the address that the instruction has added up."""
    written, mnemonic = operation.writes & SGPRS, operation.form.mnemonic
    first, total = (written & -written).bit_length() - 1, None
    results: Known = {}
    if mnemonic in _COPIES or mnemonic in _SUMS:
        sources = [known.get(number) for number in places(operation.registers("src0") & SGPRS)]
        results = {first + index: source for index, source in enumerate(sources) if source}
        if mnemonic in _SUMS and (amount := operation.constant("src1")) is None:
            results = {}
        elif mnemonic in _SUMS and (low := results.get(first)) and not low.is_high:
            amount = signed(amount or 0, 64 if len(operation.encoding) > 8 else 32)
            total = (relocated and relocated(offset + 4)) or low._replace(offset=low.offset + amount)
            results[first] = total
    elif relocated and mnemonic.startswith(("s_getpc", "s_get_pc")):
        results = _pair(first, Address(OWN_CODE, offset + 4))
    elif relocated and mnemonic in ("s_load_dwordx2", "s_load_b64") and (source := _loaded_from(operation, known)):
        results = _pair(first, total := source._replace(is_loaded=True))
    for number in [number for number in known if written >> number & 1]:
        del known[number]
    if written:
        known |= results
    return total
