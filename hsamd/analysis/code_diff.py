"""The instructions in which two kernels differ. A shift of address alone is no difference."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from hsamd.analysis.names import demangle
from hsamd.analysis.placeless import Placeless
from hsamd.codeobj.isa.decoder import Decoder
from hsamd.codeobj.isa.instruction import instructions
from hsamd.codeobj.kernel import Function

_CONTEXT = 2
_WINDOW = 200
"""difflib takes quadratic time or worse, so it sees only so many lines at once."""
_Match = tuple[int, int]


class Line(NamedTuple):
    text: str
    """Without a target in the same function."""
    offset: int | None = None
    """None for a function's heading."""
    target: int | None = None
    """The line that it leads to."""


def lines_of(placeless: Placeless, function: Function) -> list[Line]:
    """A kernel's, and then those of each function that it calls. Empty for a GPU whose instructions are not known."""
    lines: list[Line] = []
    if decoder := placeless.program.decoder(function):
        for one in (function, *placeless.callees_of(function)):
            if one is not function:
                lines.append(Line(f"{demangle(one.name)}:"))
            lines += _lines(placeless, decoder, one, len(lines))
    return lines


def _lines(placeless: Placeless, decoder: Decoder, function: Function, first: int) -> Iterator[Line]:
    literals = placeless.literals(function)
    decoded = list(instructions(decoder, bytes(placeless.program.code_of(function))))
    numbers = {one.address: number for number, one in enumerate(decoded, first)}
    for one in decoded:
        target = literal.target if (literal := literals.get(one.address + 4)) else one.target
        before_last_operand = one.text.rpartition(" ")[0]
        if isinstance(target, str):
            yield Line(f"{before_last_operand} <{demangle(target) or 'address'}>", one.address)
        elif target in numbers:
            yield Line(before_last_operand, one.address, numbers[target])
        else:
            yield Line(one.text, one.address)


def differences(old: list[Line], new: list[Line]) -> str:
    """As a unified diff has them. Each instruction comes with its offset in its function."""
    matches = _with_like_targets(old, new, _matches([line.text for line in old], [line.text for line in new]))
    rows: list[tuple[str, list[Line], int]] = []
    old_next = new_next = 0
    for old_at, new_at in [*matches, (len(old), len(new))]:
        rows += [("-", old, at) for at in range(old_next, old_at)] + [("+", new, at) for at in range(new_next, new_at)]
        if new_at < len(new):
            rows.append((" ", new, new_at))
        old_next, new_next = old_at + 1, new_at + 1
    near = {at + step for at, row in enumerate(rows) if row[0] != " " for step in range(-_CONTEXT, _CONTEXT + 1)}
    shown: list[str] = []
    heading, is_apart = "", True
    for at, (sign, lines, number) in enumerate(rows):
        if at in near:
            if is_apart:
                shown.append(f"@@ {heading}".rstrip())
            shown.append(sign + _show(lines, number))
        is_apart = at not in near
        heading = lines[number].text.removesuffix(":") if lines[number].offset is None else heading
    return "".join(line + "\n" for line in shown)


def _show(lines: list[Line], number: int) -> str:
    text, offset, target = lines[number]
    return (
        text
        if offset is None
        else f"{offset:#8x}  {text}" + (f" <{lines[target].offset:#x}>" if target is not None else "")
    )


def _with_like_targets(old: list[Line], new: list[Line], matches: list[_Match]) -> list[_Match]:
    """Two branches are the same if they lead to the same place among the lines that both kernels have."""
    matched = [{match[side] for match in matches} for side in (0, 1)]
    old_places, new_places = (
        list(accumulate((at in own for at in range(len(lines))), initial=0))
        for lines, own in zip((old, new), matched, strict=True)
    )

    def is_alike(was: int | None, now: int | None) -> bool:
        return was == now if was is None or now is None else old_places[was] == new_places[now]

    return [(was, now) for was, now in matches if is_alike(old[was].target, new[now].target)]


def _matches(old: list[str], new: list[str]) -> list[_Match]:
    """The lines that each side has once hold the two in step. The stretches between are matched one by one."""
    matches: list[_Match] = []
    old_at = new_at = 0
    for old_end, new_end in [*_anchors(old, new), (len(old), len(new))]:
        while old_at < old_end and new_at < new_end:
            if old[old_at] == new[new_at]:
                matches.append((old_at, new_at))
                old_at, new_at = old_at + 1, new_at + 1
                continue
            windows = old[old_at : min(old_at + _WINDOW, old_end)], new[new_at : min(new_at + _WINDOW, new_end)]
            found = _matches_in(*windows)
            matches += [(old_at + was, new_at + now) for was, now in found]
            steps = [at + 1 for at in found[-1]] if found else [min(len(one), _WINDOW // 2) for one in windows]
            old_at, new_at = old_at + steps[0], new_at + steps[1]
        matches.append((old_end, new_end))
        old_at, new_at = old_end + 1, new_end + 1
    return matches[:-1]


def _matches_in(old: list[str], new: list[str]) -> list[_Match]:
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return [(was + step, now + step) for was, now, size in blocks for step in range(size)]


def _anchors(old: list[str], new: list[str]) -> list[_Match]:
    """The longest run of such lines that is in the same order on both sides."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {text: at for at, text in enumerate(old) if old_counts[text] == new_counts[text] == 1}
    ends: list[_Match] = []
    before: dict[_Match, _Match | None] = {}
    for match in ((places[text], at) for at, text in enumerate(new) if text in places):
        length = bisect_left(ends, match)
        before[match] = ends[length - 1] if length else None
        ends[length : length + 1] = [match]
    run, last = [], ends[-1] if ends else None
    while last:
        run.append(last)
        last = before[last]
    return run[::-1]
