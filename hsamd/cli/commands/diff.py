"""Show what changed between two builds, with the worst regressions first.

Either side may be a snapshot or dumped metadata. With --fail-on, the exit status is 1 if one of those
things changed for the worse.

examples:
  hsamd diff examples/saxpy.o examples/saxpy.co --code
  hsamd diff examples/saxpy.o examples/saxpy.co --fail-on abi,spills,scratch --format markdown
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from operator import attrgetter

import hsamd
from hsamd.analysis.diff import GATES, Change, Diff
from hsamd.analysis.names import shorten
from hsamd.cli import markdown, options as shared
from hsamd.cli.console import Console
from hsamd.cli.labels import abbreviated, labels_of, needs_source, shorten_label
from hsamd.cli.rows import FORMATS, Shortener, keep_end, print_rows, print_table
from hsamd.schemas.display import counted, printable

_TOTALS = ("target", "kernels", "spilling", "using scratch")
_SHARES = {"kernel": 4, "compared with": 4, "change": 2, "configuration": 2}
"""Of a narrow terminal. One long setting or argument must not crowd out the names of all kernels."""
_MARKDOWN_ROWS, _MARKDOWN_NAME_WIDTH = 200, 120
_MARKDOWN_SIZE = 60_000
"""A comment on a pull request holds some 65,000 characters."""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="any file or directory with GPU code, a snapshot, or metadata")
    parser.add_argument("new", metavar="NEW", help="the same, from the other build")
    shared.add_target_filter(parser)
    shared.add_kernel_filter(parser)
    parser.add_argument(
        "--fail-on", action="append", default=[], metavar="GATE,...", help=", ".join(GATES) + ", or all"
    )
    parser.add_argument("--code", action="store_true", help="also show the instructions that differ")
    shared.add_format(parser, *FORMATS)


def run(options: Namespace, console: Console) -> None:
    Diff([], []).tripped(options.fail_on)  # A misspelt gate is refused before the long read.
    old, new = (shared.scan_paths(options, console, [path]) for path in (options.old, options.new))
    result = hsamd.diff(old, new, kernel=options.kernel, code=options.code)
    if console.has_failed:  # Kernels that could not be read would show as removed.
        return
    if options.format in ("json", "csv"):
        columns = Change._fields if options.code else Change._fields[:-1]
        print_rows(console, options.format, columns, (change[: len(columns)] for change in result.changes))
    else:
        labels = zip(result.changes, labels_of(result.changes), strict=True)
        labelled = [change._replace(configuration=label) if label else change for change, label in labels]
        (_print_markdown if options.format == "markdown" else _print_text)(console, result._replace(changes=labelled))
    if tripped := result.tripped(options.fail_on):
        console.answer_is_no = True
        console.say(f"changed for the worse: {', '.join(tripped)}")


def _table(changes: list[Change]) -> tuple[list[str], list[Sequence[object]]]:
    """The headings and the rows. Columns that would be empty, or would tell nothing apart, are left out."""
    fields = {"gate": "gate", "change": "change", "old": "old", "new": "new", "target": "target", "kernel": "demangled"}
    if any(change.configuration for change in changes):
        fields["configuration"] = "configuration"
    if any(change.compared_with for change in changes):
        fields["compared with"] = "compared_with"
    if needs_source(changes):
        fields["source"] = "source"
    return list(fields), list(map(attrgetter(*fields.values()), changes))


def _heading(change: Change) -> str:
    return printable(
        f"{change.source}: {', '.join(filter(None, [change.demangled, change.configuration, change.target]))}"
    )


def _instructions(change: Change) -> str:
    return "".join(printable(line) + "\n" for line in (change.instructions or "").split("\n")[:-1])


def _totals(result: Diff) -> list[Sequence[object]]:
    return [
        [target, *(f"{old} -> {new}" if old != new else str(new) for old, new in counts)]
        for target, *counts in result.totals
    ]


def _summary(result: Diff) -> str:
    worse = sum(change.gate is not None for change in result.changes)
    return f"{counted(len(result.changes), 'change')}, {worse:,} for the worse\n" if result.changes else "no changes\n"


def _print_text(console: Console, result: Diff) -> None:
    narrowing: dict[str, Shortener] = {"kernel": shorten, "compared with": shorten, "configuration": shorten_label}
    narrowing |= dict.fromkeys(("change", "old", "new", "source"), keep_end)
    print_table(console, *_table(result.changes), narrowing, abbreviate={"configuration": abbreviated}, shares=_SHARES)
    for change in result.changes:
        if change.instructions:
            console.print(f"\n{_heading(change)}\n{_instructions(change)}")
    if result.changes:
        console.print("\n")
        print_table(console, _TOTALS, _totals(result), {})
    console.print(_summary(result))


def _print_markdown(console: Console, result: Diff) -> None:
    parts = [f"**{_summary(result).strip()}**\n"]
    if result.changes:
        shown = [
            change._replace(demangled=shorten(change.demangled, _MARKDOWN_NAME_WIDTH))
            for change in result.changes[:_MARKDOWN_ROWS]
        ]
        parts += "\n", markdown.table(_TOTALS, _totals(result)), "\n", markdown.table(*_table(shown))
    if len(result.changes) > _MARKDOWN_ROWS:
        parts.append(f"\nand {len(result.changes) - _MARKDOWN_ROWS:,} more\n")
    room, left_out = _MARKDOWN_SIZE - sum(map(len, parts)), 0
    for change in (change for change in result.changes if change.instructions):
        text = f"# {_heading(change)}\n{_instructions(change)}"
        fence = "``" + markdown.fence_for(text)
        if len(text) < room:
            parts.append(f"\n{fence}diff\n{text}{fence}\n")
            room -= len(parts[-1])
        else:
            left_out += 1
    console.print(
        "".join(parts) + f"\nThere is no room for the code of {counted(left_out, 'kernel')}.\n" * bool(left_out)
    )
