"""What `--at` finds."""

from collections.abc import Iterator
from typing import NamedTuple

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.isa.instruction import Instruction, instructions
from hsamd.codeobj.kernel import Function
from hsamd.codeobj.source_lines import SourceFrame
from hsamd.disassembly.addresses import Address
from hsamd.disassembly.parts import code_objects
from hsamd.disassembly.subject import Subject
from hsamd.io.scan import ScanPass
from hsamd.schemas.display import counted
from hsamd.schemas.errors import InputError


class CodeLocation(NamedTuple):
    source: str
    function: str | None
    """Its symbol. None between functions."""
    offset: int
    """From the start of the function, or of the padding."""
    instruction: Instruction
    """The one that holds the address."""
    frames: tuple[SourceFrame, ...]
    """The innermost inlined function first. Empty without line information."""


class Hit(NamedTuple):
    subject: Subject
    function: Function
    offset: int

    def location(self) -> CodeLocation:
        subject, function, offset = self
        found = instructions(
            subject.layout.decoder(function), bytes(subject.program.code_of(function)), function.address
        )
        holder = next(one for one in found if one.address + len(one.encoding) > function.address + offset)
        frames = subject.frames_at(function.section, holder.address)
        return CodeLocation(subject.payload.source, function.name or None, offset, holder, frames)


def hits(scan: ScanPass, address: Address) -> Iterator[Hit]:
    """Every place that the address can mean. Finding none is an error that says where the code is."""
    searched, too_short, extent = 0, "", ""

    def search(payload: Payload) -> tuple[Subject, list[Hit]]:
        nonlocal searched, too_short, extent
        subject = Subject(payload)
        ranges = [one for one in subject.program.code_ranges.values() if one]
        searched += 1
        extent = (
            f"whose code is at {min(r.start for r in ranges):#x} to {max(r.stop for r in ranges):#x}"
            if ranges
            else "which has no code"
        )
        extent = f"{payload.source}, {extent}"
        if scan.kernels:
            stretches = subject.layout.reached_from(scan.kernels.keeps)
        else:
            stretches = subject.layout.stretches if address.may_be_in(subject.program) else []
        found = []
        for function, offset in address.starts(stretches):
            if offset < function.size:
                found.append(Hit(subject, function, offset))
            else:
                too_short = f"{address} is past the end of that function, which has {function.size:#x} bytes"
        return subject, found

    is_found = False
    for subject, found in scan.map(search, code_objects(scan)):
        is_found = is_found or bool(found)
        yield from found
        for error in subject.damage.values():
            scan.report(error.within(subject.payload.source))
    if is_found or not searched or (scan.kernels and not scan.kernels.matched):
        return
    where = extent if searched == 1 else f"any of {counted(searched, 'code object')}"
    if address.name:
        raise InputError(too_short or f"no function matches '{address.name}'")
    chosen = "the chosen kernels" if scan.kernels else "the instructions"
    raise InputError(f"{address} is not among {chosen} of {where}{address.advice()}")
