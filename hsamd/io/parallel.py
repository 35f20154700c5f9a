"""Working on entries in batches, the large ones in other processes. The results are those of a plain loop."""

import mmap
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TypeVar

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.walk import Item
from hsamd.codeobj.elf.records import SHF_EXECINSTR
from hsamd.io.scan import ScanPass
from hsamd.schemas.errors import Error

_T = TypeVar("_T")
# All in bytes of metadata.
OWN_BATCH = 384 << 10
"""Some 30 small files. Finding them all and then working on them all is a seventh faster than taking turns."""
CHILDS_BATCH = 8 << 20
"""Some 6,000 kernels, whose work far outweighs a fork."""
WORTH_FORKING = 12 << 20
"""Most inputs end first. The others fill the caches meanwhile, which the children inherit."""
FINDING = 8 << 10
"""What it costs to find an entry, which no child can do for us."""
CODE = 8
"""What a byte of machine code costs while its instructions are still new."""
_MAPPED_FILE = 64 << 10


def parallel_map(
    scan: ScanPass, function: Callable[[Payload], _T], items: Iterable[Item], *, reads_code: bool = False
) -> Iterator[_T]:
    """`scan.map`, for a function that does nothing but give a result which can be pickled."""
    batches = _Batches(items, reads_code)
    can_fork = scan.processes > 1 and hasattr(os, "memfd_create")
    while batch := batches.take(OWN_BATCH):
        yield from scan.map(function, batch)
        if can_fork and batches.work_for_children >= WORTH_FORKING:
            yield from _in_children(scan, function, batches)


class _Batches:
    def __init__(self, items: Iterable[Item], reads_code: bool) -> None:
        self.items, self.reads_code = iter(items), reads_code
        self.work_for_children = 0

    def take(self, limit: int) -> list[Item]:
        batch, weight = [], 0
        while weight < limit and (item := next(self.items, None)):
            batch.append(item)
            if isinstance(item, Payload):
                size = _metadata_size(item)
                code = _code_size(item) if self.reads_code else 0
                self.work_for_children += max(size + CODE * code - FINDING, 0)
                # Code counts for less here, as each child must decode anew what its batch has in common with others.
                weight += code // 2
                # While it waits, a payload holds memory or an open file.
                is_mapped = isinstance(item.data.obj, mmap.mmap)
                weight += size + (_MAPPED_FILE if is_mapped else max(len(item.data) // 8, FINDING))
        return batch


def _in_children(scan: ScanPass, function: Callable[[Payload], _T], batches: _Batches) -> Iterator[_T]:
    from hsamd.io.fork import Child

    children: deque[Child] = deque()

    def oldest_results(is_whole: bool) -> Iterator[_T]:
        with closing(children.popleft()) as child:  # What a child could not do is done again here, and reported.
            yield from scan.map(child.next_result if is_whole else function, child.items)

    try:
        while batch := batches.take(CHILDS_BATCH):
            is_full = len(children) >= scan.processes
            is_whole = is_full and children[0].wait()
            children.append(Child(function, batch, scan.kernels.matched))
            children[-1].start()
            if is_full:
                yield from oldest_results(is_whole)
        while children:
            yield from oldest_results(children[0].wait())
    finally:
        for child in children:
            child.close()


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
