"""`list`: what containers hold."""

from collections.abc import Iterator
from typing import NamedTuple

from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.io.filters import Targets


class EntryRow(NamedTuple):
    source: str
    kind: str
    target: Targets
    version: int | None
    size: int
    kernels: int


def list_entries(sources: Sources, *, target: Targets = None) -> Iterator[EntryRow]:
    """A row for each piece of GPU code."""
    with start_pass(sources, target) as scan:
        yield from scan.map(_row, scan.items())


def _row(code: Payload) -> EntryRow:
    target = str(code.target) if code.target else None
    return EntryRow(code.source, KINDS[code.type], target, code.version, len(code.data), code.kernel_count)
