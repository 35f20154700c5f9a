"""`report`: one HTML page about everything that some files hold."""

import os

from hsamd.analysis.names import demangle, without_signature
from hsamd.analysis.resources import rows_of
from hsamd.api.scan import Sources, start_pass
from hsamd.checks.payloads import Checker, why_no_rules
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.html_report.contents import Contents, Origin, PageKernel, page_kernel
from hsamd.html_report.page import assemble
from hsamd.io.filters import Globs, Targets
from hsamd.io.parallel import parallel_map
from hsamd.io.scan import name_of_source
from hsamd.schemas.display import printable
from hsamd.schemas.errors import Error, InputError
from hsamd.schemas.findings import Finding

_NAMES_IN_TITLE = 3


def report(sources: Sources, *, target: Targets = None, kernel: Globs = None, code: bool = True) -> str:
    """A self-contained HTML page: targets and their sizes, occupancy, findings, and every kernel with its arguments.

    Damage is raised, unless `sources` is a `Scan` with `on_error`. The page then lists it, and shows the rest.
    `code=False` leaves out the rules on machine code.
    """
    scan = start_pass(sources, target, kernel)
    scan.sources = list(scan.sources)
    contents, matches = Contents(), scan.kernels.keeps
    checker = Checker(scan.kernels, code=code)

    def examine(entry: Payload) -> tuple[Origin, int, list[Finding], list[PageKernel], list[Error]]:
        findings, kernels, damage = [], [], []
        try:
            findings = [] if why_no_rules(entry) else checker.check(entry)
        except Error as error:  # Damage that stops the check need not hide the kernels.
            damage.append(error.within(entry.source))
        try:
            if not entry.why_no_metadata():
                kernels = [page_kernel(row, document) for row, document in rows_of(entry) if matches(row.name)]
        except Error as error:
            damage.append(error.within(entry.source))
        return Origin(entry.source, str(entry.target or KINDS[entry.type])), len(entry.data), findings, kernels, damage

    with scan:
        for source, size, findings, kernels, damage in parallel_map(scan, examine, scan.items(), reads_code=code):
            contents.add_entry(source, size, findings, kernels)
            for error in {str(error): error for error in damage}.values():
                scan.report(error)
    if not contents.targets:
        raise InputError("there is nothing to report on")
    if scan.kernels and not contents.kernels:
        raise InputError(f"no kernel matches {scan.kernels}")
    title = _title([name_of_source(source) for source in scan.sources], scan.targets, *scan.kernels.globs)
    messages = sorted({printable(str(error)) for error in scan.errors})
    return assemble(printable(title), contents.data(printable, _split_name) | {"damage": messages})


def _split_name(name: str) -> tuple[str, str, str]:
    """The demangled name, with its return type and its parameters apart."""
    demangled = demangle(name)
    short = without_signature(demangled)
    return demangled.partition(short) if short else ("", demangled, "")


def _title(paths: list[str], *filters: object) -> str:
    names = ", ".join(os.path.basename(os.path.abspath(path)) for path in paths[:_NAMES_IN_TITLE])
    others = f" and {len(paths) - _NAMES_IN_TITLE} more" if paths[_NAMES_IN_TITLE:] else ""
    return " · ".join([names + others, *(str(chosen) for chosen in filters if chosen)])
