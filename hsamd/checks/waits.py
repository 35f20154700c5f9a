"""Finds registers that are read or overwritten while the load that fills them may still be under way."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from heapq import heappop, heappush
from itertools import accumulate, pairwise
from typing import NamedTuple

from hsamd.checks.counters import LDS_CONTENTS, Effect, effect_of, limits
from hsamd.codeobj.isa import registers
from hsamd.codeobj.isa.code import CONTROL, Code, Reader
from hsamd.codeobj.isa.decoder import Decoder
from hsamd.codeobj.isa.flow import successors
from hsamd.codeobj.isa.forms import Flow
from hsamd.schemas.errors import remark

_MOST_PENDING = 256
"""Further loads are not followed. No counter goes beyond 63, so real code stays far below this."""
_WORK_PER_INSTRUCTION = 100
"""Compiled code typically needs a few."""
_UNORDERED = -1 << 40
"""The age of a load that later ones say nothing about."""

Load = tuple[int, str]
"""An instruction's index, and a counter that it raised."""
Ages = dict[Load, int]
"""The loads under way, each with the fewest ordered events that have followed it on its counter, along any path."""


class EarlyRead(NamedTuple):
    """The instruction at `offset` reads `registers` with no sure wait on `counter` for the one at `load`.

    Without registers, it is a barrier, and the other is a store to LDS.
    """

    offset: int
    registers: tuple[str, ...]
    load: int
    counter: str
    overwrites: bool = False
    """It writes them instead, and the load may then replace its result."""


def early_reads(code: Code, far_jumps: Mapping[int, int], *, tg_split: bool = False) -> list[EarlyRead]:
    """For a kernel or a function that starts at offset 0, in the order of the code. `tg_split` is the descriptor's."""
    return _Walk(code, far_jumps, tg_split).findings() if code.data else []


@cache
def _reader(decoder: Decoder, tg_split: bool) -> Reader[Effect]:
    return Reader(decoder, partial(effect_of, decoder.isa, tg_split))


class _Walk:
    """Instructions are known by their indexes, and blocks by their first instructions."""

    def __init__(self, code: Code, far_jumps: Mapping[int, int], tg_split: bool) -> None:
        self.code, self.far_jumps = code, far_jumps
        self.effects = _reader(code.decoder, tg_split).described(code.data)[1]
        self.offsets = [0, *accumulate(map(len, code.encodings))]
        self.work_left = _WORK_PER_INSTRUCTION * len(self.effects)
        self.early: dict[int, tuple[Load, set[int]]] = {}
        """By reader: the load that it should have waited for, and every load that was under way."""

    def findings(self) -> list[EarlyRead]:
        self._settle()
        if self.work_left < 0:
            remark("a function's flow is so tangled that its waits were checked only within each block")
        found: list[EarlyRead] = []
        explained: set[int] = set()
        for index, ((load, counter), under_way) in sorted(self.early.items()):
            # A wait that is missing before a branch shows in each arm.
            if load not in explained:
                effect = self.effects[index]
                clash = effect.clash(self.effects[load], counter)
                overwrites = not clash & effect.reads
                names = registers.names((clash if overwrites else clash & effect.reads) & ~LDS_CONTENTS)
                found.append(EarlyRead(self.offsets[index], names, self.offsets[load], counter, overwrites))
            explained |= under_way
        return found

    def _blocks(self) -> Iterator[tuple[int, tuple[int, list[int], bool]]]:
        """Each with its end, the blocks that can follow it, and whether it ends in a call."""
        code, offsets = self.code, self.offsets
        exits = {}
        for offset in code.find(CONTROL):
            last = code.at(offset)
            following = successors(code, offset, last, self.far_jumps)
            exits[offset + len(last.encoding)] = following, last.form.flow is Flow.CALL
        bounds = sorted({0, offsets[-1], *exits, *(start for following, _ in exits.values() for start in following)})
        indexes = {offset: bisect_left(offsets, offset) for offset in bounds}
        for start, stop in pairwise(bounds):
            following, calls = exits.get(stop) or ([stop] if stop < offsets[-1] else [], False)
            yield indexes[start], (indexes[stop], [indexes[offset] for offset in following], calls)

    def _settle(self) -> None:
        """Goes through the blocks in sweeps, until what is under way at their starts no longer changes."""
        blocks = dict(self._blocks())
        entries: dict[int, Ages] = {0: {}}
        waiting, queued = [(0, 0)], {0}
        while waiting:
            sweep, start = heappop(waiting)
            queued.remove(start)
            stop, following, calls = blocks[start]
            ages = self._through(start, stop, entries[start] if self.work_left > 0 else {})
            self.work_left -= stop - start + len(entries[start]) + len(ages)
            # A callee waits for everything on entry, and again before it returns.
            # Flow that is too tangled to settle in time is checked a block at a time.
            if calls or self.work_left < 0:
                ages = {}
            for block in following:
                if _join(entries, block, ages) and block not in queued:
                    queued.add(block)
                    heappush(waiting, (sweep + (block <= start), block))

    def _through(self, start: int, stop: int, ages: Ages) -> Ages:
        effects = self.effects
        # To age all of a counter's loads in one step, its clock goes on: a load's age is its entry plus the clock.
        pending = dict(ages)
        clocks: dict[str, int] = defaultdict(int)
        unfilled = self._unfilled(pending)
        for index, (waits, _, uses, events, fills, _) in enumerate(effects[start:stop], start):
            if waits and pending:
                self.work_left -= len(pending)
                for counter, count in waits.items():
                    least = count - clocks[counter] if count else 2 * _UNORDERED
                    pending = {load: age for load, age in pending.items() if age < least or load[1] != counter}
                unfilled = self._unfilled(pending)
            if uses & unfilled:
                # A load is done once its counter could not hold it beside all that came later.
                self.work_left -= len(pending)
                most = limits(self.code.decoder.isa)
                pending = {load: age for load, age in pending.items() if age + clocks[load[1]] < most[load[1]]}
                unfilled = self._unfilled(pending)
                if culprits := [load for load in pending if effects[index].clash(effects[load[0]], load[1])]:
                    self.early.setdefault(index, (max(culprits), {load for load, _ in pending}))
                    # Go on as if a full wait stood here, or the rest of what it covers would be reported too.
                    pending, unfilled = {}, 0
            if events:
                for counter, is_ordered in events:
                    clocks[counter] += is_ordered
                    if fills and len(pending) < _MOST_PENDING:
                        pending[index, counter] = -clocks[counter] if is_ordered else _UNORDERED
                        unfilled |= fills
        return {load: age if age == _UNORDERED else age + clocks[load[1]] for load, age in pending.items()}

    def _unfilled(self, pending: Ages) -> int:
        unfilled = 0
        for load, _ in pending:
            unfilled |= self.effects[load].fills
        return unfilled


def _join(entries: dict[int, Ages], block: int, ages: Ages) -> bool:
    """Adds a path to a block. True if that tells something new."""
    known = entries.get(block)
    if known is None:
        entries[block] = ages
        return True
    news = {load: age for load, age in ages.items() if load not in known or age < known[load]}
    if news:
        entries[block] = known | news
    return bool(news)
