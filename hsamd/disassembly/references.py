"""Finds every place where code depends on its own address, or refuses."""

from collections.abc import Iterator
from typing import NamedTuple

from hsamd.codeobj.isa.code import Code, Role, searcher
from hsamd.codeobj.isa.constants import signed
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.forms import Flow, Kind
from hsamd.codeobj.isa.registers import SGPRS
from hsamd.schemas.errors import NotSupportedError

LONG_JUMP = 12
"""The size of an `s_add_pc_i64` with a 64-bit literal, which is what the assembler makes of an expression."""
_GETS_PC = searcher(Role.GETS_PC)
_LOW_SUMS, _HIGH_SUMS = ("s_add_u32", "s_add_co_u32"), ("s_addc_u32", "s_add_co_ci_u32")
_KEEP_CARRY = ("s_nop", "s_delay_alu", "s_wait", "s_mov_")
_OTHER_RELATIVE = ("_pc_rel", "_fork", "s_subvector_loop", "s_add_pc")


class Reference(NamedTuple):
    """An `s_getpc_b64` and the sums that make an address of it."""

    start: int
    pc: int
    """The address that it gives, which is that of the next instruction."""
    target: int
    literals: dict[int, str]
    """By the address of each sum that has a literal: the relocation that gives it."""
    end: int
    only_jumps: bool
    """Whether the next use of the address is to go there."""


def refusal(address: int, reason: str) -> NotSupportedError:
    return NotSupportedError(f"cannot be written as assembly: at {address:#x}, {reason}")


def references(code: Code, base: int) -> Iterator[Reference]:
    """`base` is the code's address."""
    return (_follow(code, base, offset) for offset in code.find(_GETS_PC))


def why_unmovable(operation: Operation) -> str | None:
    """For an instruction that may hold a distance which no label can stand for."""
    if operation.form.kind is Kind.INVALID:
        return "is no instruction that hsamd knows, so it may hold a distance" if operation.word else None
    if operation.jump is not None and (operation.field("simm16") is not None or len(operation.encoding) == LONG_JUMP):
        return None
    if operation.jump is not None or any(part in operation.form.mnemonic for part in _OTHER_RELATIVE):
        return "holds a distance that hsamd cannot write with a label"
    return None


def _follow(code: Code, base: int, start: int) -> Reference:
    first = code.at(start)
    pair, pc = first.writes & SGPRS, start + len(first.encoding)
    low = pair & -pair
    high, distance = pair ^ low, 0
    literals: dict[int, str] = {}
    for offset, operation in _straight_on(code, pc):
        mnemonic, size, added = operation.form.mnemonic, len(operation.encoding), operation.constant("src1")
        if not (operation.reads | operation.writes) & pair:
            if literals and operation.form.kind is Kind.SALU and not mnemonic.startswith(_KEEP_CARRY):
                break
            continue
        changed = operation.writes & SGPRS
        if changed != operation.registers("src0"):
            break
        if mnemonic == "s_sext_i32_i16" and changed == high and not literals:
            continue  # gfx12 gives 48 bits
        if added is None:
            break
        if mnemonic in _LOW_SUMS and changed == low and size == 8 and not literals:
            distance, literals[base + offset] = added, "rel32@lo"
            continue
        if mnemonic in _HIGH_SUMS and changed == high and literals:
            distance += (added & 0xFFFFFFFF) << 32
            if size == 8:
                literals[base + offset] = "rel32@hi"
        elif mnemonic == "s_add_nc_u64" and changed == pair and size == 12 and not literals:
            distance, literals[base + offset] = added, "rel64"
        else:
            break
        end, target = offset + size, base + pc + signed(distance, 64)
        return Reference(base + start, base + pc, target, literals, base + end, _only_jumps(code, end, pair))
    raise refusal(base + start, f"'{first.text}' is not followed by the sum with a constant that makes an address")


def _straight_on(code: Code, offset: int) -> Iterator[tuple[int, Operation]]:
    """Up to and with the first instruction that changes the flow."""
    while offset < len(code.data):
        operation = code.at(offset)
        yield offset, operation
        if operation.form.flow is not Flow.NEXT:
            return
        offset += len(operation.encoding)


def _only_jumps(code: Code, start: int, pair: int) -> bool:
    use = next((one for _, one in _straight_on(code, start) if (one.reads | one.writes) & pair), None)
    return use is not None and use.form.flow in (Flow.INDIRECT, Flow.CALL) and use.registers("src0") == pair
