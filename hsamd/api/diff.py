"""`diff`: what changed between two builds, kernel by kernel."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any, NamedTuple

from hsamd.analysis.abi import Interface, interface_changes, interface_of
from hsamd.analysis.names import demangle, name_filter
from hsamd.api.entries import CodeObject
from hsamd.api.kernels import KernelRow, measure
from hsamd.io.parallel import spread
from hsamd.io.scan import Scan, Sources, as_scan, name_of_source
from hsamd.schemas.errors import InputError, did_you_mean, no_kernel_matches
from hsamd.schemas.metadata.document import name_of

GATES = ("abi", "spills", "scratch", "occupancy", "vgprs", "lds", "sgprs")
"""From the gravest down."""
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
        """Those of `gates` that some change trips."""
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


_Build = dict[str, dict[str, list[_Kernel]]]
"""By target, then by name."""


def diff(old: Sources, new: Sources, *, target: str | None = None, kernel: str | None = None) -> Diff:
    """Kernels are matched by target and name. A build with damage raises, or reports it if it is a `Scan`."""
    before, after = _read(as_scan(old, target), kernel), _read(as_scan(new, target), kernel)
    if kernel is not None and not (before or after):
        raise no_kernel_matches(kernel)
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
    return Diff(sorted(changes, key=_gravity), totals)


_NOTHING = _Kernel((), interface_of({}), "", "")


def _read(scan: Scan, glob: str | None) -> _Build:
    build: _Build = defaultdict(lambda: defaultdict(list))
    scan.sources = list(scan.sources)
    matches, root = name_filter(glob), name_of_source(next(iter(scan.sources), b""))

    def kernels_in(code_object: CodeObject) -> tuple[str, str, str, list[tuple[str, tuple[Any, ...], Interface]]]:
        found = [(name_of(kernel), figures, interface_of(kernel)) for kernel, figures, _ in measure(code_object)]
        file = code_object._found.place.library.removeprefix(root).lstrip("/\\!")
        return code_object.source, file, str(code_object.target), [one for one in found if matches(one[0])]

    for source, file, target, found in spread(scan, kernels_in, scan.with_metadata()):
        for name, figures, interface in found:
            build[target][name].append(tuple.__new__(_Kernel, (figures, interface, source, file)))
    scan.raise_unreported()
    return build


def _by_target(
    before: _Build, after: _Build
) -> Iterator[tuple[str, dict[str, list[_Kernel]], dict[str, list[_Kernel]]]]:
    """A target whose features were respelt, such as gfx90a as gfx90a:xnack-, is still compared with itself."""
    gone = [target for target in before if target not in after]
    for target in sorted(after):
        same_gpu = [other for other in gone if other.partition(":")[0] == target.partition(":")[0]]
        former = target if target in before or not same_gpu else same_gpu[0]
        gone = [other for other in gone if other != former]
        yield target, before.get(former, {}), after[target]
    yield from ((target, before[target], {}) for target in sorted(gone))


_LIKENESSES: list[Callable[[_Kernel], Hashable]] = [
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
    for likeness in _LIKENESSES:
        waiting = defaultdict(list)
        for kernel in reversed(old):
            waiting[likeness(kernel)].append(kernel)
        unmatched = []
        for kernel in new:
            if alike := waiting.get(likeness(kernel)):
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


def _gravity(change: Change) -> tuple[int, int]:
    rank = GATES.index(change.gate) if change.gate else len(GATES) + (change.change != "added")
    size = abs(change.new - (change.old or 0)) if isinstance(change.new, int) and not isinstance(change.old, str) else 0
    return rank, -size
