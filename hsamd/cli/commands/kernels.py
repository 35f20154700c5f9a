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
from operator import attrgetter
from typing import Any, TypeVar

from hsamd.analysis.budget import Breach, total_spills
from hsamd.analysis.names import shorten, without_signature
from hsamd.analysis.resources import KernelRow, Launch, RowWithUsage
from hsamd.api.kernels import judge_rows, view_rows
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.labels import abbreviated, labels_of, needs_source, reading_order, shorten_label
from hsamd.cli.rows import FORMATS, Figure, keep_end, line_writer, print_lines, print_rows, print_table
from hsamd.schemas.display import counted, printable
from hsamd.schemas.gpu.occupancy import Usage

_T = TypeVar("_T")
_SORT_KEYS: dict[str, Callable[[KernelRow], Any]] = {name: attrgetter(name) for name in KernelRow._fields} | {
    "kernel": attrgetter("demangled"),
    "waves": attrgetter("occupancy"),
    "spills": total_spills,
}
"""The columns of JSON and CSV, and the headings of the table."""
_ASCENDING = ("source", "target", "name", "demangled", "kernel", "configuration", "limiter", "occupancy", "waves")
"""Every other column is worst when it is largest."""
_HEADINGS = (
    "kernel",
    "configuration",
    "target",
    "vgprs",
    "agprs",
    "sgprs",
    "spills",
    "scratch",
    "lds",
    "waves",
    "limiter",
    "hostcall",
    "source",
)
_BREACHES_TOLD = 20
_DISPENSABLE = ("agprs", "hostcall", "sgprs", "limiter")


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
    elif options.format == "table" or options.sort:
        # The first rows of the whole are among the first of each code object.
        _print(console, options, chosen(viewed(chosen)))
    else:
        line = line_writer(options.format, KernelRow._fields)
        lines = viewed(lambda found: [line(row) for row, _ in chosen(found)])
        print_lines(console, options.format, KernelRow._fields, _first(lines, options.top))


def _print(console: Console, options: Namespace, found: list[RowWithUsage]) -> None:
    if options.format == "table":
        _print_table(console, found, options.sort)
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


def _print_table(console: Console, found: list[RowWithUsage], sorted_by: str | None) -> None:
    if not sorted_by and all(row.configuration for row, _ in found):  # Triton names its folders by hash.
        found = sorted(found, key=lambda one: reading_order(one[0]))
    rows = [row for row, _ in found]
    shown = {"agprs": any(row.agprs for row in rows), "hostcall": any(row.hostcall for row in rows)}
    shown["configuration"] = any(row.configuration for row in rows)
    shown["source"] = len({row.source for row in rows}) > 1
    extra = [sorted_by] if sorted_by in ("kernarg_size", "wavefront_size", "max_workgroup_size", "code_size") else []
    headings = [*(heading for heading in _HEADINGS if shown.get(heading, True)), *map(str, extra)]
    derived: dict[str, Callable[[KernelRow], object]] = {
        "kernel": attrgetter("demangled"),
        "spills": _spills,
        "waves": lambda row: Figure(f"≤{row.occupancy}") if row.occupancy_is_upper_bound else row.occupancy,
    }
    labels = labels_of(rows)
    columns = (
        labels if name == "configuration" else map(derived.get(name) or attrgetter(name), rows) for name in headings
    )
    narrowing = {"kernel": shorten, "configuration": shorten_label, "source": keep_end}
    dispensable = _DISPENSABLE if needs_source(rows) else ("source", *_DISPENSABLE)
    print_table(
        console, headings, list(zip(*columns, strict=True)), narrowing, dispensable, {"configuration": abbreviated}
    )
    if not rows and not console.has_failed:
        console.say("no kernel to show")
    if len({row.name for row in rows}) == 1:
        labelled = (
            (row._replace(configuration=label), usage) for (row, usage), label in zip(found, labels, strict=True)
        )
        _print_advice(console, [(row, _advice(row, usage)) for row, usage in labelled if usage])


def _print_advice(console: Console, advised: list[tuple[KernelRow, str]]) -> None:
    """Each line starts with as much as it takes to tell whose it is."""
    distinct = {(row.target, row.configuration, advice): row for row, advice in advised}
    uses = Counter(key[:2] for key in distinct)
    for (target, configuration, advice), row in distinct.items():
        whose = filter(None, [target, configuration, row.source * (uses[target, configuration] > 1)])
        console.print(printable(f"{', '.join(whose)}: {advice}") + "\n")


def _spills(row: KernelRow) -> str | int | None:
    if not (row.vgpr_spills or row.sgpr_spills):
        return row.vgpr_spills
    spilt = [f"{count}{kind}" for count, kind in ((row.vgpr_spills, "v"), (row.sgpr_spills, "s")) if count]
    return "+".join(spilt)


def _advice(row: KernelRow, usage: Usage) -> str:
    if allowed := usage.launchable_size:
        limit = "allows at most" if allowed == row.max_workgroup_size and allowed < usage.workgroup_size else "requires"
        return f"cannot launch with {usage.workgroup_size} work-items; the kernel {limit} {allowed}"
    if (excess := usage.lds - usage.gpu.max_lds) > 0:
        return f"cannot launch; its {usage.lds:,} bytes of LDS are {excess:,} more than a workgroup can have"
    waves = f"{counted(row.occupancy or 0, 'wave')} per SIMD at {usage.workgroup_size} work-items"
    if row.occupancy_is_upper_bound:
        return f"at most {waves}; it takes dynamic LDS, whose size --dynamic-lds can give"
    saving = usage.next_wave()
    if saving is None:
        return f"{waves}, the most that this GPU runs"
    allocated = (f"{getattr(usage, name)} {name[:-1].upper()}s" for name in usage.from_descriptor)
    if registers := " and ".join(allocated):
        waves += f", with the {registers} that the descriptor allocates"
    return f"{waves}; the next takes {saving}"
