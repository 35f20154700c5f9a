"""Spreading the work on a large library over several processes. The results are those of one process, in order."""

import mmap
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, TypeVar

from hsamd.api.entries import CodeObject, Entry
from hsamd.api.scanning import Scan
from hsamd.schemas.errors import Error

if TYPE_CHECKING:
    from hsamd.api.forking import Child

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Entry)
BATCH = 8 << 20
"""In bytes of metadata: some 6,000 kernels, whose work far outweighs a fork."""
WORTH_FORKING, SMALL_NOTE, _MAPPED_FILE = 12 << 20, 8 << 10, 64 << 10


def spread(scan: Scan, function: Callable[[_E], _T], entries: Iterable[_E]) -> Iterator[_T]:
    """`scan.each`, for a function that does nothing but give a result which can be pickled."""
    remaining = iter(entries)
    if scan.processes > 1 and hasattr(os, "memfd_create"):
        yield from scan.each(function, _until_worth_forking(remaining))
        yield from _in_children(scan, function, remaining)
    else:
        yield from scan.each(function, remaining)


def _until_worth_forking(entries: Iterator[_E]) -> Iterator[_E]:
    """Most inputs end first. The others fill the caches meanwhile, which the children inherit."""
    metadata = 0
    while metadata < WORTH_FORKING and (entry := next(entries, None)):
        yield entry
        # Finding an entry, which no child can do for us, is as much work as a small note.
        metadata += max(_metadata_size(entry) - SMALL_NOTE, 0)


def _in_children(scan: Scan, function: Callable[[_E], _T], entries: Iterator[_E]) -> Iterator[_T]:
    children: deque[Child] = deque()
    failure = None

    def oldest_results(is_whole: bool) -> Iterator[_T]:
        with closing(children.popleft()) as child:
            results = child.results() if is_whole else None
            for item in child.items:
                if isinstance(item, Error):
                    scan.report(item)
                else:  # What a child could not do is done again here, and reported.
                    yield from [next(results)] if results else scan.each(function, [item])

    try:
        while not failure:
            batch, failure = _read_ahead(scan, entries)
            if not batch:
                break
            from hsamd.api import forking

            is_full = len(children) >= scan.processes
            is_whole = is_full and children[0].wait()
            children.append(forking.Child(function, batch))
            if is_full:
                yield from oldest_results(is_whole)
        while children:
            yield from oldest_results(children[0].wait())
    finally:
        for child in children:
            child.close()
    if failure:
        scan.raise_unreported()
        raise failure


def _read_ahead(scan: Scan, entries: Iterator[_E]) -> tuple[list[_E | Error], Error | None]:
    """A batch with the damage between its entries, and the error that ended the entries, if one did."""
    batch: list[_E | Error] = []
    scan.held, weight = batch, 0
    try:
        while weight < BATCH and (entry := next(entries, None)):
            batch.append(entry)
            # While it waits, an entry holds memory or an open file.
            is_mapped = isinstance(entry._found.data.obj, mmap.mmap)
            weight += _metadata_size(entry) + (_MAPPED_FILE if is_mapped else max(entry.size // 8, SMALL_NOTE))
    except Error as error:
        return batch, error
    finally:
        scan.held = None
    return batch, None


def _metadata_size(entry: Entry) -> int:
    try:
        return sum([len(note.contents) for note in entry.elf.metadata_notes]) if isinstance(entry, CodeObject) else 0
    except Error:  # Whoever reads the notes is going to report it.
        return 0
