"""Sets of registers, as the bits of an integer: SGPRs lowest, then the special registers, AGPRs and VGPRs."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_SPECIAL = [
    "vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "scc", "m0", "mode",
    "flat_scratch_lo", "flat_scratch_hi", "xnack_mask_lo", "xnack_mask_hi", "tba_lo", "tba_hi", "tma_lo", "tma_hi",
]  # fmt: skip
FIRST_BIT = {"s": 0, "ttmp": 128, "a": 192, "v": 448}
_FIRST_SPECIAL_BIT = 160
SGPRS = (1 << FIRST_BIT["ttmp"]) - 1
AGPRS = (1 << FIRST_BIT["v"]) - (1 << FIRST_BIT["a"])
VGPRS = (1 << 1024 + 32) - 1 << FIRST_BIT["v"]


class RegisterCounts(NamedTuple):
    """One more than the highest number in each file."""

    sgprs: int
    agprs: int
    vgprs: int


def span(file: str, first: int, count: int = 1) -> int:
    return (1 << count) - 1 << FIRST_BIT[file] + first


def special(name: str) -> int:
    """`vcc` is both of its halves. A name that stands for no storage, such as `null`, is the empty set."""
    halves = (name, f"{name}_lo", f"{name}_hi")
    return sum(1 << _FIRST_SPECIAL_BIT + _SPECIAL.index(half) for half in halves if half in _SPECIAL)


def counts(registers: int) -> RegisterCounts:
    agprs = (registers & AGPRS).bit_length() - FIRST_BIT["a"]
    vgprs = registers.bit_length() - FIRST_BIT["v"]
    return RegisterCounts((registers & SGPRS).bit_length(), max(agprs, 0), max(vgprs, 0))


def places(registers: int) -> Iterator[int]:
    """The number of each bit that is set, lowest first."""
    while registers:
        lowest = registers & -registers
        registers ^= lowest
        yield lowest.bit_length() - 1


def names(registers: int) -> tuple[str, ...]:
    return tuple(map(_name, places(registers)))


@cache
def _name(place: int) -> str:
    if _FIRST_SPECIAL_BIT <= place < FIRST_BIT["a"]:
        return _SPECIAL[place - _FIRST_SPECIAL_BIT]
    file = max((file for file, first in FIRST_BIT.items() if first <= place), key=FIRST_BIT.__getitem__)
    return f"{file}{place - FIRST_BIT[file]}"
