"""Rows as a table, JSON or CSV."""

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from hsamd.api.text import printable
from hsamd.cli.console import Console

FORMATS = ("table", "json", "csv")
Row = Sequence[Any]
Shortener = Callable[[str, int], str]
_BATCH = 2000
_GAP = "  "
_MIN_WIDTH = 16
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
        (_print_json if format == "json" else _print_csv)(console, columns, iter(rows))


def _print_json(console: Console, columns: Sequence[str], rows: Iterable[Row]) -> None:
    import json

    encode = json.JSONEncoder(check_circular=False).encode
    before = "[\n"
    for row in rows:
        console.print(before + encode(dict(zip(columns, row, strict=True))))
        before = ",\n"
    if before != "[\n" or not console.has_failed:
        console.print("[]\n" if before == "[\n" else "\n]\n")


def _print_csv(console: Console, columns: Sequence[str], rows: Iterable[Row]) -> None:
    import csv

    batch: list[Row] = list(islice(rows, _BATCH))
    if batch or not console.has_failed:
        batch.insert(0, columns)
    while batch:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in batch)
        console.print(text.getvalue())
        batch = list(islice(rows, _BATCH))


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else value
    # A spreadsheet would run such a cell as a formula.
    return "'" * value.startswith(_FORMULA_STARTS) + printable(value)


def print_table(console: Console, columns: Sequence[str], rows: list[Row], shorten: Mapping[str, Shortener]) -> None:
    if not rows:
        return
    by_column = list(zip(*rows, strict=True))
    cells = [[name, *map(_table_cell, values)] for name, values in zip(columns, by_column, strict=True)]
    widths = [max(map(len, column)) for column in cells]
    if console.is_terminal:
        _fit(widths, [columns.index(name) for name in shorten if name in columns])
        for column, width in zip(cells, widths, strict=True):
            column[1:] = [cell if len(cell) <= width else shorten[column[0]](cell, width) for cell in column[1:]]
    aligns = [">" if any(type(value) is int for value in values) else "<" for values in by_column]
    layout = _GAP.join(f"{{:{align}{width}}}" for align, width in zip(aligns, widths, strict=True))
    for line in zip(*cells, strict=True):
        console.print(layout.format(*line).rstrip() + "\n")


def _table_cell(value: Any) -> str:
    return "-" if value is None else ("no", "yes")[value] if isinstance(value, bool) else printable(str(value))


def terminal_width() -> int:
    return os.get_terminal_size(1).columns or 80


def _fit(widths: list[int], flexible: list[int]) -> None:
    """Narrow the widest flexible column until the table fits."""
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - terminal_width() if flexible else 0):
        widest = max(flexible, key=widths.__getitem__)
        if widths[widest] <= _MIN_WIDTH:
            return
        widths[widest] -= 1


def keep_end(text: str, width: int) -> str:
    return "…" + text[-(width - 1) :]
