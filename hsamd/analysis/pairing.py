"""Which kernel of an old build stands for which of a new one. Where they lie, and in what order, decides no verdict."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from hsamd.analysis.abi import layout_of
from hsamd.analysis.names import template_of
from hsamd.analysis.profiles import Profile

Pair = tuple[Profile, Profile]
_Key = Callable[[Profile], Hashable]
_Badness = Callable[[Profile], float]
_layout = lru_cache(maxsize=1 << 12)(layout_of)

_BY_NAME: list[_Key] = [
    lambda kernel: (kernel.name, kernel.configuration, _layout(kernel.interface)),
    attrgetter("name", "configuration"),
    lambda kernel: (kernel.name, _layout(kernel.interface)),
    attrgetter("name"),
]
_RENAMED: list[_Key] = [
    lambda kernel: (template_of(kernel.name), kernel.configuration),
    lambda kernel: kernel.configuration or template_of(kernel.name),
    lambda kernel: None,
]
_LIKELIEST: list[_Key] = [
    attrgetter("name", "configuration", "interface", "code"),
    attrgetter("name", "configuration", "interface", "file"),
    attrgetter("name", "configuration", "interface"),
]
"""Among these the choice trips no gate, and only makes the report easier to follow."""


class Paired(NamedTuple):
    pairs: list[Pair]
    old: list[Profile]
    new: list[Profile]
    """These two are left over."""


def without_unchanged(old: list[Profile], new: list[Profile]) -> tuple[list[Profile], list[Profile]]:
    waiting = _grouped(old, attrgetter("contents"))
    changed = [kernel for kernel in new if not ((alike := waiting.get(kernel.contents)) and alike.pop())]
    return [kernel for alike in waiting.values() for kernel in alike], changed


def pair_unique_names(old: list[Profile], new: list[Profile]) -> Paired:
    return _pair(old, new, _BY_NAME[-1:], lambda was, now: [(was[0], now[0])] if len(was) == len(now) == 1 else [])


def pair_namesakes(old: list[Profile], new: list[Profile]) -> Paired:
    def in_order(kernels: list[Profile]) -> list[Profile]:
        return sorted(kernels, key=lambda one: (one.interface, [figure or 0 for figure in one.figures], one.source))

    return _pair(old, new, [*_LIKELIEST, *_BY_NAME], lambda was, now: zip(in_order(was), in_order(now), strict=False))


def figure_pairer(old: list[Profile], new: list[Profile]) -> Callable[[_Badness], Paired]:
    """Kernels that cannot be told apart are paired in the order of one figure, so it is worse only if it must be."""
    keys = [_worked_out(key, old + new) for key in (*_BY_NAME, *_RENAMED)] if old and new else []
    return lambda badness: _pair(old, new, keys, lambda was, now: _by_rank(was, now, badness))


def _worked_out(key: _Key, kernels: list[Profile]) -> _Key:
    """Once for all figures, since a key may demangle."""
    values = {id(kernel): key(kernel) for kernel in kernels}
    return lambda kernel: values[id(kernel)]


def _pair(
    old: list[Profile],
    new: list[Profile],
    keys: Sequence[_Key],
    choose: Callable[[list[Profile], list[Profile]], Iterable[Pair]],
) -> Paired:
    """What one key leaves over goes on to the next."""
    pairs: list[Pair] = []
    for key in keys:
        if not (old and new):
            break
        before, after = _grouped(old, key), _grouped(new, key)
        if found := [
            pair for value, alike in after.items() if value in before for pair in choose(before[value], alike)
        ]:
            old_taken, new_taken = ({id(pair[side]) for pair in found} for side in (0, 1))
            old, new = (
                [one for one in old if id(one) not in old_taken],
                [one for one in new if id(one) not in new_taken],
            )
            pairs += found
    return Paired(pairs, old, new)


def _grouped(kernels: list[Profile], key: _Key) -> dict[Hashable, list[Profile]]:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[key(kernel)].append(kernel)
    return groups


def _by_rank(old: list[Profile], new: list[Profile], badness: _Badness) -> list[Pair]:
    if len(old) < len(new):
        return [(was, now) for now, was in _closest(new, old, lambda kernel: -badness(kernel))]
    ranked = _closest(old, new, badness)
    # Where each file has one of them, it is the better guide, as long as it leads to the same verdict.
    by_file = {kernel.file: kernel for kernel in old}
    if len(old) == len(new) == len(by_file) > 1 and by_file.keys() == {kernel.file for kernel in new}:
        filed = [(by_file[kernel.file], kernel) for kernel in new]
        if len({any(badness(now) > badness(was) for was, now in pairs) for pairs in (ranked, filed)}) == 1:
            return filed
    return ranked


def _closest(many: list[Profile], few: list[Profile], value: _Badness) -> list[Pair]:
    """Each of `few` with the least of `many` that is no less than it, as far as there are any to spare."""
    many, few = (sorted(side, key=lambda kernel: (value(kernel), kernel.name, kernel.source)) for side in (many, few))
    pairs, skipped = [], 0
    for index, kernel in enumerate(few):
        while skipped < len(many) - len(few) and value(many[index + skipped]) < value(kernel):
            skipped += 1
        pairs.append((many[index + skipped], kernel))
    return pairs
