"""Clang's offload bundle: a table, then one payload for each target (ClangOffloadBundler.rst)."""

from collections.abc import Iterator
from functools import partial

from hsamd.codeobj.buffers import take
from hsamd.codeobj.containers import Member
from hsamd.codeobj.containers._offload import BUNDLE_MAGIC, TableEntry, device_member, read_table

MAGIC = BUNDLE_MAGIC


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def _table(data: memoryview) -> tuple[list[TableEntry], int]:
    position = 0

    def read(size: int) -> memoryview:
        nonlocal position
        position += size
        return take(data, position - size, size, "the bundle's table")

    return read_table(read), position


def measure(data: memoryview) -> int:
    entries, table_end = _table(data)
    return max(table_end, *(entry.offset + entry.size for entry in entries))


def members(data: memoryview) -> Iterator[Member]:
    missing = []
    for offset, size, entry_id in _table(data)[0]:
        read = partial(take, data, offset, size, f"the entry {entry_id}")
        if size and offset + size > len(data):
            missing.append(read)
        elif size:
            yield from device_member(entry_id, read)
    for read in missing:  # This raises, so that the bundle is not taken for whole when nobody wants the entry.
        read()
