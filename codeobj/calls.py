"""Which functions of a code object a function calls, and where its far jumps go."""

from typing import NamedTuple

from hsamd.codeobj.isa.code import Code, Role, searcher
from hsamd.codeobj.isa.forms import Flow
from hsamd.codeobj.isa.pointers import OWN_CODE, Address, destinations
from hsamd.codeobj.kernel import Function, Place, Program

_CALLS = searcher(Role.CALL)
_THROUGH_TABLE = {7, 8, 9}
"""R_AMDGPU_GOTPCREL and its two halves: the code gets the address of a slot that holds the symbol's."""


class Calls(NamedTuple):
    names: dict[int, str]
    """By the offset of each call, or jump to another function, whose target is known: the symbol."""
    far_jumps: dict[int, int]
    """By the offset of each jump through registers that stays in the function: the target's offset."""
    callees: list[Function]
    """Those in the same object. If a target is not known, every function whose address the code works out."""


def calls_of(program: Program, function: Function, code: Code) -> Calls:
    calls = Calls({}, {}, [])
    if Role.GETS_PC not in code.roles and Role.CALL not in code.roles:
        return calls

    def relocated(offset: int) -> Address | None:
        if not (relocation := program.relocations.get((function.section, function.address + offset))):
            return None
        kind, symbol, name, addend = relocation
        # The addend makes up for the literal's distance from what `s_getpc_b64` gave.
        return Address((symbol.shndx, name), symbol.value + (0 if name or kind in _THROUGH_TABLE else addend))

    targets, formed = destinations(code, relocated)
    sites = code.find(_CALLS)
    targets |= {offset: Address(OWN_CODE, code.branches[offset]) for offset in sites if offset in code.branches}
    for offset, target in targets.items():
        is_inside = target.base == OWN_CODE and not target.is_loaded and 0 < target.offset < function.size
        if is_inside and code.at(offset).form.flow is Flow.INDIRECT:
            calls.far_jumps[offset] = target.offset
            continue
        name, callee = _resolve(program, function, target)
        if name:
            calls.names[offset] = name
        if callee:
            calls.callees.append(callee)
    if any(offset not in targets for offset in sites):
        calls.callees.extend(callee for target in formed if (callee := _resolve(program, function, target)[1]))
    calls.callees[:] = sorted(set(calls.callees))
    return calls


def _resolve(program: Program, caller: Function, target: Address) -> tuple[str, Function | None]:
    place: Place | None
    if isinstance(target.base, tuple):
        section, name = target.base
        place = section, target.offset
        if not name:  # a local function goes by its section, and the addend is 4 to 12 bytes off
            place = next(
                (p for bias in (4, 8, 12) if (p := (section, target.offset - bias)) in program.functions), None
            )
    else:
        name, address = "", caller.address + target.offset
        if target.is_loaded:
            name, address = program.loaded_addresses.get(address, ("", -1))
        inside = [index for index, addresses in program.code_ranges.items() if address in addresses]
        place = (inside[0] if inside and program.elf.is_linked else caller.section), address
    candidates = program.functions.get(place, []) if place else []
    callee = max(candidates, key=lambda function: function.size, default=None)
    return name or (callee.name if callee else ""), callee
