"""Does tasks in forked workers, and gives the results in order. A worker takes many, so its caches stay warm."""

import mmap
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Generic, NamedTuple, TypeVar

_T = TypeVar("_T")
_R = TypeVar("_R")
# In the tasks' own weights, which are bytes of machine code.
OWN_START = 32 << 10
"""So the first lines come at once, and the workers inherit the tables that this loads."""
WORTH_FORKING = 128 << 10
_MOST_HELD = 128 << 20
"""The bytes that waiting tasks may keep in memory. New workers start with cold caches, so it is generous."""
_MAPPED_FILE = _MOST_HELD // 200
"""It holds no memory, but a file descriptor."""
_TASK = 2 << 10


class Task(NamedTuple, Generic[_T]):
    item: _T
    weight: int
    buffer: object
    """What the item keeps alive. Tasks in a row may share it."""


def can_fork(processes: int) -> bool:
    return processes > 1 and hasattr(os, "memfd_create")


def in_order(
    work: Callable[[_T], tuple[bytes, _R]], tasks: Iterable[Task[_T]], processes: int
) -> Iterator[tuple[_T, bytes, _R]]:
    """Each item with what `work` gives for it, which must have no other effect. The second value must pickle."""
    tasks, weight = iter(tasks), 0
    for task in tasks:
        yield task.item, *work(task.item)
        weight += task.weight
        if weight >= OWN_START and can_fork(processes):
            break
    for item, done in from_workers(work, tasks, processes):
        yield item, *(done or work(item))


def from_workers(
    work: Callable[[_T], tuple[bytes, _R]], tasks: Iterator[Task[_T]], processes: int
) -> Iterator[tuple[_T, tuple[bytes, _R] | None]]:
    """None leaves an item to the caller: forking did not pay, or the worker met an error or a remark."""
    coming = _Batch(tasks)
    while batch := coming.complete():
        coming, finished = _Batch(tasks), 0
        items, weights = [task.item for task in batch], [task.weight for task in batch]
        if len(batch) > 1 and sum(weights) >= WORTH_FORKING:
            from hsamd.io.pool import Pool

            batch.clear()  # So that an item which is done frees its memory, here and in the workers.
            with closing(Pool(work, items, weights)) as pool:
                for item, done in pool.results(processes):
                    yield item, done
                    finished += 1
                    coming.grow()  # Unpacking the next batch should not leave the workers idle.
        yield from ((item, None) for item in items[finished:])
        del batch, items


class _Batch(Generic[_T]):
    """The tasks that one set of workers inherits."""

    def __init__(self, source: Iterator[Task[_T]]) -> None:
        self._source, self._held = source, 0
        self._tasks: list[Task[_T]] = []

    def grow(self) -> bool:
        """Takes one more task, if there is one and there is room."""
        tasks = self._tasks
        is_full = self._held >= _MOST_HELD and tasks[-1].buffer is not tasks[0].buffer
        if is_full or not (task := next(self._source, None)):
            return False
        self._held += _TASK
        if task.buffer is not None and (not tasks or task.buffer is not tasks[-1].buffer):
            is_mapped = isinstance(task.buffer, mmap.mmap)
            self._held += _MAPPED_FILE if is_mapped else memoryview(task.buffer).nbytes  # type: ignore[arg-type]
        tasks.append(task)
        return True

    def complete(self) -> list[Task[_T]]:
        while self.grow():
            pass
        return self._tasks
