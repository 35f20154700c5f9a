"""`disasm`: machine code as text."""

from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Literal

from hsamd.api.scan import Sources, start_pass
from hsamd.disassembly.listing import ColouredListing, Listing
from hsamd.disassembly.parts import pieces, remark_on_missing_lines
from hsamd.io.filters import Globs, Targets
from hsamd.io.scan import ScanPass
from hsamd.schemas.errors import Error, InputError, and_more, remark

if TYPE_CHECKING:
    from hsamd.disassembly.json_rows import JsonRows
    from hsamd.disassembly.locating import CodeLocation

Format = Literal["listing", "asm", "json"]


def iter_disasm(
    sources: Sources,
    *,
    format: Format = "listing",
    target: Targets = None,
    kernel: Globs = None,
    source: bool = False,
    at: int | str | None = None,
    colour: bool = False,
) -> Iterator[str]:
    """`disasm`, in pieces of a megabyte or two."""
    return map(bytes.decode, encoded(start_pass(sources, target, kernel), format, source, at, colour))


def disasm(
    sources: Sources,
    *,
    format: Format = "listing",
    target: Targets = None,
    kernel: Globs = None,
    source: bool = False,
    at: int | str | None = None,
    colour: bool = False,
) -> str:
    """All machine code, or that of some kernels and what they call, or that around the address `at`."""
    return "".join(
        iter_disasm(sources, format=format, target=target, kernel=kernel, source=source, at=at, colour=colour)
    )


def locate(
    sources: Sources, address: int | str, *, target: Targets = None, kernel: Globs = None
) -> "list[CodeLocation]":
    """The function, instruction and source line at an address, in each code object that has code there."""
    from hsamd.disassembly.addresses import Address
    from hsamd.disassembly.locating import hits

    with start_pass(sources, target, kernel) as scan:
        return [hit.location() for hit in hits(scan, Address.parse(address))]


def encoded(
    scan: ScanPass,
    format: str,
    source: bool,
    at: int | str | None,
    colour: bool,
    is_heard: Callable[[], bool] = lambda: True,
) -> Generator[bytes, None, None]:
    """The text in UTF-8, as the workers deliver it."""
    writer: Listing | JsonRows
    if format == "json":
        from hsamd.disassembly import json_rows

        writer = json_rows.JsonRows(source or at is not None)
    else:
        writer = (ColouredListing if colour else Listing)(source)
    if format not in ("listing", "asm", "json"):
        raise InputError(f"unknown format '{format}'; expected listing, asm or json")
    if format == "asm":
        from hsamd.disassembly.assembly import assembly_file

        yield from assembly_file(scan, source, at)
        return
    found = pieces(scan, writer, is_heard) if at is None else _excerpts(scan, writer, at, source)
    # Each piece starts with what parts it from the one before.
    start, end = (b"[\n", b"\n]\n") if format == "json" else (b"", b"\n")
    is_empty = True
    with scan:
        for piece in found:
            yield start + piece[2:] if is_empty else piece
            is_empty = False
        if not is_empty:
            yield end
    if is_empty and format == "json" and not scan.errors:
        yield b"[]\n"


def _excerpts(scan: ScanPass, writer: "Listing | JsonRows", at: int | str, needs_lines: bool) -> Iterator[bytes]:
    from hsamd.disassembly.addresses import Address
    from hsamd.disassembly.locating import hits

    address, count, without_lines = Address.parse(at), 0, {}
    for subject, function, offset in hits(scan, address):
        count += 1
        try:
            text = writer.heading(subject) + writer.excerpt(subject, function, offset)
            if needs_lines and not subject.has_lines:
                without_lines[subject.payload.source] = True
        except Error as error:
            scan.report(error.within(subject.payload.source))
        else:
            yield text.encode()
    if without_lines:
        remark_on_missing_lines(next(iter(without_lines)) + and_more(len(without_lines) - 1))
    if count > 1:
        remark(f"{address} is in {count:,} places; narrow them down by target, by kernel, or by naming one code object")
