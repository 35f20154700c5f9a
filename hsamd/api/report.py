"""`report`: one HTML page about everything that some files hold."""

import os

from hsamd.analysis.names import demangle, name_filter, without_signature
from hsamd.api.check import has_rules, judge_code
from hsamd.api.entries import CodeObject, Entry
from hsamd.api.kernels import rows_of
from hsamd.checks.rules import Finding
from hsamd.html_report.contents import Contents, Shown, Source, shown
from hsamd.html_report.page import assemble
from hsamd.io.parallel import spread
from hsamd.io.scan import Sources, as_scan, name_of_source
from hsamd.schemas.display import printable
from hsamd.schemas.errors import Error, InputError, no_kernel_matches

_NAMES_IN_TITLE = 3


def report(sources: Sources, *, target: str | None = None, kernel: str | None = None) -> str:
    """A self-contained HTML page: targets and their sizes, occupancy, findings, and every kernel with its arguments.

    Damage is raised, unless `sources` is a `Scan` with `on_error`. The page then lists it, and shows the rest.
    """
    scan = as_scan(sources, target)
    scan.sources = list(scan.sources)
    contents, matches = Contents(), name_filter(kernel)

    def examine(entry: Entry) -> tuple[Source, int, list[Finding], list[Shown], list[Error]]:
        findings, kernels, damage = [], [], []
        try:
            findings = judge_code(entry, kernel).findings if has_rules(entry) else []
        except Error as error:  # Damage that stops the check need not hide the kernels.
            damage.append(error)
        try:
            if isinstance(entry, CodeObject) and entry.has_metadata:
                kernels = [shown(row, document) for row, document in rows_of(entry) if matches(row.name)]
        except Error as error:
            damage.append(error)
        return Source(entry.source, entry.target or entry.kind), entry.size, findings, kernels, damage

    for source, size, findings, kernels, damage in spread(scan, examine, scan.entries()):
        contents.add_entry(source, size, findings, kernels)
        for error in {str(error): error for error in damage}.values():
            scan.report(error)
    scan.raise_unreported()
    if not contents.targets:
        raise InputError("there is nothing to report on")
    if kernel is not None and not contents.kernels:
        raise no_kernel_matches(kernel)
    title = _title([name_of_source(source) for source in scan.sources], scan.target, kernel)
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
