"""What an instruction does to the values in vector registers.

A set of values has three planes with a bit for each register: whole registers, low halves and high halves.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.registers import AGPRS, FIRST_BIT, VGPRS

_VECTOR = AGPRS | VGPRS
_FIRST, PLANE = FIRST_BIT["a"], _VECTOR.bit_count()
ALL_REGISTERS = (1 << PLANE) - 1
ALL_AGPRS = AGPRS >> _FIRST
_WHOLE, _LOW, _HIGH = 0, PLANE, 2 * PLANE
_WRITES_HALF = re.compile(r"_mix(lo|hi)_|(load|read)\w*_d16(?!_format|_xy)")
_WRITES_PART = re.compile(r"v_(?!\w*(mac|dot\dc|dot\dacc)_)\w+_dpp|v_cvt_(pk|sr|scalef32)_|v_permlanex?16(_var)?_b32")
"""These keep some lanes or bytes of their destination, which compilers often leave undefined."""


class Effect(NamedTuple):
    reads: int
    writes: int
    ends: int
    """The values that it overwrites."""
    keeps: int
    """Those of which it overwrites only a part."""
    uses_up: int
    """Those that no longer wait to be read."""


def vector_registers(registers: int) -> int:
    """One of the decoder's sets as a set of whole registers."""
    return (registers & _VECTOR) >> _FIRST


def in_all_planes(registers: int) -> int:
    return registers | registers << _LOW | registers << _HIGH


def registers_of(values: int) -> int:
    return (values | values >> _LOW | values >> _HIGH) & ALL_REGISTERS


@lru_cache(maxsize=1 << 15)
def effect_of(operation: Operation) -> Effect:
    mnemonic = operation.form.mnemonic
    read, written = vector_registers(operation.reads), vector_registers(operation.writes)
    planes = {name: _plane(operation, name) for name in operation.form.slots} if read or written else {}
    plane = planes.get("vdst", _WHOLE)
    writes_half = _WRITES_HALF.search(mnemonic)
    if writes_half and written.bit_count() == 1:
        plane = _HIGH if "hi_" in mnemonic + "_" else _LOW
    is_partial = bool(writes_half or _WRITES_PART.match(mnemonic))
    reads = 0
    for name, its_plane in planes.items():
        if not (is_partial and name == "vdst"):
            reads |= (vector_registers(operation.registers(name)) & read) << its_plane
    if plane == _WHOLE:
        ends = in_all_planes(written)
        keeps = ends if is_partial else 0
    else:
        ends = written | written << plane
        keeps = in_all_planes(written) & ~(written << plane)
    uses_up = reads | registers_of(reads) | in_all_planes(reads & ALL_REGISTERS) | ends
    return Effect(reads, written << plane, ends, keeps, uses_up)


def _plane(operation: Operation, name: str) -> int:
    slot = operation.form.slots[name]
    if "16" not in str(slot.settings.get("coding")) or not operation.registers(name) & _VECTOR:
        return _WHOLE
    return _HIGH if ".h" in slot.show(operation.word).text else _LOW
