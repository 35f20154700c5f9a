"""Spreading the work on a large library over several processes. The results are those of one process, in order."""

import mmap
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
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
_LIGHTEST, _MAPPED_FILE = 8 << 10, 64 << 10


def spread(scan: Scan, function: Callable[[_E], _T], entries: Iterable[_E]) -> Iterator[_T]:
    """`scan.each`, for a function that does nothing but give a result which can be pickled."""
    remaining = iter(entries)
    can_fork = scan.processes > 1 and hasattr(os, "memfd_create")
    # The first batch stays here. It is all that most inputs have, and it fills the caches that children inherit.
    yield from scan.each(function, _next_batch(remaining) if can_fork else remaining)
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
            batch, failure = _read_ahead(scan, remaining)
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
    scan.held = batch
    try:
        for entry in _next_batch(entries):
            batch.append(entry)
    except Error as error:
        return batch, error
    finally:
        scan.held = None
    return batch, None


def _next_batch(entries: Iterator[_E]) -> Iterator[_E]:
    weight = 0
    while weight < BATCH and (entry := next(entries, None)):
        weight += _weight(entry)
        yield entry


def _weight(entry: Entry) -> int:
    """Its metadata, and a share for the memory or the open file that it holds while it waits."""
    weight = _MAPPED_FILE if isinstance(entry._found.data.obj, mmap.mmap) else max(entry.size // 8, _LIGHTEST)
    with suppress(Error):
        if isinstance(entry, CodeObject):
            weight += sum(len(note.contents) for note in entry.elf.metadata_notes)
    return weight
