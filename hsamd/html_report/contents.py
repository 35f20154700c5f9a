"""What the page shows, in the shape that `main.js` unpacks.

Libraries repeat themselves, so each distinct name, set of figures, layout and message is stored once. A kernel is four
indexes and its size, and a finding three indexes.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from hsamd.analysis.explain import wording
from hsamd.analysis.explain.limits import causes_among, limits_of
from hsamd.analysis.resources import KernelRow, Measured
from hsamd.checks.fit.coverage import Coverage
from hsamd.html_report.layouts import Box, boxes_of
from hsamd.schemas.display import printable
from hsamd.schemas.findings import Finding
from hsamd.schemas.gpu.occupancy import Usage
from hsamd.schemas.metadata.document import once

_T = TypeVar("_T")
_ROW_KEYS = tuple(key for key in KernelRow._fields[KernelRow._fields.index("vgprs") :] if key != "code_size")
_FIGURE_KEYS = (*_ROW_KEYS, "occupancy_text", "max_waves", "limits", "saving")
_figures_of = attrgetter(*_ROW_KEYS)


class Origin(NamedTuple):
    path: str
    target: str
    library: str


PageKernel = tuple[str, tuple[Any, ...], str, int | None]
"""A kernel's name, its figures, its layout and its size. The layout is JSON, which is cheap to hash and to copy."""


def page_kernel(row: KernelRow, measured: Measured) -> PageKernel:
    figures = _with_occupancy(_figures_of(row), measured.usage, row.occupancy, row.occupancy_is_upper_bound)
    return row.name, figures, once(_layout, measured.kernel.get(".args"), row.kernarg_size), row.code_size


@lru_cache(maxsize=1 << 15)
def _with_occupancy(
    figures: tuple[Any, ...], usage: Usage | None, waves: int | None, is_bound: bool
) -> tuple[Any, ...]:
    limits, most = (limits_of(usage), usage.gpu.max_waves) if usage else ((), None)
    shown = tuple((one.resource, wording.amount_text(one), one.waves, one in causes_among(limits)) for one in limits)
    saving = usage and not is_bound and usage.next_wave()
    sentence = f"{'The next wave' if waves else 'To launch, it'} takes {saving}." if saving else None
    return (*figures, wording.occupancy_text(waves, most, limits, is_bound), most, shown, sentence)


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
        self.kernels: list[tuple[int, int, int, int, int | None]] = []
        self._findings: defaultdict[tuple[str, str], list[tuple[int, int | None, int]]] = defaultdict(list)
        self._sources = _Pool[Origin]()
        self._names = _Pool[str]()
        self._figures = _Pool[tuple[Any, ...]]()
        self._layouts = _Pool[str]()
        self._messages = _Pool[str]()
        self._explanations: list[str | None] = []

    def add_entry(self, source: Origin, size: int, findings: Iterable[Finding], kernels: list[PageKernel]) -> None:
        self.targets[source.target].update(entries=1, size=size, kernels=len(kernels))
        for kernel_name, figures, layout, code_size in kernels:
            indexes = self._names[kernel_name], self._figures[figures], self._layouts[layout]
            self.kernels.append((self._sources[source], *indexes, code_size))
        for severity, rule, _, kernel, message, *_ in findings:
            name = None if kernel is None else self._names[kernel]
            self._findings[severity, rule].append((self._sources[source], name, self._messages[message]))

    @property
    def code_sizes(self) -> list[int]:
        return [kernel[-1] or 0 for kernel in self.kernels]

    @property
    def paths_with_kernels(self) -> set[str]:
        sources = list(self._sources)
        return {sources[kernel[0]].path for kernel in self.kernels}

    def add_explanations(self, by_path: Mapping[str, list[str | None]]) -> None:
        """Those of each source are in the order of its kernels."""
        waiting = {path: iter(found) for path, found in by_path.items()}
        paths = [source.path for source in self._sources]
        self._explanations = [next(waiting.get(paths[kernel[0]], iter(())), None) for kernel in self.kernels]

    def data(self, coverage: Coverage, split_name: Callable[[str], tuple[str, str, str]]) -> dict[str, Any]:
        """`split_name` demangles, with the part for the table second."""
        return {
            "targets": [
                {"name": printable(name), **self.targets[name]} for name in sorted(self.targets, key=_gpu_order)
            ],
            "sources": [[*map(printable, source)] for source in self._sources],
            "names": [[*map(printable, (name, *split_name(name)))] for name in self._names],
            "figure_keys": _FIGURE_KEYS,
            "figures": [[printable(one) if type(one) is str else one for one in figures] for figures in self._figures],
            "columns": KernelRow._fields,
            "slot_keys": Box._fields,
            "layouts": [
                [
                    box._replace(label=printable(box.label), type=printable(box.type), kind=printable(box.kind))
                    for box in map(Box._make, boxes)
                ]
                for boxes in map(json.loads, self._layouts)
            ],
            "kernels": self.kernels,
            "explanations": self._explanations,
            "coverage": {
                "gpus": [*map(printable, coverage.gpus)],
                "rows": [
                    (printable(row.source), [*map(row.kernels.get, coverage.gpus)], row.rocm) for row in coverage.rows
                ],
                "served": [
                    (printable(gpu), products, coverage.rocm_by_gpu[gpu]) for gpu, products in coverage.served.items()
                ],
            },
            "messages": [*map(printable, self._messages)],
            "rules": [
                {"severity": severity, "rule": rule, "findings": findings}
                for (severity, rule), findings in sorted(self._findings.items())
            ],
        }


def _gpu_order(target: str) -> str:
    """Puts gfx90a before gfx1030."""
    return re.sub(r"^gfx(?=[6-9])", "gfx0", target)
