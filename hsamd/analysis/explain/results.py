"""What `explain` gives."""

from typing import Literal, NamedTuple

from hsamd.analysis.explain.accesses import Space
from hsamd.analysis.resources import KernelRow
from hsamd.codeobj.source_lines import SourceFrame

Resource = Literal["vgprs", "sgprs", "lds", "workgroup"]
Storage = Literal["scratch", "agprs", "lanes"]


class CodePlace(NamedTuple):
    function: str
    """The kernel, or a function that it calls."""
    address: int
    frames: tuple[SourceFrame, ...]
    """The innermost inlined function first. Empty without debug information."""


class OccupancyLimit(NamedTuple):
    resource: Resource
    amount: int
    """Registers, bytes or work-items."""
    waves: int
    """What this alone would allow, up to the GPU's maximum."""
    is_limiting: bool
    from_descriptor: bool
    """The descriptor allocates more than the metadata counts, and the hardware goes by that."""


class LiveRegisters(NamedTuple):
    """From `address` on."""

    address: int
    total: int
    """As `.vgpr_count` counts: the sum of the two, or on gfx908, which has a file for each, the greater."""
    vgprs: int
    agprs: int


class ScratchSite(NamedTuple):
    """The stores and loads of one source line in one loop. Without lines, those of one stretch of straight code."""

    place: CodePlace
    storage: Storage
    """VGPRs spill to scratch or to AGPRs, and SGPRs to the lanes of a VGPR."""
    is_spill: bool
    stores: tuple[int, ...]
    loads: tuple[int, ...]
    """The addresses of the instructions."""
    loop: int | None
    """The number of the innermost loop around it."""


class LoadWidth(NamedTuple):
    space: Space
    width: int
    """In bytes."""
    loads: int


class Loop(NamedTuple):
    """The counts are of instructions, with those of the loops inside it."""

    number: int
    parent: int | None
    depth: int
    """1 for an outermost loop."""
    place: CodePlace
    """The address of its header, and the line of its way back there."""
    start: int
    end: int
    """Its lowest address, and the one after its last instruction."""
    instructions: int
    matrix: int
    vector: int
    scalar: int
    lds: int
    memory: int
    other: int
    """Waits, branches and the like."""
    loads: tuple[LoadWidth, ...]


class UnreadArgument(NamedTuple):
    position: int
    name: str | None
    offset: int
    size: int


class Explanation(NamedTuple):
    kernel: KernelRow
    address: int
    size: int
    """Of its code, in bytes."""
    max_waves: int | None
    limits: tuple[OccupancyLimit, ...]
    """Empty if the occupancy is not known."""
    next_wave: str | None
    """The least saving that buys another wave. None at the maximum, and where the occupancy is only an upper bound."""
    live: tuple[LiveRegisters, ...]
    """At each address where the numbers change."""
    peak: LiveRegisters
    peak_place: CodePlace
    scratch: tuple[ScratchSite, ...]
    loops: tuple[Loop, ...]
    """Each is followed by those inside it."""
    unread_arguments: tuple[UnreadArgument, ...] | None
    """None if that cannot be told."""
    why_arguments_unknown: str | None
    caveats: tuple[str, ...]
    """What could not be looked at, and so is missing from the figures."""


def as_plain(value: object) -> object:
    """With dicts for named tuples, as JSON has them."""
    if not isinstance(value, tuple):
        return value
    members = list(map(as_plain, value))
    return dict(zip(value._fields, members, strict=True)) if hasattr(value, "_fields") else members
