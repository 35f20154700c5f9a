"""Printing findings. A terminal gets a paragraph for each rule; everything else gets every row."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from hsamd.cli.console import Console
from hsamd.cli.rows import print_rows, terminal_width
from hsamd.schemas.display import counted, printable
from hsamd.schemas.findings import Finding

_COLUMNS = ("severity", "rule", "source", "kernel", "message")
_SHOWN_PER_RULE, _SHOWN_UNGROUPED = 3, 20


def is_failure(findings: Sequence[Finding], *, strict: bool) -> bool:
    return any(strict or finding.severity == "error" for finding in findings)


def print_findings(console: Console, format: str, findings: Sequence[Finding], *, strict: bool) -> None:
    errors = sum(finding.severity == "error" for finding in findings)
    console.answer_is_no = is_failure(findings, strict=strict)
    if format == "github":
        for finding in findings:
            console.print(_annotation(finding))
    elif format == "table" and console.is_terminal:
        _print_grouped(console, findings)
        if findings or not console.has_failed:
            console.print(f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}\n")
    else:
        # A table has no need of the column: the message holds the address too.
        has_addresses = format != "table" and any(finding.address is not None for finding in findings)
        columns = (*_COLUMNS, "address") if has_addresses else _COLUMNS
        print_rows(console, format, columns, (finding[: len(columns)] for finding in findings))


def _annotation(finding: Finding) -> str:
    """A workflow command of GitHub Actions. It points at the file on disk, and its text names the place within."""
    from hsamd.analysis.names import demangle, without_signature

    source, properties = finding.source, {}
    ends = (mark.start() for mark in re.finditer(r"!|\[\d+\]|\+0x|(?::\d+){1,2}$|$", source))
    if path := next((source[:end] for end in ends if os.path.isfile(source[:end])), None):
        root = os.path.join(os.path.abspath(os.environ.get("GITHUB_WORKSPACE", "")), "")
        properties["file"] = os.path.abspath(path).removeprefix(root).replace(os.sep, "/")
        if line := re.match(r":(\d+)", source[len(path) :]):
            properties["line"] = line[1]
    properties["title"] = finding.rule
    listed = ",".join(
        f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items()
    )
    kernel = f", kernel {without_signature(demangle(finding.kernel))}" if finding.kernel else ""
    return f"::{finding.severity} {listed}::{_escaped(f'{source}{kernel}: {finding.message}')}\n"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")


def _print_grouped(console: Console, findings: Sequence[Finding]) -> None:
    import textwrap

    from hsamd.analysis.names import demangle, shorten

    groups = defaultdict(list)
    for finding in findings:
        groups[finding.severity, finding.rule].append(finding)
    width = terminal_width()
    # Errors come last, where the eye is.
    for (severity, rule), group in sorted(groups.items(), key=lambda item: item[0][0] == "error"):
        is_whole = len(findings) <= _SHOWN_UNGROUPED or rule == "no-code-for-gpu"
        shown = group if is_whole else group[:_SHOWN_PER_RULE]
        lines = [f"{severity}: {rule}"]
        for finding in shown:
            kernel = f", kernel {shorten(demangle(finding.kernel), width // 2)}" if finding.kernel else ""
            lines.append(printable(f"  {finding.source}{kernel}"))
            lines += textwrap.wrap(
                printable(finding.message),
                width,
                initial_indent="    ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )
        if rest := group[len(shown) :]:
            places = counted(len({finding.source for finding in rest}), "place")
            lines.append(f"  and {len(rest):,} more in {places}; --format csv lists them all")
        console.print("\n".join(lines) + "\n\n")
