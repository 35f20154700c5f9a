"""What the page shows, in the shape that `main.js` unpacks.

Libraries repeat themselves, so each distinct name, set of figures, layout and message is stored once. A kernel is four
indexes, and a finding three.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from hsamd.html_report.layouts import Box, boxes_of
from hsamd.schemas.findings import Finding
from hsamd.schemas.metadata.document import Document, once

_T = TypeVar("_T")
_FIGURE_KEYS = (
    *("vgprs", "agprs", "sgprs", "vgpr_spills", "sgpr_spills", "scratch", "lds"),
    *("kernarg_size", "wavefront_size", "max_workgroup_size", "occupancy", "limiter", "hostcall"),
)
_figures_of = attrgetter(*_FIGURE_KEYS)


class Origin(NamedTuple):
    path: str
    target: str


PageKernel = tuple[str, tuple[Any, ...], str]
"""A kernel's name, its figures, and its layout as JSON, which is cheap to hash and to copy between processes."""


def page_kernel(row: Any, kernel: Document) -> PageKernel:
    """`row` has the columns of `hsamd.kernels`."""
    return row.name, _figures_of(row), once(_layout, kernel.get(".args"), row.kernarg_size)


def _layout(arguments: Any, kernarg_size: int | None) -> str:
    return json.dumps(boxes_of(arguments, kernarg_size))


class _Pool(dict[_T, int]):
    """Numbers distinct values in the order that they are first looked up."""

    def __missing__(self, value: _T) -> int:
        index = self[value] = len(self)
        return index


class Contents:
    def __init__(self) -> None:
        self.targets: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.kernels: list[tuple[int, int, int, int]] = []
        self._findings: defaultdict[tuple[str, str], list[tuple[int, int | None, int]]] = defaultdict(list)
        self._sources = _Pool[Origin]()
        self._names = _Pool[str]()
        self._figures = _Pool[tuple[Any, ...]]()
        self._layouts = _Pool[str]()
        self._messages = _Pool[str]()

    def add_entry(self, source: Origin, size: int, findings: Iterable[Finding], kernels: list[PageKernel]) -> None:
        self.targets[source.target].update(entries=1, size=size, kernels=len(kernels))
        for kernel_name, figures, layout in kernels:
            indexes = self._names[kernel_name], self._figures[figures], self._layouts[layout]
            self.kernels.append((self._sources[source], *indexes))
        for severity, rule, _, kernel, message, *_ in findings:
            name = None if kernel is None else self._names[kernel]
            self._findings[severity, rule].append((self._sources[source], name, self._messages[message]))

    def data(self, show: Callable[[str], str], split_name: Callable[[str], tuple[str, str, str]]) -> dict[str, Any]:
        """`show` makes text from a file fit to be read. `split_name` demangles, with the part for the table second."""
        return {
            "targets": [{"name": show(name), **self.targets[name]} for name in sorted(self.targets, key=_gpu_order)],
            "sources": [[*map(show, source)] for source in self._sources],
            "names": [[*map(show, (name, *split_name(name)))] for name in self._names],
            "figure_keys": _FIGURE_KEYS,
            "figures": [*self._figures],
            "slot_keys": Box._fields,
            "layouts": [
                [box._replace(label=show(box.label), type=show(box.type)) for box in map(Box._make, boxes)]
                for boxes in map(json.loads, self._layouts)
            ],
            "kernels": self.kernels,
            "messages": [*map(show, self._messages)],
            "rules": [
                {"severity": severity, "rule": rule, "findings": findings}
                for (severity, rule), findings in sorted(self._findings.items())
            ],
        }


def _gpu_order(target: str) -> str:
    """Puts gfx90a before gfx1030."""
    return re.sub(r"^gfx(?=[6-9])", "gfx0", target)
