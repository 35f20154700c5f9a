"""What changed between two builds, kernel by kernel."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from math import inf
from typing import Any, NamedTuple

from hsamd.analysis.abi import interface_changes, required_size_of
from hsamd.analysis.audiences import Audience, audiences, kernels_run
from hsamd.analysis.names import demangle
from hsamd.analysis.pairing import Pair, figure_pairer, pair_namesakes, pair_unique_names, without_unchanged
from hsamd.analysis.profiles import FIGURES, Build, Profile, code_text
from hsamd.analysis.resources import waves_on
from hsamd.codeobj.descriptor.decoding import SIZES
from hsamd.codeobj.descriptor.settings import PREFIX, defaults_of
from hsamd.schemas.errors import InputError, did_you_mean
from hsamd.schemas.gpu.table import GPUS, Gpu

GATES = ("abi", "spills", "scratch", "occupancy", "vgprs", "lds", "sgprs")
"""The worst first."""


class _Figure(NamedTuple):
    label: str
    position: int
    """In `FIGURES`."""
    gate: str | None = None
    is_unwanted: bool = False
    """A kernel should have none of it, so a new one is held to it too."""

    def is_unacceptable(self, value: int | None) -> bool:
        """Even in a kernel that has no past. One with no waves cannot launch."""
        return bool(value) if self.is_unwanted else self.label == "occupancy" and value == 0

    def badness(self, kernel: Profile) -> float:
        """A figure that is not known is the worst, unless it is one that metadata leaves out when it is 0."""
        value: int | None = kernel.figures[self.position]
        if value is None:
            return 0 if self.is_unwanted or FIGURES[self.position] in ("agprs", "unknown_lds") else inf
        return -value if self.label == "occupancy" else value


_AT = FIGURES.index
_FIGURES = (
    _Figure("vgpr_spills", _AT("vgpr_spills"), "spills", is_unwanted=True),
    _Figure("sgpr_spills", _AT("sgpr_spills"), "spills", is_unwanted=True),
    _Figure("scratch", _AT("scratch"), "scratch", is_unwanted=True),
    _Figure("dynamic stack", _AT("dynamic_stack"), "scratch", is_unwanted=True),
    *(_Figure(name, _AT(name), name) for name in ("occupancy", "vgprs", "lds", "sgprs")),
    _Figure("unknown LDS", _AT("unknown_lds"), "lds"),
    _Figure("unknown occupancy", _AT("unknown_lds"), "occupancy"),
    *(_Figure(name, _AT(name)) for name in ("agprs", "kernarg_size", "wavefront_size")),
)
_FOLLOWS = {
    "next_free_vgpr": ("vgprs", 8),
    "accum_offset": ("vgprs", 4),
    "next_free_sgpr": ("sgprs", 16),
    "wavefront_size32": ("wavefront_size", inf),
    "uses_dynamic_stack": ("dynamic_stack", inf),
}
"""Settings that are no news if they change along with this figure, to within this granule."""


class Change(NamedTuple):
    change: str
    """`added`, `removed`, `target`, `code`, a column of `kernels`, an `.amdhsa_` setting, or such as `argument 2`."""
    old: int | str | None
    new: int | str | None
    gate: str | None
    """For a change for the worse, the one of `GATES` that it trips."""
    target: str
    name: str
    """Empty for a change of `target`."""
    demangled: str
    source: str
    """In the new build, or for a removed kernel in the old."""
    configuration: str | None = None
    """Triton's."""
    compared_with: str | None = None
    """The demangled name of the removed kernel that an added one is held to."""
    instructions: str | None = None
    """For `code`, if they were asked for: the lines that differ, with a few around them."""


class Totals(NamedTuple):
    """Counts of one target's kernels, each as old and new."""

    target: str
    kernels: tuple[int, int]
    spilling: tuple[int, int]
    using_scratch: tuple[int, int]


class Diff(NamedTuple):
    changes: list[Change]
    """The worst regressions first."""
    totals: list[Totals]

    def tripped(self, gates: Collection[str] = GATES) -> list[str]:
        """Those of `gates` that some change trips. `all` stands for every gate."""
        lists = [gates] if isinstance(gates, str) else gates
        named = [word.strip().lower() for one in lists for word in one.split(",")]
        for gate in named:
            if gate not in (*GATES, "all"):
                hint = did_you_mean(gate, list(GATES)) or f"; there are {', '.join(GATES)} and all"
                raise InputError(f"there is no gate '{gate}'{hint}")
        found = {change.gate for change in self.changes}
        return [gate for gate in GATES if gate in found and (gate in named or "all" in named)]


_Found = tuple[Change, Pair | None]
"""For a change of code, with the two kernels."""
CodeChanges = Callable[[list[Pair]], list[str | None]]
"""Gives the instructions that differ in each pair."""


def compare_builds(before: Build, after: Build, code_changes: CodeChanges | None = None) -> Diff:
    groups = audiences(before, after)
    successors: dict[str, list[str]] = {old: [] for old in before}
    for group in groups:
        successors |= {target: sorted({*successors[target], *group.new}) for target in group.old}
    continued = {new for targets in successors.values() for new in targets}
    found = Counter[_Found]((change, None) for change in _target_changes(groups, successors, after))
    for group in groups:
        # GPUs that a target has only gained or lost are a change of that target, and not of each of its kernels.
        old = group.old if group.new else tuple(target for target in group.old if not successors[target])
        new = group.new if group.old else tuple(target for target in group.new if target not in continued)
        # A target that serves several groups has its changes told once.
        for one, count in Counter(_compare(kernels_run(before, old), kernels_run(after, new), group)).items():
            found[one] = max(found[one], count)
    changes = [change for change, pair in found.elements() if not (pair and code_changes)]
    if code_changes and (in_code := [(change, pair) for change, pair in found.elements() if pair]):
        texts = code_changes([pair for _, pair in in_code])
        changes += [change._replace(instructions=text) for (change, _), text in zip(in_code, texts, strict=True)]
    return Diff(sorted(changes, key=_worst_first), _totals(before, after, successors))


def _target_changes(groups: list[Audience], successors: dict[str, list[str]], after: Build) -> Iterator[Change]:
    stranded = {old for group in groups if not group.new for old in group.old}
    for old, targets in successors.items():
        if targets and (old not in after or not successors.keys() >= set(targets)):
            yield Change("target", old, ", ".join(targets), "abi" if old in stranded else None, old, "", "", "")


def _compare(old: list[Profile], new: list[Profile], group: Audience) -> Iterator[_Found]:
    old, new = without_unchanged(*_comparable(old, new, group))
    unique, old, new = pair_unique_names(old, new)
    namesakes, removed, added = pair_namesakes(old, new)
    for was, now in unique + namesakes:
        yield from ((_change(now, *found), None) for found in _other_changes(was, now))
        if was.code and now.code and was.code != now.code:
            yield _change(now, "code", code_text(was.code), code_text(now.code)), (was, now)
    yield from ((_change(kernel, "removed", None, None, "abi"), None) for kernel in removed)
    yield from ((_change(kernel, "added", None, None), None) for kernel in added)
    if group.old:  # A new target has no past to be held to.
        yield from ((change, None) for change in _changes_of_figures(unique, old, new))


def _changes_of_figures(unique: list[Pair], old: list[Profile], new: list[Profile]) -> Iterator[Change]:
    """`old` and `new` are the kernels that their names do not pair. They are paired anew for each figure."""
    unique = [(was, now) for was, now in unique if was.figures != now.figures]
    pair_by, distinct = figure_pairer(old, new), {kernel.figures for kernel in old + new}
    for figure in _FIGURES:
        values = {figures[figure.position] for figures in distinct}
        has_news = len(values) > 1 or any(map(figure.is_unacceptable, values))
        pairs, _, added = pair_by(figure.badness) if has_news else ([], [], [])
        yield from _figure_changes(figure, unique + pairs, added)


def _comparable(old: list[Profile], new: list[Profile], group: Audience) -> tuple[list[Profile], list[Profile]]:
    """Occupancy is worked out anew where it would compare unlike things: two GPUs, or metadata with a descriptor."""
    old_names, new_names = ([target.partition(":")[0] for target in targets] for targets in group)
    has_descriptors = all(kernel.descriptor is not None for kernel in old + new)
    gpu = GPUS.get(min(old_names + new_names, key=lambda name: name.endswith("-generic")))
    if not (old and new and gpu) or (has_descriptors and set(old_names) == set(new_names)):
        return old, new
    old, new = ([_on(gpu, kernel, has_descriptors) for kernel in side] for side in (old, new))
    return old, new


def _on(gpu: Gpu, kernel: Profile, by_descriptor: bool) -> Profile:
    settings, at = dict(kernel.descriptor or ()) if by_descriptor else {}, _AT("occupancy")
    allocated = settings.get("next_free_vgpr", 0), settings.get("next_free_sgpr", 0)
    wgp_mode = bool(settings.get("workgroup_processor_mode", 1))
    waves = waves_on(gpu, kernel.figures[:at], required_size_of(kernel.interface), allocated, wgp_mode)
    return kernel._replace(figures=(*kernel.figures[:at], waves, *kernel.figures[at + 1 :]))


def _figure_changes(figure: _Figure, pairs: list[Pair], added: list[Profile]) -> Iterator[Change]:
    at, badness = figure.position, figure.badness
    for was, now in pairs:
        before, after = was.figures[at], now.figures[at]
        if badness(was) == badness(now) or (before is None and not figure.is_unwanted):
            continue
        gate = figure.gate if badness(now) > badness(was) else None
        if was.name == now.name:
            if after is not None or not isinstance(before, bool):
                yield _change(now, figure.label, before, after, gate)
        elif gate:
            yield _change(now, figure.label, before, after, gate)._replace(compared_with=demangle(was.name))
    for kernel in added:
        if figure.is_unacceptable(kernel.figures[at]):
            yield _change(kernel, figure.label, None, kernel.figures[at], figure.gate)


def _other_changes(was: Profile, now: Profile) -> Iterator[tuple[Any, ...]]:
    if was.configuration != now.configuration and was.configuration and now.configuration:
        yield "configuration", was.configuration, now.configuration
    if was.interface != now.interface:
        yield from interface_changes(was.interface, now.interface)
    if was.descriptor == now.descriptor or was.descriptor is None or now.descriptor is None:
        return
    gpu = GPUS.get(now.target.partition(":")[0])
    before, after, defaults = dict(was.descriptor), dict(now.descriptor), defaults_of(gpu) if gpu else {}
    for name in sorted(before | after):
        values = [side.get(name, None if name in SIZES else defaults.get(name, 0)) for side in (before, after)]
        is_news = name not in _FOLLOWS or not _follows(was, now, values, *_FOLLOWS[name])
        if values[0] != values[1] and is_news and (name != "inst_pref_size" or was.code == now.code):
            yield name.replace("_", " ") if name.startswith("other_bits") else PREFIX + name, *values


def _follows(was: Profile, now: Profile, setting: list[Any], figure: str, granule: float) -> bool:
    step: int = (now.figures[_AT(figure)] or 0) - (was.figures[_AT(figure)] or 0)
    return bool(step) and bool(abs(setting[1] - setting[0] - step) < granule)


def _change(kernel: Profile, change: str, old: Any, new: Any, gate: str | None = None) -> Change:
    old, new = (("no", "yes")[value] if isinstance(value, bool) else value for value in (old, new))
    name = kernel.name
    return Change(change, old, new, gate, kernel.target, name, demangle(name), kernel.source, kernel.configuration)


def _totals(before: Build, after: Build, successors: dict[str, list[str]]) -> list[Totals]:
    forerunners = {new: old for old in sorted(before, reverse=True) for new in successors[old] if old not in after}
    sides = {new: (before.get(new) or before.get(forerunners.get(new, new), []), after[new]) for new in sorted(after)}
    sides |= {old: (before[old], []) for old in sorted(before) if not successors[old]}
    return [Totals(target, *zip(*map(_count, kernels), strict=True)) for target, kernels in sides.items()]


def _count(kernels: list[Profile]) -> tuple[int, int, int]:
    distinct = Counter(kernel.figures for kernel in kernels)

    def having(*names: str) -> int:
        positions = list(map(_AT, names))
        return sum(count for figures, count in distinct.items() if any(figures[at] for at in positions))

    return len(kernels), having("vgpr_spills", "sgpr_spills"), having("scratch")


def _worst_first(change: Change) -> tuple[object, ...]:
    rank = GATES.index(change.gate) if change.gate else len(GATES) + (change.change != "added")
    is_figure = change.gate and isinstance(change.new, int) and not isinstance(change.old, str)
    size = abs(int(change.new or 0) - int(change.old or 0)) if is_figure else 0
    return rank, -size, change.target, change.name, change.configuration or "", change.source
