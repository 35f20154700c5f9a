"""`report`: one HTML page about everything that some files hold."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from hsamd.analysis.explain.explainer import Explainer
from hsamd.analysis.names import demangle, without_signature
from hsamd.analysis.resources import KernelRow, Measured, rows_of
from hsamd.api.scan import Sources, start_pass
from hsamd.checks.fit.coverage import tabulate
from hsamd.checks.payloads import Checker
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.disassembly.listing import Listing
from hsamd.disassembly.subject import Subject
from hsamd.html_report.contents import Contents, Origin, PageKernel, page_kernel
from hsamd.html_report.explanations import packed, why_too_many
from hsamd.html_report.page import assemble
from hsamd.io import inputs
from hsamd.io.filters import Globs, Targets
from hsamd.io.parallel import parallel_map
from hsamd.io.scan import Openable, ScanPass, name_of_source
from hsamd.schemas.display import printable
from hsamd.schemas.errors import Error, InputError
from hsamd.schemas.findings import Finding

_NAMES_IN_TITLE = 3


def report(sources: Sources, *, target: Targets = None, kernel: Globs = None, code: bool = True) -> str:
    """A self-contained HTML page: targets, occupancy, sizes, coverage, findings, and every kernel with its arguments.

    Damage is raised, unless `sources` is a `Scan` with `on_error`. The page then lists it, and shows the rest.
    `code=False` leaves out the rules on machine code, and the kernels' explanations.
    """
    scan, contents = start_pass(sources, target, kernel), Contents()
    scan.sources = list(map(_readable_again, scan.sources))
    with scan:
        _examine(scan, contents, code)
        why_unexplained = why_too_many(contents.code_sizes) if code else "This report leaves out the machine code."
        if not why_unexplained:
            _explain(scan, contents)
        coverage = tabulate(_another_pass(scan))
    if not contents.targets:
        raise InputError("there is nothing to report on")
    if scan.kernels and not contents.kernels:
        raise InputError(f"no kernel matches {scan.kernels}")
    title = _title([name_of_source(source) for source in scan.sources], scan.targets, *scan.kernels.globs)
    more: dict[str, Any] = {"damage": sorted({printable(str(error)) for error in scan.errors})}
    more["why_unexplained"] = why_unexplained or "Its code could not be read."
    return assemble(printable(title), contents.data(coverage, _split_name) | more)


def _readable_again(source: Openable) -> Openable:
    """The report takes several passes, and a pipe gives its bytes only once."""
    if isinstance(source, str | os.PathLike):
        with suppress(Error, OSError, ValueError):  # The first pass tells of it.
            if source in ("-", "<stdin>") or Path(source).is_fifo():
                return inputs.read(source)
    return source


def _another_pass(scan: ScanPass, targets: Targets = None) -> ScanPass:
    """It reports only the damage that is news."""
    known = set(map(str, scan.errors))

    def report_once(error: Error) -> None:
        if str(error) not in known:
            known.add(str(error))
            scan.report(error)

    return ScanPass(scan.sources, targets, report_once, processes=scan.processes)


def _kernels_in(entry: Payload, scan: ScanPass) -> list[tuple[KernelRow, Measured]]:
    return [] if entry.why_no_metadata() else rows_of(entry, scan.kernels.keeps if scan.kernels else None)


def _examine(scan: ScanPass, contents: Contents, code: bool) -> None:
    checker = Checker(scan.kernels, code=code)

    def examine(entry: Payload) -> tuple[Origin, int, list[Finding], list[PageKernel], list[Error]]:
        findings, kernels, damage = [], [], []
        try:
            findings = checker.check(entry)
        except Error as error:  # Damage that stops the check need not hide the kernels.
            damage.append(error.within(entry.source))
        try:
            kernels = [page_kernel(row, measured) for row, measured in _kernels_in(entry, scan)]
        except Error as error:
            damage.append(error.within(entry.source))
        origin = Origin(entry.source, str(entry.target or KINDS[entry.type]), entry.node.library.source)
        return origin, len(entry.data), findings, kernels, damage

    for source, size, findings, kernels, damage in parallel_map(scan, examine, scan.items(), reads_code=code):
        contents.add_entry(source, size, findings, kernels)
        for error in {str(error): error for error in damage}.values():
            scan.report(error)


def _explain(scan: ScanPass, contents: Contents) -> None:
    again, wanted = _another_pass(scan, scan.targets.targets), contents.paths_with_kernels

    def explained(entry: Payload) -> tuple[str, list[str | None], list[Error]]:
        explainer, subject = Explainer(entry), Subject(entry)
        listing = Listing(subject.has_lines)
        found: list[str | None] = []
        for row, measured in _kernels_in(entry, scan):
            try:
                explanation = explainer.explain(row, measured)
                symbol = str(measured.kernel.get(subject.program.symbol_key)).removesuffix(subject.program.suffix)
                stretches = subject.layout.reached_from(symbol.__eq__)
                found.append(packed(explanation, "".join(listing.stretch(subject, one) for one in stretches)))
            except Error:  # The check has a finding or a remark for a kernel without code that can be read.
                found.append(None)
        return entry.source, found, [error.within(entry.source) for error in explainer.damage.values()]

    by_path: dict[str, list[str | None]] = defaultdict(list)
    entries = (item for item in again.items() if isinstance(item, Payload) and item.source in wanted)
    for path, found, damage in parallel_map(again, explained, entries, reads_code=True):
        by_path[path] += found
        for error in damage:
            again.report(error)
    contents.add_explanations(by_path)


def _split_name(name: str) -> tuple[str, str, str]:
    """The demangled name, with its return type and its parameters apart."""
    demangled = demangle(name)
    short = without_signature(demangled)
    return demangled.partition(short) if short else ("", demangled, "")


def _title(paths: list[str], *filters: object) -> str:
    names = ", ".join(os.path.basename(os.path.abspath(path)) for path in paths[:_NAMES_IN_TITLE])
    others = f" and {len(paths) - _NAMES_IN_TITLE} more" if len(paths) > _NAMES_IN_TITLE else ""
    return " · ".join([names + others, *(str(chosen) for chosen in filters if chosen)])
