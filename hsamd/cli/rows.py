"""Rows as a table, JSON, CSV or Markdown."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from operator import getitem
from typing import Any

from hsamd.cli import markdown
from hsamd.cli.cells import cell_text
from hsamd.cli.console import Console
from hsamd.schemas.display import printable

FORMATS = ("table", "json", "csv", "markdown")
Row = Sequence[Any]
Shortener = Callable[[str, int], str]
_BATCH = 200
_GAP = "  "
_MIN_WIDTH, _READABLE_WIDTH, _FARTHEST_PADDING = 12, 40, 100
_ABBREVIATED_WIDTH = 28
_REMEMBERED_CELLS = 1 << 13
_FORMULA_STARTS = ("=", "+", "-", "@")


class Figure(str):
    """Text that a table aligns as it does numbers."""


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
        rest = iter(rows)
        batches = iter(lambda: list(islice(rest, _BATCH)), [])
        print_blocks(console, format, columns, map(block_writer(format, columns), batches))


def block_writer(format: str, columns: Sequence[str]) -> Callable[[Iterable[Row]], bytes]:
    """What turns rows into lines of JSON, CSV or Markdown. Bytes come back from a worker without being pickled."""
    line, between = _line_writer(format, columns), _between(format)
    return lambda rows: between.join(map(line, rows)).encode(errors="surrogateescape")


def _between(format: str) -> str:
    return ",\n" if format == "json" else "\n"


def _line_writer(format: str, columns: Sequence[str]) -> Callable[[Row], str]:
    if format == "json":
        from json import dumps

        members = [_Column(dumps, f"{dumps(name)}: ") for name in columns]
        return lambda row: "{" + ", ".join(map(getitem, members, row)) + "}"
    cells = [_Column(markdown.cell if format == "markdown" else _csv_cell) for _ in columns]
    if format == "markdown":
        return lambda row: markdown.line(map(getitem, cells, row))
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


def print_blocks(console: Console, format: str, columns: Sequence[str], blocks: Iterable[bytes]) -> None:
    """A JSON array of their lines, or the lines under their heading."""
    heading = markdown.heading(columns) if format == "markdown" else ",".join(map(_csv_cell, columns)) + "\n"
    start, end, empty = ("[\n", "\n]\n", "[]\n") if format == "json" else (heading, "\n", heading)
    has_begun = False
    try:
        for block in filter(None, blocks):
            console.print(_between(format) if has_begun else start)
            has_begun = True
            console.print(block)
    finally:  # What was printed stays well-formed.
        if has_begun:
            console.print(end)
    if not (has_begun or console.has_failed):
        console.print(empty)


def _csv_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    text = printable(value)
    if value.lstrip().startswith(_FORMULA_STARTS):  # A spreadsheet would run it.
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text or ";" in text else text


def print_table(
    console: Console,
    columns: Sequence[str],
    rows: Sequence[Row],
    shorten: Mapping[str, Shortener],
    dispensable: Sequence[str] = (),
    abbreviate: Mapping[str, Callable[[list[str]], list[str]]] | None = None,
    shares: Mapping[str, int] | None = None,
) -> None:
    """On a terminal, `dispensable` columns are dropped, in that order, until the others have room.

    The columns in `abbreviate` are first rewritten as a whole, unless dropping long text alone makes the room.
    Those that are shortened divide the room by their `shares`, which are 1 unless they are given.

    Cells that differ still do once they are shortened.
    """
    if not rows:
        return
    values = dict(zip(columns, zip(*rows, strict=True), strict=True))
    cells = {name: [name, *map(_Column(_table_cell).__getitem__, values[name])] for name in columns}
    widths = {name: max(map(len, cells[name])) for name in columns}
    if console.is_terminal or "COLUMNS" in os.environ:
        needed = [width + len(_GAP) for name, width in widths.items() if not (name in dispensable and name in shorten)]
        floors = {name: _MIN_WIDTH for name in shorten if name in widths}
        for name, rewrite in (abbreviate or {}).items():
            if name in widths and sum(needed) - len(_GAP) > terminal_width():
                cells[name][1:] = rewrite(cells[name][1:])
                widths[name], floors[name] = max(map(len, cells[name])), _ABBREVIATED_WIDTH
        _fit(widths, floors, [name for name in dispensable if name in widths], shares or {})
        for name in widths.keys() & shorten.keys():
            cells[name] = list(map(shortened_apart(cells[name], widths[name], shorten[name]).__getitem__, cells[name]))
    else:  # Nothing is shortened here, so long text goes last, where it needs no padding.
        widths = dict(sorted(widths.items(), key=lambda item: item[1] if item[1] > _FARTHEST_PADDING else 0))
    aligns = {name: ">" if {int, Figure} & set(map(type, values[name])) else "<" for name in widths}
    if aligns[last := next(reversed(widths))] == "<":
        widths[last] = 1
    layout = _GAP.join(f"{{:{aligns[name]}{width}}}" for name, width in widths.items())
    for line in zip(*(cells[name] for name in widths), strict=True):
        console.print(layout.format(*line).rstrip() + "\n")


def shortened_apart(texts: Iterable[str], width: int, shorten: Shortener) -> dict[str, str]:
    """Texts that `shorten` makes alike show the place where they part instead, or as a last resort a number."""
    short = {text: shorten(text, width) if len(text) > width else text for text in texts}
    for group in _alike(short):
        parting = len(os.path.commonprefix(group))  # noqa: RUF071 (they need not be paths)
        head = short[group[0]][: width // 3].partition("…")[0]
        # The word that they part in is shown from its start, if there is room.
        before = re.search(r"[^\W_]*$", group[0][max(parting - width // 4, 0) : parting])
        start = parting - len(before[0] if before else "")
        for text in (text for text in group if len(text) > width):
            window = f"{head}…{text[start:]}" if start > len(head) else text
            short[text] = window if len(window) <= width else window[: width - 1] + "…"
    for number, text in enumerate((text for group in _alike(short) for text in group if len(text) > width), 1):
        short[text] = f"{short[text][: width - 1 - len(str(number))]}#{number}"
    return short


def _alike(short: dict[str, str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for text, shown in short.items():
        groups.setdefault(shown, []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def _table_cell(value: Any) -> str:
    return "-" if value is None else cell_text(value)


def terminal_width() -> int:
    from shutil import get_terminal_size

    return get_terminal_size().columns


def _fit(widths: dict[str, int], floors: dict[str, int], dispensable: list[str], shares: Mapping[str, int]) -> None:
    """`floors` has the columns that can be shortened, each with the width that is worth dropping another for."""

    def excess(limits: Mapping[str, int]) -> int:
        kept = (min(width, limits.get(name, width)) for name, width in widths.items())
        return sum(kept) + len(_GAP) * (len(widths) - 1) - room

    room = terminal_width()
    for name in dispensable:
        if excess(dict.fromkeys(floors, _READABLE_WIDTH) if name in floors else floors) > 0:
            del widths[name]
    for _ in range(excess({})):
        if not (flexible := [name for name in floors if widths.get(name, 0) > _MIN_WIDTH]):
            break
        widths[max(flexible, key=lambda name: widths[name] / shares.get(name, 1))] -= 1


def keep_end(text: str, width: int) -> str:
    return "…" + text[-(width - 1) :]
