"""What an instruction means for the counters of outstanding memory operations. The facts are those of LLVM 22."""

import re
from functools import cache
from typing import NamedTuple

from hsamd.codeobj.isa import registers
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.forms import Flow, Form, Kind
from hsamd.codeobj.isa.immediates import wait_counts
from hsamd.codeobj.isa.table import InstructionSet

# Counters of stores fill no register, and are left out.
_GFX12_LIMITS = {"loadcnt": 63, "samplecnt": 63, "bvhcnt": 7, "dscnt": 63, "kmcnt": 31, "expcnt": 7}
_EVERYTHING = dict.fromkeys([*_GFX12_LIMITS, "vmcnt", "lgkmcnt"], 0)
_NO_WAITS: dict[str, int] = {}
_RESULTS = registers.VGPRS | registers.AGPRS
_RETURN_ADDRESS = registers.span("s", 30, 2)
LDS_CONTENTS = 1 << registers.FIRST_BIT["a"] - 1
"""No register has this bit. A store to LDS fills it, and a barrier reads it."""
_SAMPLERS = ("image_sample", "image_gather", "image_get_lod", "image_msaa_load")
_ON_ONE_HALF = re.compile(r"d16(_hi)?(_[biu](8|16)|_format_x)?$|_store_b(8|16)$")
_DATA = ("vdst", "vdata", "data0")


class Event(NamedTuple):
    """It raises a counter until it is done."""

    counter: str
    is_ordered: bool
    """Ordered events finish as they were issued. The others may overtake or lag, so only a count of 0 covers them."""


class Halves(NamedTuple):
    """The VGPRs of which an instruction uses only one half."""

    low: int
    high: int
    may_clobber: bool
    """On gfx11, a load of one half may write the other too."""


class Effect(NamedTuple):
    """In the order in which its parts apply."""

    waits: dict[str, int]
    reads: int
    uses: int
    """What it reads or writes."""
    events: tuple[Event, ...]
    fills: int
    """The registers that hold their values once the events are done."""
    halves: Halves | None

    def clash(self, load: "Effect", counter: str) -> int:
        """The registers that it must not touch before that load is off the counter. Loads in order may share one."""
        in_order = Event(counter, True)
        touched = self.reads if in_order in self.events and in_order in load.events else self.uses
        if (ours := self.halves) and (theirs := load.halves) and not ours.may_clobber:
            touched &= ~(ours.low & theirs.high | ours.high & theirs.low)
        return touched & load.fills


@cache
def limits(isa: InstructionSet) -> dict[str, int]:
    """The most events that each counter can hold."""
    return _GFX12_LIMITS if isa.generation >= 12 else wait_counts(isa, 0xFFFF)._asdict()


def effect_of(isa: InstructionSet, tg_split: bool, operation: Operation) -> Effect:
    form, reads = operation.form, operation.reads
    if form.flow is Flow.INDIRECT and reads & _RETURN_ADDRESS == _RETURN_ADDRESS:
        reads |= _RESULTS  # a caller uses results and restored registers without waiting
    events = _events(isa, tg_split, form)
    if events and form.kind is Kind.LDS and operation.field("gds"):
        events = (events[0]._replace(is_ordered=False),)
    waits = _waits(isa, operation) if form.kind is Kind.WAIT or "waitexp" in form.slots else _NO_WAITS
    fills = operation.writes if events else 0
    # Here LLVM waits before every barrier. On later GPUs it leaves that to the program's fences, which may be absent.
    if isa.generation < 10 and "gfx90a" not in isa.features:
        if form.mnemonic == "s_barrier":
            reads |= LDS_CONTENTS
        elif form.kind is Kind.LDS and "store" in form.traits:
            fills |= LDS_CONTENTS
    halves = _halves(isa, operation) if _keeps_halves_apart(isa, form) else None
    return Effect(waits, reads, reads | operation.writes, events, fills, halves)


@cache
def _keeps_halves_apart(isa: InstructionSet, form: Form) -> bool:
    """Whether it may use one half of a VGPR while a load fills the other. On gfx11, arithmetic may not."""
    if _ON_ONE_HALF.search(form.mnemonic):
        return isa.table in ("gfx11", "gfx12")
    return isa.table == "gfx12" and any("16" in str(slot.settings.get("coding")) for slot in form.slots.values())


def _halves(isa: InstructionSet, operation: Operation) -> Halves:
    form, low, high = operation.form, 0, 0
    on_one_half = _ON_ONE_HALF.search(form.mnemonic)
    for name, slot in form.slots.items():
        if named := operation.registers(name) & registers.VGPRS:
            if on_one_half and name in _DATA:
                half = ".h" if on_one_half[1] else ".l"
            else:
                half = slot.show(operation.word).text.rstrip("|)")[-2:]
            low |= named * (half != ".h")
            high |= named * (half != ".l")
    return Halves(low & ~high, high & ~low, isa.generation == 11 and bool(operation.writes))


def _waits(isa: InstructionSet, operation: Operation) -> dict[str, int]:
    mnemonic, bits = operation.form.mnemonic, operation.field("simm16") or 0
    # LLVM gives no meaning to `s_waitcnt` on gfx12, so it gets the benefit of the doubt.
    if mnemonic == "s_wait_idle" or (mnemonic == "s_waitcnt" and isa.generation >= 12):
        return _EVERYTHING
    if mnemonic == "s_waitcnt":
        counts = wait_counts(isa, bits)._asdict()
    elif mnemonic.endswith("cnt_dscnt"):
        counts = {mnemonic.split("_")[2]: bits >> 8 & 63, "dscnt": bits & 63}
    elif (count := operation.field("waitexp")) is not None:
        counts = {"expcnt": count}
    else:
        counts = {mnemonic.rpartition("_")[2]: bits}
    return {counter: count for counter, count in counts.items() if count < limits(isa).get(counter, 0)}


@cache
def _events(isa: InstructionSet, tg_split: bool, form: Form) -> tuple[Event, ...]:
    lds, scalar = ("dscnt", "kmcnt") if isa.generation >= 12 else ("lgkmcnt", "lgkmcnt")
    if form.kind is Kind.SMEM or form.mnemonic.startswith(("s_sendmsg_rtn", "s_get_barrier_state")):
        return (Event(scalar, False),)
    if form.kind is Kind.LDS and "expcnt" in form.traits:  # a parameter of a pixel shader
        return (Event("expcnt", True),)
    if form.kind is Kind.LDS:
        return (Event(lds, True),) if "lgkmcnt" in form.traits else ()
    if "vmcnt" not in form.traits:
        return ()
    # gfx8 has no other instructions for global memory, and compilers treat these as such where they know the address.
    # A work-group that is split over compute units has no LDS for them to reach.
    is_flat = form.kind is Kind.FLAT and isa.generation >= 9 and not tg_split
    is_ordered = not (is_flat and isa.generation == 9)
    counters = [_vector_counter(isa, form), lds if is_flat else None]
    return tuple(Event(counter, is_ordered) for counter in counters if counter)


def _vector_counter(isa: InstructionSet, form: Form) -> str | None:
    loads_to_lds = form.kind is not Kind.FLAT and "lgkmcnt" in form.traits
    if isa.generation >= 10 and not (form.written or loads_to_lds or form.mnemonic == "global_inv"):
        return None
    if isa.generation < 12:
        return "vmcnt"
    if form.mnemonic.startswith("image_bvh"):
        return "bvhcnt"
    return "samplecnt" if form.mnemonic.startswith(_SAMPLERS) else "loadcnt"
