"""Loads, stores, atomics and barriers."""

from collections.abc import Sequence
from typing import NamedTuple

from hsamd.lowering.backends.spirv.arithmetic import convert
from hsamd.lowering.backends.spirv.code import Code
from hsamd.lowering.backends.spirv.spec import Capability, MemorySemantics, Op, Scope, StorageClass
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
    """Those to copy one by one, if any: a laid-out array or struct has another type than its value."""
    if not (place.is_laid_out and isinstance(place.type, t.Array | t.Struct)):
        return []
    if place.type.size > MAX_WHOLE_SIZE:
        raise NotSupportedError(
            f"copying all of {place.type} at once is not supported above {MAX_WHOLE_SIZE} bytes; use a loop"
        )
    return [place.member(code.declared.u32(index), of) for index, of in enumerate(t.members_of(place.type))]


def load(code: Code, place: Place) -> int:
    if members := _members(code, place):
        return code.compute(Op.CompositeConstruct, place.type, *(load(code, member) for member in members))
    if not (place.is_laid_out and place.type == t.BOOL):
        return code.compute(Op.Load, place.type, _pointer(code, place))
    if code.words.dialect.bools_in_words:
        return load_bool_in_word(code, *_word_around(code, place))
    return convert(code, load(code, place._replace(type=t.U8)), t.U8, t.BOOL)


def store(code: Code, place: Place, value: int) -> None:
    if members := _members(code, place):
        for index, member in enumerate(members):
            store(code, member, code.compute(Op.CompositeExtract, member.type, value, index))
    elif not (place.is_laid_out and place.type == t.BOOL):
        code.add(Op.Store, _pointer(code, place), value)
    elif code.words.dialect.bools_in_words:
        _store_bool_in_word(code, *_word_around(code, place), value)
    else:
        store(code, place._replace(type=t.U8), convert(code, value, t.BOOL, t.U8))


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
    op = (_SIGNED_ATOMICS if place.type in (t.I32, t.I64) else _ATOMICS)[kind]
    scope = code.declared.u32(Scope.Workgroup if place.storage is StorageClass.Workgroup else Scope.Device)
    # OpAtomicCompareExchange has semantics for either outcome, and takes the new value before the expected one.
    semantics = [code.declared.u32(MemorySemantics.Relaxed)] * len(values)
    return code.compute(op, place.type, _pointer(code, place), scope, *semantics, *reversed(values))


def barrier(code: Code) -> None:
    scope = code.declared.u32(Scope.Workgroup)
    semantics = MemorySemantics.AcquireRelease | MemorySemantics.UniformMemory | MemorySemantics.WorkgroupMemory
    code.add(Op.ControlBarrier, scope, scope, code.declared.u32(semantics))
