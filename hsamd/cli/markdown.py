"""Markdown as GitHub renders it, in which text from a file stays text."""

import re
from collections.abc import Iterable, Sequence

from hsamd.schemas.display import printable


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return heading(headings) + "".join(line(map(cell, row)) + "\n" for row in rows)


def heading(names: Sequence[str]) -> str:
    return f"{line(map(cell, names))}\n{line(['---'] * len(names))}\n"


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def cell(value: object) -> str:
    """Anything but plain words and figures is a code span, in which nothing is markup, a link or a mention."""
    text = "" if value is None else ("no", "yes")[value] if isinstance(value, bool) else printable(str(value))
    if re.fullmatch(r"[a-z0-9 ]*|\d+ -> \d+", text):
        return text
    fence, padding = fence_for(text), " " * ("`" in text)
    return fence + padding + text.replace("|", "\\|") + padding + fence


def fence_for(text: str) -> str:
    return "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
