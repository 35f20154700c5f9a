"""Pairing the targets of two builds by the GPUs that would run them."""

from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

from hsamd.analysis.profiles import Build, Profile
from hsamd.schemas.gpu.table import PROCESSORS
from hsamd.schemas.gpu.target import Target


class Audience(NamedTuple):
    """For some GPUs, the targets that they can run in each build, with their own before generic ones."""

    old: tuple[str, ...]
    new: tuple[str, ...]


def audiences(old: Collection[str], new: Collection[str]) -> list[Audience]:
    runners: dict[Target, tuple[list[str], list[str]]] = {}
    for side, targets in enumerate((old, new)):
        for target in sorted(targets, key=lambda target: (is_generic(target), target)):
            for device in _devices(Target.parse(target) if target else Target("")):
                runners.setdefault(device, ([], []))[side].append(target)
    return sorted({Audience(tuple(before), tuple(after)) for before, after in runners.values()})


def is_generic(target: str) -> bool:
    return "-generic" in target


def _devices(target: Target) -> Iterator[Target]:
    """A real GPU has each feature on or off. Of a processor that is not known, any feature may exist."""
    members = [row.name for row in PROCESSORS.values() if row.family == target.processor]
    for name in members or [target.processor]:
        row = PROCESSORS.get(name)
        present = (row.has_sramecc, row.has_xnack) if row else (True, True)
        choices = [
            [None] if not has else [False, True] if stated is None else [stated]
            for has, stated in zip(present, target[1:], strict=True)
        ]
        yield from (Target(name, *features) for features in product(*choices))


def kernels_run(build: Build, targets: tuple[str, ...]) -> list[Profile]:
    """The runtime takes generic code only for want of the GPU's own."""
    own = [kernel for target in targets if not is_generic(target) for kernel in build[target]]
    generic = [kernel for target in filter(is_generic, targets) for kernel in build[target]]
    names = {kernel.name for kernel in own} if generic else ()
    return own + [kernel for kernel in generic if kernel.name not in names]
