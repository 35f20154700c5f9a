"""Triton's configurations in a table, where they have to tell apart the rows that share a name."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_letters, digits
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hsamd.analysis.diff import Change
    from hsamd.analysis.resources import KernelRow

_SHORTEST_TAG, _LONGEST_NAME = 6, 24


def labels_of(rows: "Sequence[KernelRow] | Sequence[Change]") -> list[str | None]:
    """Each row's configuration. Kernels that agree in that too also get the part of their path that differs."""
    namesakes: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for row in rows:
        if row.configuration:
            namesakes[row.demangled, row.configuration, row.target].add(row.source)
    tags = _tags({source for sources in namesakes.values() if len(sources) > 1 for source in sources})
    return [
        f"{row.configuration} @{tags[row.source]}" if row.configuration and row.source in tags else row.configuration
        for row in rows
    ]


def reading_order(row: "KernelRow") -> list[str]:
    """Numbers sort by their value, so a tile of 64 comes before one of 128."""
    texts = row.demangled, row.target, row.configuration or ""
    return [re.sub(r"\d+", lambda number: number[0].zfill(10), text) for text in texts]


def needs_source(rows: "Sequence[KernelRow] | Sequence[Change]") -> bool:
    """Whether only their sources tell some kernels apart."""
    kernels = {(row.demangled, row.target, row.source) for row in rows if not row.configuration}
    return len(kernels) > len({kernel[:2] for kernel in kernels})


def _tags(paths: set[str]) -> dict[str, str]:
    """Each path from the word in which they part, and as far as it takes to tell them apart."""
    if not paths:
        return {}
    start = len(_common_start(*paths).rstrip(ascii_letters + digits + "="))
    end = max(start + _SHORTEST_TAG, *(len(_common_start(*pair)) + 1 for pair in pairwise(sorted(paths))))
    names = {path: re.split(r"[/\\!]", path[start:])[0] for path in paths}
    # A name such as `M=1-N=2560-K=8192` means something. Of a hash, the start is enough.
    if len(set(names.values())) == len(paths) and max(map(len, names.values())) <= _LONGEST_NAME:
        return names
    return {path: path[start:end] for path in paths}


def _common_start(*texts: str) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (it goes by characters)


def abbreviated(labels: Sequence[str]) -> list[str]:
    """`64x64x32 w4 s2 f16`, for a narrow terminal. It leaves out the words that all labels have."""
    words = [set(label.split()) for label in set(labels)]
    common = set.intersection(*words) if words[1:] else set()
    kept = (" ".join(word for word in label.split() if word not in common) or label for label in labels)
    return [re.sub(r"\b(?:tile=|types=|(w)arps=|(s)tages=|waves_per_(eu)=)", r"\1\2\3", label) for label in kept]


def shorten_label(label: str, width: int) -> str:
    """It loses its end, but keeps its tag if there is room."""
    text, at, tag = label.partition("@")
    ending = at + tag if len(tag) + 2 <= width else ""
    return text[: width - 1 - len(ending)] + "…" + ending
