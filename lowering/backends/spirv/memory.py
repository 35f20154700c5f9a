"""Loads, stores, atomics and barriers."""

from collections.abc import Sequence
from typing import NamedTuple

from hsamd.lowering.backends.spirv.arithmetic import convert
from hsamd.lowering.backends.spirv.code import Code
from hsamd.lowering.backends.spirv.spec import (
    NO_CONTROL,
    Capability,
    Extended,
    MemorySemantics,
    Op,
    Scope,
    StorageClass,
)
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.opcodes import Atomic
from hsamd.schemas.errors import NotSupportedError

MAX_WHOLE_SIZE = 32768
"""In bytes. An array or struct in a buffer is copied member by member, so the code grows with its size."""
BYTE_MASK = 0xFF
_ATOMICS = {
    Atomic.ADD: Op.AtomicIAdd,
    Atomic.MIN: Op.AtomicUMin,
    Atomic.MAX: Op.AtomicUMax,
    Atomic.AND: Op.AtomicAnd,
    Atomic.OR: Op.AtomicOr,
    Atomic.XOR: Op.AtomicXor,
    Atomic.EXCHANGE: Op.AtomicExchange,
    Atomic.COMPARE_EXCHANGE: Op.AtomicCompareExchange,
}
_SIGNED_ATOMICS = _ATOMICS | {Atomic.MIN: Op.AtomicSMin, Atomic.MAX: Op.AtomicSMax}
_SIGNED_EXTREMES = {Atomic.MIN: Extended.SMin, Atomic.MAX: Extended.SMax}


class Place(NamedTuple):
    """A variable or a part of one."""

    variable: int
    storage: StorageClass
    type: t.Type
    path: tuple[int, ...] = ()
    """The IDs of the indexes that lead there."""

    @property
    def is_laid_out(self) -> bool:
        return self.storage not in (StorageClass.Function, StorageClass.Workgroup)

    def member(self, index: int, of: t.Type) -> "Place":
        return Place(self.variable, self.storage, of, (*self.path, index))


def _pointer(code: Code, place: Place) -> int:
    if not place.path:
        return place.variable
    pointee = code.declared.type(place.type, laid_out=place.is_laid_out)
    return code.result(Op.AccessChain, code.declared.pointer(place.storage, pointee), place.variable, *place.path)


def _members(code: Code, place: Place) -> list[Place]:
    """Those to copy one by one, if any: the laid-out type has other members than the value's."""
    if not (place.is_laid_out and isinstance(place.type, t.Vector | t.Array | t.Struct)):
        return []
    if isinstance(place.type, t.Vector) and place.type.count != 3:
        return []
    if place.type.size > MAX_WHOLE_SIZE:
        raise NotSupportedError(
            f"copying all of {place.type} at once is not supported above {MAX_WHOLE_SIZE} bytes; use a loop"
        )
    return [place.member(code.declared.u32(index), of) for index, of in enumerate(t.members_of(place.type))]


def load(code: Code, place: Place) -> int:
    if members := _members(code, place):
        return code.compute(Op.CompositeConstruct, place.type, *(load(code, member) for member in members))
    if not place.is_laid_out:
        return code.compute(Op.Load, place.type, _pointer(code, place))
    if place.type == t.BOOL and code.words.dialect.bools_in_words:
        return load_bool_in_word(code, *_word_around(code, place))
    stored = code.declared.stored_as(place.type)
    return convert(code, code.compute(Op.Load, stored, _pointer(code, place)), stored, place.type)


def store(code: Code, place: Place, value: int) -> None:
    if members := _members(code, place):
        for index, member in enumerate(members):
            store(code, member, code.compute(Op.CompositeExtract, member.type, value, index))
    elif not place.is_laid_out:
        code.add(Op.Store, _pointer(code, place), value)
    elif place.type == t.BOOL and code.words.dialect.bools_in_words:
        _store_bool_in_word(code, *_word_around(code, place), value)
    else:
        code.add(Op.Store, _pointer(code, place), convert(code, value, place.type, code.declared.stored_as(place.type)))


def _word_around(code: Code, byte: Place) -> tuple[Place, int]:
    """For an element of a buffer of bools: its word, and the number of its first bit in that."""
    *outer, index = byte.path
    u32 = code.declared.u32
    word = code.compute(Op.UDiv, t.U32, index, u32(t.U32.size))
    shift = code.compute(Op.IMul, t.U32, code.compute(Op.UMod, t.U32, index, u32(t.U32.size)), u32(t.BOOL.bits))
    return byte._replace(type=t.U32, path=(*outer, word)), shift


def _byte_mask(code: Code, shift: int) -> int:
    return code.compute(Op.ShiftLeftLogical, t.U32, code.declared.u32(BYTE_MASK), shift)


def load_bool_in_word(code: Code, word: Place, shift: int) -> int:
    return convert(code, code.compute(Op.BitwiseAnd, t.U32, load(code, word), _byte_mask(code, shift)), t.U32, t.BOOL)


def _store_bool_in_word(code: Code, word: Place, shift: int, value: int) -> None:
    """Other work-items may be storing to the word's other bytes."""
    bit = code.compute(Op.ShiftLeftLogical, t.U32, convert(code, value, t.BOOL, t.U32), shift)
    others = code.compute(Op.Not, t.U32, _byte_mask(code, shift))
    atomic(code, Atomic.AND, word, [code.compute(Op.BitwiseOr, t.U32, others, bit)])
    atomic(code, Atomic.OR, word, [bit])


def atomic(code: Code, kind: Atomic, place: Place, values: Sequence[int]) -> int:
    if place.type in (t.I64, t.U64):
        if not code.words.dialect.has_64_bit_atomics:
            raise NotSupportedError(f"64-bit atomics are not supported in {code.words.dialect.name}")
        code.words.capabilities.add(Capability.Int64Atomics)
    if place.is_laid_out and code.declared.stored_as(place.type) != place.type:
        return _signed_atomic_on_unsigned(code, kind, place, values)
    op = (_SIGNED_ATOMICS if place.type in (t.I32, t.I64) else _ATOMICS)[kind]
    scope = code.declared.u32(Scope.Workgroup if place.storage is StorageClass.Workgroup else Scope.Device)
    # OpAtomicCompareExchange has semantics for either outcome, and takes the new value before the expected one.
    semantics = [code.declared.u32(MemorySemantics.Relaxed)] * len(values)
    return code.compute(op, place.type, _pointer(code, place), scope, *semantics, *reversed(values))


def _signed_atomic_on_unsigned(code: Code, kind: Atomic, place: Place, values: Sequence[int]) -> int:
    word = place._replace(type=t.U32)
    if kind not in _SIGNED_EXTREMES:
        old = atomic(code, kind, word, [convert(code, value, t.I32, t.U32) for value in values])
        return convert(code, old, t.U32, t.I32)
    # Only these depend on the sign. Read, compute and exchange, until nobody else has written in between.
    header, attempt, again, done = (code.words.new_id() for _ in range(4))
    code.add(Op.Branch, header)
    code.add(Op.Label, header)
    code.add(Op.LoopMerge, done, again, NO_CONTROL)
    code.add(Op.Branch, attempt)
    code.add(Op.Label, attempt)
    old = atomic(code, Atomic.OR, place, [code.declared.constant(0, t.I32)])
    new = code.compute(_SIGNED_EXTREMES[kind], t.I32, old, *values)
    seen = atomic(code, Atomic.COMPARE_EXCHANGE, place, [old, new])
    code.add(Op.BranchConditional, code.compute(Op.IEqual, t.BOOL, seen, old), done, again)
    code.add(Op.Label, again)
    code.add(Op.Branch, header)
    code.add(Op.Label, done)
    return old


def barrier(code: Code) -> None:
    scope = code.declared.u32(Scope.Workgroup)
    semantics = MemorySemantics.AcquireRelease | MemorySemantics.UniformMemory | MemorySemantics.WorkgroupMemory
    code.add(Op.ControlBarrier, scope, scope, code.declared.u32(semantics))
