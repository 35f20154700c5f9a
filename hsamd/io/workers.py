"""Turns tasks into much text, in order. Forked workers take one task after another, so their caches stay warm."""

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


def in_order(
    work: Callable[[_T], tuple[bytes, _R]], tasks: Iterable[Task[_T]], processes: int
) -> Iterator[tuple[_T, bytes, _R]]:
    """Each item with what `work` gives for it, which must have no other effect. The second value must pickle."""
    tasks, done = iter(tasks), 0
    for task in tasks:
        yield task.item, *work(task.item)
        done += task.weight
        if done >= OWN_START and processes > 1 and hasattr(os, "memfd_create"):
            break
    while batch := _take(tasks):
        items, finished = [task.item for task in batch], 0
        if len(batch) > 1 and sum(task.weight for task in batch) >= WORTH_FORKING:
            from hsamd.io.pool import Pool

            with closing(Pool(work, items)) as pool:
                for text, rest in pool.results(processes):
                    yield items[finished], text, rest
                    finished += 1
        for item in items[finished:]:  # If a worker failed, the cause shows itself here.
            yield item, *work(item)
        del batch, items


def _take(tasks: Iterator[Task[_T]]) -> list[Task[_T]]:
    batch: list[Task[_T]] = []
    held = 0
    for task in tasks:
        held += _TASK
        if task.buffer is not None and (not batch or task.buffer is not batch[-1].buffer):
            held += _MAPPED_FILE if isinstance(task.buffer, mmap.mmap) else memoryview(task.buffer).nbytes  # type: ignore[arg-type]
        batch.append(task)
        if held >= _MOST_HELD and len(batch) > 1 and task.buffer is not batch[0].buffer:
            break
    return batch
