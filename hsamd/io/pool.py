"""Forked processes that share out a list of items, and stay some way ahead of their reader. It needs Linux."""

import gc
import os
import pickle
import select
import signal
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from struct import Struct
from typing import Any, NoReturn

_SLOTS, _LEAST_SLOTS_EACH = 72, 6
"""How many results may wait: in all, and for each of many workers."""
_LARGE_BLOCK = 16 << 20
_ORDER, _REPORT = Struct("QQ"), Struct("QQQ")
"""A range of indexes; and an index with the sizes of its result's two parts. A pipe never splits so short a message."""


class Pool:
    """The workers inherit the items. Results wait in files in memory, which are used again and again."""

    def __init__(self, work: Callable[[Any], tuple[bytes, Any]], items: list[Any], weights: list[int]) -> None:
        """An item that is done is replaced with None."""
        self._work, self._items, self._weights = work, items, weights
        self._pids: list[int] = []
        self._descriptors: list[int] = []
        self._slots: list[int] = []
        self._reports = select.poll()

    def results(self, processes: int) -> Iterator[tuple[Any, tuple[bytes, Any] | None]]:
        """Each item with its result, or None if `work` raised or warned. They end early if the system fails us."""
        ready: dict[int, list[int]] = {}
        with suppress(OSError):
            orders = self._start(processes)
            runs = deque(self._runs(processes))
            for index in range(len(self._items)):
                while runs and runs[0].stop <= index + len(self._slots):
                    run = runs.popleft()
                    os.write(orders, _ORDER.pack(run.start, run.stop))
                while index not in ready:
                    for pipe, _ in self._reports.poll():
                        if not (report := os.read(pipe, _REPORT.size)):
                            return
                        number, *sizes = _REPORT.unpack(report)
                        ready[number] = sizes
                (text_size, rest_size), slot = ready.pop(index), self._slots[index % len(self._slots)]
                text, rest = os.pread(slot, text_size, 0), os.pread(slot, rest_size, text_size)
                yield self._take(index), (text, pickle.loads(rest)) if rest else None

    def _runs(self, processes: int) -> Iterator[range]:
        """Neighbours have much in common, so one worker gets many; near the end fewer, or others would idle."""
        start, weight, left = 0, 0, sum(self._weights)
        for stop, one in enumerate(self._weights, 1):
            weight += one
            is_longest = stop - start >= len(self._slots) // (processes + 1)
            if is_longest or 2 * processes * weight >= left or stop == len(self._weights):
                yield range(start, stop)
                start, weight, left = stop, 0, left - weight

    def _take(self, index: int) -> Any:
        item, self._items[index] = self._items[index], None
        return item

    def _start(self, processes: int) -> int:
        # Once glibc has freed so large a block, it keeps smaller ones for the next result. That saves most page faults.
        bytes(_LARGE_BLOCK)
        for _ in range(max(_SLOTS, _LEAST_SLOTS_EACH * processes)):
            self._descriptors.append(os.memfd_create("hsamd"))
        self._slots = self._descriptors.copy()
        # We keep both ends, so that an order to workers who have died raises no SIGPIPE.
        taking, giving = os.pipe()
        self._descriptors += taking, giving
        # A worker never hears Ctrl-C, which could reach it before it is able to end quietly. `close` ends it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Of other threads: ours only hash, and no worker needs a hash.
                for _ in range(processes):
                    reading, writing = os.pipe()
                    self._descriptors.append(reading)
                    try:
                        if not (pid := os.fork()):
                            self._serve(taking, giving, writing)
                        self._pids.append(pid)
                    finally:
                        os.close(writing)
                    self._reports.register(reading, select.POLLIN)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return giving

    def _serve(self, orders: int, parents_end: int, reports: int) -> NoReturn:
        try:
            os.close(parents_end)  # So the orders end if the parent is killed.
            gc.freeze()  # A collection would copy every inherited page.
            warnings.simplefilter("error")
            while order := os.read(orders, _ORDER.size):
                for index in range(*_ORDER.unpack(order)):
                    os.write(reports, _REPORT.pack(index, *self._do(index)))
        finally:
            os._exit(0)

    def _do(self, index: int) -> tuple[int, int]:
        try:
            text, rest = self._work(self._take(index))
            pickled = pickle.dumps(rest)
        except Exception:  # The parent does it again, and there the cause shows itself.
            return 0, 0
        slot, size = self._slots[index % len(self._slots)], len(text) + len(pickled)
        os.ftruncate(slot, size)
        return (len(text), len(pickled)) if os.pwritev(slot, [text, pickled], 0) == size else (0, 0)

    def close(self) -> None:
        for pid in self._pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        while self._pids:
            with suppress(ChildProcessError):
                os.waitpid(self._pids.pop(), 0)
        while self._descriptors:
            os.close(self._descriptors.pop())
