"""Working on entries in batches, and on a large input in other processes. The results are those of a plain loop."""

import mmap
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TypeVar, cast

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.walk import Item
from hsamd.codeobj.elf.records import SHF_EXECINSTR
from hsamd.io.scan import ScanPass
from hsamd.io.workers import Task, can_fork, from_workers
from hsamd.schemas.errors import Error

_T = TypeVar("_T")
# All in bytes of metadata.
OWN_BATCH = 384 << 10
"""Some 30 small files. Finding them all and then working on them all is a seventh faster than taking turns."""
OWN_START = 1 << 20
"""Small inputs end first. The others fill the caches meanwhile, which the workers inherit."""
FINDING = 8 << 10
"""What it costs to find an entry, which no worker can do for us."""
_CODE = 32
"""What a byte of machine code costs while its instructions are still new."""
_MAPPED_FILE = 64 << 10


def parallel_map(
    scan: ScanPass, function: Callable[[Payload], _T], items: Iterable[Item], *, reads_code: bool = False
) -> Iterator[_T]:
    """`scan.map`, for a function that does nothing but give a result which can be pickled."""
    items, work = iter(items), 0
    while batch := _take(items):
        if can_fork(scan.processes):
            work += sum([_work_for_others(item, reads_code) for item in batch])
            if work >= OWN_START:
                yield from _in_workers(scan, function, chain(batch, items), reads_code)
                return
        yield from scan.map(function, batch)


def _take(items: Iterator[Item]) -> list[Item]:
    batch, weight = [], 0
    while weight < OWN_BATCH and (item := next(items, None)):
        batch.append(item)
        if isinstance(item, Payload):
            # While it waits, a payload holds memory or an open file.
            is_mapped = isinstance(item.data.obj, mmap.mmap)
            weight += _metadata_size(item) + (_MAPPED_FILE if is_mapped else max(len(item.data) // 8, FINDING))
    return batch


def _in_workers(
    scan: ScanPass, function: Callable[[Payload], _T], items: Iterable[Item], reads_code: bool
) -> Iterator[_T]:
    def work(item: Item) -> tuple[bytes, tuple[list[_T], set[object]] | None]:
        if not isinstance(item, Payload):
            return b"", None
        result, matched = function(item), scan.kernels.matched
        return (result, ([], matched)) if isinstance(result, bytes) else (b"", ([result], matched))  # no pickled copy

    def adopt(text: bytes, results: list[_T], matched: set[object], item: Payload) -> _T:
        scan.kernels.matched |= matched
        return results[0] if results else cast(_T, text)

    tasks = (
        Task(item, _work_for_others(item, reads_code) // _CODE, item.data.obj if isinstance(item, Payload) else None)
        for item in items
    )
    for item, done in from_workers(work, tasks, scan.processes):
        yield from scan.map(partial(adopt, done[0], *done[1]) if done and done[1] else function, [item])


def _work_for_others(item: Item, reads_code: bool) -> int:
    if not isinstance(item, Payload):
        return 0
    return max(_metadata_size(item) + (_CODE * _code_size(item) if reads_code else 0) - FINDING, 0)


def _metadata_size(payload: Payload) -> int:
    try:
        return sum([len(note.contents) for note in payload.elf.metadata_notes])
    except Error:  # Whoever reads the notes is going to report it.
        return 0


def _code_size(payload: Payload) -> int:
    try:
        return sum([section.size for section in payload.elf.sections if section.flags & SHF_EXECINSTR])
    except Error:
        return 0
