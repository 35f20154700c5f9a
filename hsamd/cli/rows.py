"""Rows as a table, JSON or CSV."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import getitem
from typing import Any

from hsamd.cli.console import Console
from hsamd.schemas.display import printable

FORMATS = ("table", "json", "csv")
Row = Sequence[Any]
Shortener = Callable[[str, int], str]
_BATCH = 200
_GAP = "  "
_MIN_WIDTH, _READABLE_WIDTH, _FARTHEST_PADDING = 12, 40, 100
_REMEMBERED_CELLS = 1 << 13
_FORMULA_STARTS = ("=", "+", "-", "@")


def print_rows(
    console: Console,
    format: str,
    columns: Sequence[str],
    rows: Iterable[Row],
    shorten: Mapping[str, Shortener] | None = None,
) -> None:
    """`shorten` names the columns that may give way when a table is wider than the terminal."""
    if format == "table":
        print_table(console, columns, list(rows), shorten or {})
    else:
        print_lines(console, format, columns, map(line_writer(format, columns), rows))


def line_writer(format: str, columns: Sequence[str]) -> Callable[[Row], str]:
    """What turns a row into a line of JSON or CSV."""
    if format == "json":
        from json import dumps

        members = [_Column(dumps, f'"{name}": ') for name in columns]
        return lambda row: "{" + ", ".join(map(getitem, members, row)) + "}"
    cells = [_Column(_csv_cell) for _ in columns]
    return lambda row: ",".join(map(getitem, cells, row))


class _Column(dict[Any, str]):
    """The text of each distinct value in a column, which is then formatted only once."""

    def __init__(self, format_cell: Callable[[Any], str], before: str = "") -> None:
        self.format_cell, self.before = format_cell, before

    def __missing__(self, value: Any) -> str:
        if len(self) > _REMEMBERED_CELLS:
            self.clear()
        text = self[value] = self.before + self.format_cell(value)
        return text


def print_lines(console: Console, format: str, columns: Sequence[str], lines: Iterator[str]) -> None:
    """A JSON array of the lines, or CSV under its heading."""
    heading = ",".join(columns) + "\n"
    start, between, end, empty = ("[\n", ",\n", "\n]\n", "[]\n") if format == "json" else (heading, "\n", "\n", heading)
    before = start
    try:
        while batch := list(islice(lines, _BATCH)):
            console.print(before + between.join(batch))
            before = between
    finally:  # What was printed stays well-formed.
        console.print(end if before is between else "")
    if before is start and not console.has_failed:
        console.print(empty)


def _csv_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    # A spreadsheet would run such a cell as a formula.
    text = "'" * value.lstrip().startswith(_FORMULA_STARTS) + printable(value)
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text or ";" in text else text


def print_table(
    console: Console,
    columns: Sequence[str],
    rows: Sequence[Row],
    shorten: Mapping[str, Shortener],
    dispensable: Sequence[str] = (),
) -> None:
    """On a terminal, `dispensable` columns are dropped, in that order, until the others have room."""
    if not rows:
        return
    values = dict(zip(columns, zip(*rows, strict=True), strict=True))
    cells = {name: [name, *map(_Column(_table_cell).__getitem__, values[name])] for name in columns}
    widths = {name: max(map(len, cells[name])) for name in columns}
    if console.is_terminal or "COLUMNS" in os.environ:
        _fit(widths, [name for name in shorten if name in widths], [name for name in dispensable if name in widths])
        for name in widths.keys() & shorten.keys():
            short = {cell: shorten[name](cell, widths[name]) for cell in set(cells[name]) if len(cell) > widths[name]}
            cells[name] = [short.get(cell, cell) for cell in cells[name]]
    else:  # Nothing is shortened here, so long text goes last, where it needs no padding.
        widths = dict(sorted(widths.items(), key=lambda item: item[1] if item[1] > _FARTHEST_PADDING else 0))
    aligns = {name: ">" if int in set(map(type, values[name])) else "<" for name in widths}
    if aligns[last := next(reversed(widths))] == "<":
        widths[last] = 1
    layout = _GAP.join(f"{{:{aligns[name]}{width}}}" for name, width in widths.items())
    for line in zip(*(cells[name] for name in widths), strict=True):
        console.print(layout.format(*line).rstrip() + "\n")


def _table_cell(value: Any) -> str:
    return "-" if value is None else ("no", "yes")[value] if isinstance(value, bool) else printable(str(value))


def terminal_width() -> int:
    from shutil import get_terminal_size

    return get_terminal_size().columns


def _fit(widths: dict[str, int], flexible: list[str], dispensable: list[str]) -> None:
    def excess(floor: int | None = None) -> int:
        kept = (min(width, floor) if floor and name in flexible else width for name, width in widths.items())
        return sum(kept) + len(_GAP) * (len(widths) - 1) - room

    room = terminal_width()
    for name in dispensable:
        if excess(_READABLE_WIDTH if name in flexible else _MIN_WIDTH) > 0:
            del widths[name]
    flexible = [name for name in flexible if name in widths]
    for _ in range(excess() if flexible else 0):
        widest = max(flexible, key=widths.__getitem__)
        if widths[widest] > _MIN_WIDTH:
            widths[widest] -= 1


def keep_end(text: str, width: int) -> str:
    return "…" + text[-(width - 1) :]
