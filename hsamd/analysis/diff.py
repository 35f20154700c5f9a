"""What changed between two builds, kernel by kernel."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from hsamd.analysis.abi import Interface, interface_changes, interface_of
from hsamd.analysis.names import demangle
from hsamd.analysis.resources import KernelRow, measure
from hsamd.codeobj.containers.payload import Payload
from hsamd.schemas.errors import InputError, did_you_mean
from hsamd.schemas.metadata.document import name_of

GATES = ("abi", "spills", "scratch", "occupancy", "vgprs", "lds", "sgprs")
"""The worst first."""
_COLUMNS = KernelRow._fields[KernelRow._fields.index("vgprs") :]
_GATE_OF = {"vgpr_spills": "spills", "sgpr_spills": "spills"} | {name: name for name in GATES if name in _COLUMNS}
_UNWANTED = ("vgpr_spills", "sgpr_spills", "scratch")
"""What a kernel should have none of, so that a new one is held to it too."""
_COMPARED = {name: _COLUMNS.index(name) for name in (*_GATE_OF, "agprs", "kernarg_size", "wavefront_size")}


class Change(NamedTuple):
    change: str
    """`added`, `removed`, a column of `kernels`, or a part of the interface, such as `argument 2`."""
    old: int | str | None
    new: int | str | None
    gate: str | None
    """For a change for the worse, the one of `GATES` that it trips."""
    target: str
    name: str
    demangled: str
    source: str
    """In the new build, or for a removed kernel in the old."""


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
        gates = [
            word.strip().lower() for one in ([gates] if isinstance(gates, str) else gates) for word in one.split(",")
        ]
        gates = [named for gate in gates for named in (GATES if gate == "all" else [gate])]
        for gate in set(gates) - set(GATES):
            raise InputError(f"there is no gate '{gate}'{did_you_mean(gate, list(GATES)) or '; see --help'}")
        found = {change.gate for change in self.changes}
        return [gate for gate in GATES if gate in gates and gate in found]


class _Kernel(NamedTuple):
    figures: tuple[Any, ...]
    interface: Interface
    source: str
    file: str
    """Where it lies within the build."""


Build = dict[str, dict[str, list[_Kernel]]]
"""By target, then by name."""


Summary = tuple[str, str, str, list[tuple[str, tuple[Any, ...], Interface]]]
"""A code object's source, library and target, and each kernel's name, figures and interface. It is cheap to pickle."""


def summarise(code_object: Payload, matches: Callable[[str], bool]) -> Summary:
    found = [(name_of(kernel), figures, interface_of(kernel)) for kernel, figures, *_ in measure(code_object)]
    kept = [one for one in found if matches(one[0])]
    return code_object.source, code_object.node.library.source, str(code_object.target), kept


def gather_build(root: str, summaries: Iterable[Summary]) -> Build:
    build: Build = defaultdict(lambda: defaultdict(list))
    for source, library, target, kernels in summaries:
        file = library.removeprefix(root).lstrip("/\\!")
        for name, figures, interface in kernels:
            build[target][name].append(tuple.__new__(_Kernel, (figures, interface, source, file)))
    return build


def compare_builds(before: Build, after: Build) -> Diff:
    changes, totals = [], []
    for label, old_kernels, new_kernels in _by_target(before, after):
        pairs = [
            (name, *pair)
            for name in old_kernels | new_kernels
            for pair in _pairs(old_kernels.get(name, []), new_kernels.get(name, []))
        ]
        grown = _grown_with_new_kernels(pairs) if old_kernels else []
        for name, was, now in pairs:
            source = (now or was or _NOTHING).source
            changes += [Change(*found, label, name, demangle(name), source) for found in _compare(was, now, grown)]
        totals.append(Totals(label, *zip(_count(old_kernels), _count(new_kernels), strict=True)))
    return Diff(sorted(changes, key=_worst_first), totals)


_NOTHING = _Kernel((), interface_of({}), "", "")


def _by_target(before: Build, after: Build) -> Iterator[tuple[str, dict[str, list[_Kernel]], dict[str, list[_Kernel]]]]:
    """A target whose features were respelt, such as gfx90a as gfx90a:xnack-, is still compared with itself."""
    gone = [target for target in before if target not in after]
    for target in sorted(after):
        same_gpu = [other for other in gone if other.partition(":")[0] == target.partition(":")[0]]
        former = target if target in before or not same_gpu else same_gpu[0]
        gone = [other for other in gone if other != former]
        yield target, before.get(former, {}), after[target]
    yield from ((target, before[target], {}) for target in sorted(gone))


_PAIRING_KEYS: list[Callable[[_Kernel], Hashable]] = [
    lambda kernel: (kernel.file, kernel.figures, kernel.interface),
    lambda kernel: (kernel.file, kernel.interface),
    lambda kernel: kernel.file,
    lambda kernel: (kernel.figures, kernel.interface),
    lambda kernel: kernel.interface,
    lambda kernel: None,
]
"""For a name that stands in several code objects. Within one library, bundles may be numbered anew."""


def _pairs(old: list[_Kernel], new: list[_Kernel]) -> list[tuple[_Kernel | None, _Kernel | None]]:
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    pairs: list[tuple[_Kernel | None, _Kernel | None]] = []
    for key in _PAIRING_KEYS:
        waiting = defaultdict(list)
        for kernel in reversed(old):
            waiting[key(kernel)].append(kernel)
        unmatched = []
        for kernel in new:
            if alike := waiting.get(key(kernel)):
                pairs.append((alike.pop(), kernel))
            else:
                unmatched.append(kernel)
        old, new = [kernel for alike in waiting.values() for kernel in reversed(alike)], unmatched
        if not (old and new):
            break
    return [*pairs, *((kernel, None) for kernel in old), *((None, kernel) for kernel in new)]


def _grown_with_new_kernels(pairs: list[tuple[str, _Kernel | None, _Kernel | None]]) -> list[str]:
    """The columns in which the added kernels have more than the removed ones. So a mere renaming is no regression."""
    added = [now for _, was, now in pairs if now and not was]
    removed = [was for _, was, now in pairs if was and not now]

    def total(kernels: list[_Kernel], column: str) -> int:
        return sum(kernel.figures[_COMPARED[column]] or 0 for kernel in kernels)

    return [column for column in _UNWANTED if total(added, column) > total(removed, column)]


def _compare(old: _Kernel | None, new: _Kernel | None, grown: list[str]) -> list[tuple[str, Any, Any, str | None]]:
    if new is None:
        return [("removed", None, None, "abi")]
    if old is None:
        brought = [(column, None, new.figures[_COMPARED[column]], _GATE_OF[column]) for column in grown]
        return [("added", None, None, None), *(change for change in brought if change[2])]
    found = list(interface_changes(old.interface, new.interface)) if old.interface != new.interface else []
    if old.figures != new.figures:
        for column, index in _COMPARED.items():
            was, now = old.figures[index], new.figures[index]
            # A count of spills that appears was 0 for all that anyone knew.
            is_known = now is not None and (was is not None or column.endswith("spills"))
            if was != now and (is_known or was) and (was or now):
                is_worse = is_known and (now < was if column == "occupancy" else now > (was or 0))
                found.append((column, was, now, _GATE_OF.get(column) if is_worse else None))
    return found


def _count(kernels: dict[str, list[_Kernel]]) -> tuple[int, int, int]:
    distinct = Counter(kernel.figures for alike in kernels.values() for kernel in alike)

    def having(*columns: str) -> int:
        return sum(count for figures, count in distinct.items() if any(figures[_COMPARED[name]] for name in columns))

    return distinct.total(), having("vgpr_spills", "sgpr_spills"), having("scratch")


def _worst_first(change: Change) -> tuple[int, int]:
    rank = GATES.index(change.gate) if change.gate else len(GATES) + (change.change != "added")
    size = abs(change.new - (change.old or 0)) if isinstance(change.new, int) and not isinstance(change.old, str) else 0
    return rank, -size
