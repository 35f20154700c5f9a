"""`list`: what containers hold."""

from collections.abc import Iterator
from typing import NamedTuple

from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.codeobj.containers.storage import storage_of
from hsamd.io.filters import Targets


class EntryRow(NamedTuple):
    source: str
    kind: str
    target: str | None
    version: int | None
    size: int
    kernels: int
    offset: int | None
    """Where its stored bytes, or the compressed bundle with them, start in the innermost file that holds it."""
    stored: int | None
    """The bytes that it takes. Of a stream that it shares, it is given its part by size."""
    compression: str | None
    compiler: str | None


def list_entries(sources: Sources, *, target: Targets = None) -> Iterator[EntryRow]:
    """A row for each piece of GPU code."""
    with start_pass(sources, target) as scan:
        yield from scan.map(_row, scan.items())


def _row(code: Payload) -> EntryRow:
    target = str(code.target) if code.target else None
    size, (offset, ratio, compression) = len(code.data), storage_of(code.node)
    stored = None if ratio is None else round(size * ratio)
    compiler = code.elf.compiler if code.is_code_object else None
    return EntryRow(
        code.source,
        KINDS[code.type],
        target,
        code.version,
        size,
        code.kernel_count,
        offset,
        stored,
        compression,
        compiler,
    )
