"""Working on entries in batches, the large ones in other processes. The results are those of a plain loop."""

import mmap
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Generic, TypeVar

from hsamd.api.entries import CodeObject, Entry
from hsamd.io.scan import Scan
from hsamd.schemas.errors import Error

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Entry)
# All in bytes of metadata.
OWN_BATCH = 384 << 10
"""Some 30 small files. Finding them all and then working on them all is a seventh faster than taking turns."""
CHILDS_BATCH = 8 << 20
"""Some 6,000 kernels, whose work far outweighs a fork."""
WORTH_FORKING = 12 << 20
"""Most inputs end first. The others fill the caches meanwhile, which the children inherit."""
FINDING = 8 << 10
"""What it costs to find an entry, which no child can do for us."""
_MAPPED_FILE = 64 << 10


def spread(scan: Scan, function: Callable[[_E], _T], entries: Iterable[_E]) -> Iterator[_T]:
    """`scan.each`, for a function that does nothing but give a result which can be pickled."""
    reader = _Reader(scan, entries)
    can_fork = scan.processes > 1 and hasattr(os, "memfd_create")
    while batch := reader.read(OWN_BATCH):
        yield from scan.each(function, reader.in_turn(batch))
        if can_fork and reader.work_for_children >= WORTH_FORKING:
            yield from _in_children(scan, function, reader)
    if reader.failure:
        scan.raise_unreported()
        raise reader.failure


class _Reader(Generic[_E]):
    """Reads ahead, and holds back the damage that it meets until its turn comes."""

    def __init__(self, scan: Scan, entries: Iterable[_E]) -> None:
        self.scan, self.entries = scan, iter(entries)
        self.work_for_children = 0
        self.failure: Error | None = None
        """What ended the entries."""

    def read(self, limit: int) -> list[_E | Error]:
        batch: list[_E | Error] = []
        self.scan.held, weight = batch, 0
        try:
            while weight < limit and (entry := next(self.entries, None)):
                batch.append(entry)
                size = _metadata_size(entry)
                self.work_for_children += max(size - FINDING, 0)
                # While it waits, an entry holds memory or an open file.
                is_mapped = isinstance(entry._found.data.obj, mmap.mmap)
                weight += size + (_MAPPED_FILE if is_mapped else max(entry.size // 8, FINDING))
        except Error as error:
            self.failure = error
        finally:
            self.scan.held = None
        return batch

    def in_turn(self, batch: Sequence[_E | Error]) -> Iterator[_E]:
        for item in batch:
            if isinstance(item, Error):
                self.scan.report(item)
            else:
                yield item


def _in_children(scan: Scan, function: Callable[[_E], _T], reader: _Reader[_E]) -> Iterator[_T]:
    from hsamd.io.fork import Child

    children: deque[Child] = deque()

    def oldest_results(is_whole: bool) -> Iterator[_T]:
        with closing(children.popleft()) as child:  # What a child could not do is done again here, and reported.
            yield from scan.each(child.next_result if is_whole else function, reader.in_turn(child.items))

    try:
        while batch := reader.read(CHILDS_BATCH):
            is_full = len(children) >= scan.processes
            is_whole = is_full and children[0].wait()
            children.append(Child(function, batch))
            children[-1].start()
            if is_full:
                yield from oldest_results(is_whole)
        while children:
            yield from oldest_results(children[0].wait())
    finally:
        for child in children:
            child.close()


def _metadata_size(entry: Entry) -> int:
    try:
        return sum([len(note.contents) for note in entry.elf.metadata_notes]) if isinstance(entry, CodeObject) else 0
    except Error:  # Whoever reads the notes is going to report it.
        return 0
