"""Show each kernel's registers, spills, scratch, LDS and occupancy in waves per SIMD, and what limits that.

A table has the main columns; JSON and CSV have them all, with names in full. With --require, the exit status is 1
if a kernel does not meet a requirement.

examples:
  hsamd kernels examples/saxpy.co --workgroup-size 64 --dynamic-lds 16384
  hsamd kernels examples --sort vgprs --top 10 --format csv
  hsamd kernels examples/saxpy.co --require 'occupancy>=2' --require 'scratch==0'
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

from hsamd.analysis.budget import Breach, total_spills
from hsamd.analysis.names import without_signature
from hsamd.analysis.resources import KernelRow, Launch, RowWithUsage
from hsamd.api.kernels import judge_rows, view_rows
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.kernel_table import print_kernel_table
from hsamd.cli.rows import FORMATS, block_writer, print_blocks, print_rows
from hsamd.schemas.display import counted

_T = TypeVar("_T")
_SORT_KEYS: dict[str, Callable[[KernelRow], Any]] = {name: attrgetter(name) for name in KernelRow._fields} | {
    "kernel": attrgetter("demangled"),
    "waves": attrgetter("occupancy"),
    "spills": total_spills,
}
"""The columns of JSON and CSV, and the headings of the table."""
_ASCENDING = ("source", "target", "name", "demangled", "kernel", "configuration", "limiter", "occupancy", "waves")
"""Every other column is worst when it is largest."""
_BREACHES_TOLD = 20


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    parser.add_argument("--spilling", action="store_true", help="only kernels that spill registers")
    parser.add_argument("--sort", metavar="COLUMN", choices=_SORT_KEYS, type=str.lower, help="worst first: %(choices)s")
    parser.add_argument("--top", type=shared.count, metavar="N", help="only the first N rows")
    parser.add_argument("--workgroup-size", type=shared.count, metavar="N", help="the occupancy with N work-items")
    parser.add_argument("--dynamic-lds", type=shared.count, metavar="BYTES", help="and with this much more LDS")
    parser.add_argument(
        "--require", action="append", metavar="LIMIT", help="a budget such as 'occupancy>=2'; repeatable"
    )
    shared.add_format(parser, *FORMATS)


def run(options: Namespace, console: Console) -> None:
    launch = Launch(options.workgroup_size, options.dynamic_lds)
    scan, chosen = shared.scan_paths(options, console), partial(_chosen, options)
    viewed = partial(view_rows, scan, None, options.kernel, launch)
    if options.require:
        found, breaches = judge_rows(scan, options.require, None, options.kernel, launch)
        console.answer_is_no = bool(breaches)
        _print(console, options, chosen(found))
        _tell_breaches(console, breaches)
    elif options.format == "table" or options.sort or options.top is not None:
        # The first rows of the whole are among the first of each code object.
        _print(console, options, chosen(chain.from_iterable(viewed(chosen))))
    else:
        write = block_writer(options.format, KernelRow._fields)
        blocks = viewed(lambda found: write([row for row, _ in chosen(found)]))
        print_blocks(console, options.format, KernelRow._fields, blocks)


def _print(console: Console, options: Namespace, found: list[RowWithUsage]) -> None:
    if options.format == "table":
        print_kernel_table(console, found, options.sort)
    else:
        print_rows(console, options.format, KernelRow._fields, (row for row, _ in found))


def _tell_breaches(console: Console, breaches: list[Breach]) -> None:
    for requirement, count in Counter(breach.requirement for breach in breaches).items():
        for row, _, message in [one for one in breaches if one.requirement == requirement][:_BREACHES_TOLD]:
            which = ", ".join(filter(None, [without_signature(row.demangled), row.configuration, row.target]))
            console.say(f"{row.source}: {which}: {message}")
        console.say(f"{requirement} is not met by {counted(count, 'kernel')}")


def _chosen(options: Namespace, found: Iterable[RowWithUsage]) -> list[RowWithUsage]:
    if options.spilling:
        found = (one for one in found if one[0].vgpr_spills or one[0].sgpr_spills)
    return list(_first(_sorted(list(found), options.sort) if options.sort else found, options.top))


def _first(items: Iterable[_T], count: int | None) -> Iterator[_T]:
    """The rest is read too, since damage there counts."""
    return (item for index, item in enumerate(items) if count is None or index < count)


def _sorted(found: list[RowWithUsage], column: str) -> list[RowWithUsage]:
    key = _SORT_KEYS[column]
    known = [one for one in found if key(one[0]) is not None]
    known.sort(key=lambda one: key(one[0]), reverse=column not in _ASCENDING)
    return known + [one for one in found if key(one[0]) is None]
