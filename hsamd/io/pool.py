"""Forked processes that share out a list of items, and stay a few results ahead of their reader. It needs Linux."""

import gc
import os
import pickle
import select
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from struct import Struct
from typing import Any, NoReturn

_AHEAD = 6
"""Results for each worker."""
_ORDER, _REPORT = Struct("Q"), Struct("QQQ")
"""An item's index; and that with the sizes of its result's two parts. A pipe never splits so short a message."""


class Pool:
    """The workers inherit the items. Results wait in files in memory, which are used again and again."""

    def __init__(self, work: Callable[[Any], tuple[bytes, Any]], items: Sequence[Any]) -> None:
        self._work, self._items = work, items
        self._pids: list[int] = []
        self._descriptors: list[int] = []
        self._slots: list[int] = []
        self._reports = select.poll()

    def results(self, processes: int) -> Iterator[tuple[bytes, Any]]:
        """In order. They end early if the system refuses something, or a worker fails."""
        ready: dict[int, list[int]] = {}
        ordered = 0
        with suppress(OSError):
            orders = self._start(processes)
            for index in range(len(self._items)):
                while ordered < min(index + len(self._slots), len(self._items)):
                    os.write(orders, _ORDER.pack(ordered))
                    ordered += 1
                while index not in ready:
                    for pipe, _ in self._reports.poll():
                        if not (report := os.read(pipe, _REPORT.size)):
                            return
                        number, *sizes = _REPORT.unpack(report)
                        ready[number] = sizes
                (text_size, rest_size), slot = ready.pop(index), self._slots[index % len(self._slots)]
                yield os.pread(slot, text_size, 0), pickle.loads(os.pread(slot, rest_size, text_size))

    def _start(self, processes: int) -> int:
        for _ in range(_AHEAD * processes):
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
                (index,) = _ORDER.unpack(order)
                text, rest = self._work(self._items[index])
                pickled = pickle.dumps(rest)
                if os.pwritev(self._slots[index % len(self._slots)], [text, pickled], 0) < len(text) + len(pickled):
                    break
                os.write(reports, _REPORT.pack(index, len(text), len(pickled)))
        finally:
            os._exit(0)

    def close(self) -> None:
        for pid in self._pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        while self._pids:
            with suppress(ChildProcessError):
                os.waitpid(self._pids.pop(), 0)
        while self._descriptors:
            os.close(self._descriptors.pop())
