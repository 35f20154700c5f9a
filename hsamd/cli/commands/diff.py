"""Show what changed between two builds, with the worst regressions first.

With --fail-on, the exit status is 1 if one of those things changed for the worse.

example:
  hsamd diff examples/saxpy.o examples/saxpy.co --fail-on abi,spills,scratch --format markdown
"""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

import hsamd
from hsamd.analysis.diff import GATES, Change, Diff
from hsamd.analysis.names import shorten
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.rows import FORMATS, keep_end, print_rows, print_table
from hsamd.schemas.display import counted, printable

_HEADINGS = ("gate", "change", "old", "new", "target", "kernel")
_TOTALS = ("target", "kernels", "spilling", "using scratch")
_MARKDOWN_ROWS, _MARKDOWN_NAME_WIDTH = 200, 120
"""A comment on a pull request holds some 65,000 characters."""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="any file or directory with GPU code")
    parser.add_argument("new", metavar="NEW", help="the same, from the other build")
    shared.add_target_filter(parser)
    shared.add_kernel_filter(parser)
    parser.add_argument(
        "--fail-on", action="append", default=[], metavar="GATE,...", help=", ".join(GATES) + ", or all"
    )
    shared.add_format(parser, *FORMATS, "markdown")


def run(options: Namespace, console: Console) -> None:
    Diff([], []).tripped(options.fail_on)  # A misspelt gate is refused before the long read.
    old, new = (shared.scan_paths(options, console, [path]) for path in (options.old, options.new))
    result = hsamd.diff(old, new, kernel=options.kernel)
    if console.has_failed:  # Kernels that could not be read would show as removed.
        return
    if options.format in ("json", "csv"):
        print_rows(console, options.format, Change._fields, result.changes)
    else:
        (_print_markdown if options.format == "markdown" else _print_text)(console, result)
    if tripped := result.tripped(options.fail_on):
        console.answer_is_no = True
        console.say(f"changed for the worse: {', '.join(tripped)}")


def _cells(change: Change) -> list[object]:
    return [change.gate, change.change, change.old, change.new, change.target, change.demangled]


def _totals(result: Diff) -> list[Sequence[object]]:
    return [
        [target, *(f"{old} -> {new}" if old != new else str(new) for old, new in counts)]
        for target, *counts in result.totals
    ]


def _summary(result: Diff) -> str:
    worse = sum(change.gate is not None for change in result.changes)
    return f"{counted(len(result.changes), 'change')}, {worse:,} for the worse\n" if result.changes else "no changes\n"


def _print_text(console: Console, result: Diff) -> None:
    narrowing = {"kernel": shorten, "old": keep_end, "new": keep_end}
    print_table(console, _HEADINGS, [_cells(change) for change in result.changes], narrowing)
    if result.changes:
        console.print("\n")
        print_table(console, _TOTALS, _totals(result), {})
    console.print(_summary(result))


def _print_markdown(console: Console, result: Diff) -> None:
    console.print(f"**{_summary(result).strip()}**\n")
    if result.changes:
        shown = [
            change._replace(demangled=shorten(change.demangled, _MARKDOWN_NAME_WIDTH))
            for change in result.changes[:_MARKDOWN_ROWS]
        ]
        console.print(_markdown_table(_TOTALS, _totals(result)) + _markdown_table(_HEADINGS, list(map(_cells, shown))))
    if len(result.changes) > _MARKDOWN_ROWS:
        console.print(f"\nand {len(result.changes) - _MARKDOWN_ROWS:,} more\n")


def _markdown_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([_markdown_cell(value) for value in row] for row in rows)]
    return "\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _markdown_cell(value: object) -> str:
    """Anything but plain words and figures is a code span, in which nothing is markup, a link or a mention."""
    text = "" if value is None else printable(str(value))
    if re.fullmatch(r"[a-z0-9 ]*|\d+ -> \d+", text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * ("`" in text)
    return fence + padding + text.replace("|", "\\|") + padding + fence
