"""Where the bytes of GPU code go, and what a repack would save."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple
from zlib import crc32

from hsamd.analysis.names import demangle, template_of
from hsamd.codeobj.containers.compressed_bundle import zstd_stream
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.storage import storage_of
from hsamd.codeobj.file_types import FileType
from hsamd.codeobj.kernel import Program
from hsamd.codeobj.pieces import chunks_of, size_of
from hsamd.schemas.gpu.table import PROCESSORS
from hsamd.schemas.gpu.target import Target

Grouping = Literal["target", "library", "template", "kernel"]
_SLICES, _SAMPLED_SHARE, _LEAST_SLICE = 4, 8, 1 << 15
_REWRITTEN = (FileType.ELF, FileType.COFF, FileType.BUNDLE, FileType.COMPRESSED_BUNDLE)


class SizeRow(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]
    """Of code objects for a target or a library, else of kernels."""
    size: int
    """Unpacked. For a template or a kernel, of the machine code alone."""
    stored: int
    duplicate: int
    """The part of `size` that repeats, byte for byte, an earlier code object or kernel."""


class Sizes(NamedTuple):
    rows: list[SizeRow]
    """The largest first."""
    total: SizeRow
    saved_by_compressing: int
    """An estimate from samples, which tends to be too low."""
    saved_by_keeping: dict[str, int]
    """For each GPU, if it alone were kept."""


class Measure(NamedTuple):
    """Of one payload."""

    parts: list[tuple[str, int, int]]
    """Name, size and checksum."""
    size: int
    ratio: float
    target: Target | None
    is_removable: bool
    plain_bundle: str | None
    sample: bytes


def measure(by: Grouping, payload: Payload) -> Measure:
    node, data = payload.node, payload.data
    if by in ("target", "library"):
        name = str(payload.target or "no stated GPU") if by == "target" else node.library.source
        parts = [(name, len(data), _checksum(data))]
    else:
        label = template_of if by == "template" else demangle
        kernels = Program(payload.elf).kernels_by_symbol() if payload.is_code_object else []
        parts = [(label(one.name), len(code := one.code), crc32(code)) for one in kernels]
    lineage = list(node.lineage())
    is_in_data = any(one.member.role == "data" for one in lineage)
    is_bundled = node.member.role == "code" and node.library.type in _REWRITTEN and not is_in_data
    bundle = node.parent if is_bundled and node.parent and node.parent.type is FileType.BUNDLE else None
    is_removable = is_bundled or node.library.type not in _REWRITTEN
    ratio = storage_of(node).ratio or 1
    return Measure(
        parts,
        len(data),
        ratio,
        payload.target,
        is_removable,
        bundle.source if bundle else None,
        _sample(data) if bundle else b"",
    )


def _checksum(data: memoryview) -> int:
    checksum = 0
    for chunk in chunks_of([data]):
        checksum = crc32(chunk, checksum)
    return checksum


def _sample(data: memoryview) -> bytes:
    """From the same relative places in each entry, where the code for one GPU is most like that for the next."""
    size = max(len(data) // (_SLICES * _SAMPLED_SHARE), _LEAST_SLICE)
    step = max(len(data) // _SLICES, size)
    return b"".join(data[start : start + size] for start in range((step - size) // 2, len(data), step))


def add_up(measures: Iterable[Measure]) -> Sizes:
    sums: dict[str, list[float]] = defaultdict(lambda: [0, 0, 0, 0])
    seen: set[tuple[int, int]] = set()
    removable = Counter[Target]()
    saved = 0.0
    for bundle in _by_bundle(measures):
        for one in bundle:
            for name, size, checksum in one.parts:
                for index, amount in enumerate((1, size, size * one.ratio, size * ((size, checksum) in seen))):
                    sums[name][index] += amount
                seen.add((size, checksum))
            if one.target:
                removable[one.target] += round(one.size * one.ratio) * one.is_removable
        if sample := [one.sample for one in bundle if one.sample]:
            ratio = size_of(zstd_stream(sample)) / size_of(sample)
            saved += sum(one.size * max(one.ratio - ratio, 0) for one in bundle)
    rows = [SizeRow(name, *map(round, figures)) for name, figures in sums.items()]
    rows.sort(key=lambda row: (-row.size, row.name))
    total = SizeRow("total", *(sum(column) for column in zip((0, 0, 0, 0), *(row[1:] for row in rows), strict=True)))
    return Sizes(rows, total, round(saved), _saved_by_keeping(removable))


def _by_bundle(measures: Iterable[Measure]) -> Iterator[list[Measure]]:
    for bundle, group in groupby(measures, key=lambda one: one.plain_bundle):
        members = list(group)
        yield from [members] if bundle else ([one] for one in members)


def _saved_by_keeping(removable: Counter[Target]) -> dict[str, int]:
    gpus = [PROCESSORS[name] for name in sorted({target.processor for target in removable} & PROCESSORS.keys())]
    kept = {gpu.name: (gpu.name, gpu.family) for gpu in gpus}
    return {gpu: sum(size for target, size in removable.items() if target.processor not in kept[gpu]) for gpu in kept}
