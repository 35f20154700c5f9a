"""Show where the bytes of GPU code go, largest first, and what 'hsamd repack' would roughly save.

The size is unpacked. The duplicate part of it repeats another code object, or by template and kernel another kernel.

example:
  hsamd size examples --by kernel
"""

import os
from argparse import ArgumentParser, Namespace
from typing import get_args

import hsamd
from hsamd.analysis.names import shorten
from hsamd.analysis.sizes import Grouping
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.rows import FORMATS, Row, keep_end, print_rows, print_table
from hsamd.schemas.display import in_bytes

_BAR, _ROWS_ON_A_TERMINAL = 20, 40


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser)
    parser.add_argument("--by", choices=get_args(Grouping), type=str.lower, default="target", help="default: target")
    parser.add_argument(
        "--top", type=shared.count, metavar="N", help=f"default: all, or {_ROWS_ON_A_TERMINAL} on a terminal"
    )
    shared.add_format(parser, *FORMATS)


def run(options: Namespace, console: Console) -> None:
    sizes = hsamd.size(shared.scan_paths(options, console), by=options.by)
    is_shown = options.format == "table" and console.is_terminal
    rows = sizes.rows[: _ROWS_ON_A_TERMINAL if options.top is None and is_shown else options.top]
    if options.format != "table":
        print_rows(console, options.format, hsamd.SizeRow._fields, rows)
        return
    if not sizes.rows:
        return
    table: list[Row] = [(*row, "") for row in (*rows, sizes.total)]
    if is_shown:
        bars = ["█" * round(_BAR * row.size / (sizes.rows[0].size or 1)) for row in rows]
        figures = zip((*rows, sizes.total), (*bars, ""), strict=True)
        table = [(*row[:2], *(f"{in_bytes(size):>9}" for size in row[2:]), bar) for row, bar in figures]
    shortener = keep_end if options.by == "library" else shorten
    print_table(console, (*hsamd.SizeRow._fields, ""), table, {"name": shortener}, ("",))
    if hidden := len(sizes.rows) - len(rows):
        console.print(f"The total includes {hidden:,} more; --top shows them.\n")
    _print_share(console, options, sizes.total.stored)
    if not options.target:
        _print_savings(console, sizes)


def _print_share(console: Console, options: Namespace, stored: int) -> None:
    if all(map(os.path.isfile, options.paths)) and options.by in ("target", "library"):
        whole = sum(map(os.path.getsize, options.paths))
        if stored <= whole:
            console.print(f"That is {in_bytes(stored)} of {in_bytes(whole)} on disk.\n")


def _print_savings(console: Console, sizes: "hsamd.Sizes") -> None:
    saved = sizes.saved_by_compressing
    console.print(f"\nrepack --compress would save {f'about {in_bytes(saved)}' if saved else 'nothing'}.\n")
    if any(sizes.saved_by_keeping.values()):
        by_saving = sorted(sizes.saved_by_keeping.items(), key=lambda item: item[1])
        ends = (f"{in_bytes(saved)} for {gpu}" for gpu, saved in dict([by_saving[0], by_saving[-1]]).items())
        console.print(f"repack --keep with one GPU would save about {', up to '.join(ends)}.\n")
