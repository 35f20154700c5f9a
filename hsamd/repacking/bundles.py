"""Rewriting one bundle, or several that lie back to back."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from hsamd.checks.fit.code import bounds_of
from hsamd.codeobj.buffers import gather, skip_zeros
from hsamd.codeobj.containers.bundle import HOST_ID, PAGE, Bundle, lay_out
from hsamd.codeobj.containers.compressed_bundle import CompressedBundle, best_version, compress_bundle
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.codeobj.containers.tree import Member, Node
from hsamd.codeobj.fatbin.image import Moved, UnknownLayout, require
from hsamd.codeobj.file_types import FileType, describe, identify
from hsamd.codeobj.pieces import Piece, ahead, chunks_of, digest_of, is_same, size_of
from hsamd.repacking.job import Job
from hsamd.schemas.errors import CheckError, InputError, located
from hsamd.schemas.gpu import releases
from hsamd.schemas.gpu.releases import Bound
from hsamd.schemas.metadata.document import round_up

AnyBundle = Bundle | CompressedBundle
BUNDLES: dict[FileType, type[AnyBundle]] = {FileType.BUNDLE: Bundle, FileType.COMPRESSED_BUNDLE: CompressedBundle}


def _open(data: memoryview) -> AnyBundle:
    """The bundle that `data` starts with."""
    kind = BUNDLES.get(identify(data))
    if kind is None:
        raise InputError(f"damaged: expected a bundle, but it is {describe(data)}")
    size = kind(data).measure()
    bundle = kind(data[:size])
    if size > len(data):
        list(bundle.members())  # It raises and says what is missing, so that a cut bundle is not copied as it is.
    return bundle


class BundlePlan:
    """What becomes of one bundle."""

    def __init__(self, job: Job, node: Node, offset: int, bundle: AnyBundle) -> None:
        self.job, self.node, self.offset, self.bundle = job, node, offset, bundle
        self.table = bundle.table()
        self.kept = {entry.position for entry in job.kept_entries(self.table)}
        self.was_compressed = isinstance(bundle, CompressedBundle)
        self.is_compressed = self.was_compressed if job.compress is None else job.compress
        self.is_edited = job.has_edits_in(node.source + "!")
        self.has_new_entries = len(self.kept) < len(self.table) or self.is_edited
        self._digests: dict[int, bytes] = {}
        """By position, of new code and of what would have to be unpacked again to be compared."""

    @property
    def is_changed(self) -> bool:
        if self.has_new_entries or self.is_compressed != self.was_compressed:
            return True
        return bool(self.job.compress) and isinstance(self.bundle, CompressedBundle) and not self.bundle.has_best_header

    @property
    def has_code(self) -> bool:
        return any(entry.role == "code" and entry.size for entry in self.table)

    @property
    def keeps_code(self) -> bool:
        return any(entry.role == "code" and entry.size and entry.position in self.kept for entry in self.table)

    @property
    def keeps_anything(self) -> bool:
        """The host's bytes and another vendor's count too."""
        return any(entry.size and entry.position in self.kept for entry in self.table)

    def read(self, runtime: Bound | None) -> list[Piece]:
        """The new bundle before any compression."""
        self.job.on_progress(self.node.source)
        entries: dict[int, tuple[str, memoryview]] = {}
        views: dict[tuple[int, int], memoryview] = {}
        for node in self._entries():
            entry = node.member
            if entry.position not in self.kept:
                continue
            with located(node.source):
                if (place := (entry.offset, entry.size)) not in views:
                    views[place] = self.bundle.read(entry) if entry.size else memoryview(b"")
                data = views[place]
                payload = _payload(node, data)
            if payload and node.source in self.job.edits:
                payload = Payload(node, payload.type, data := self.job.edit(payload))
            if self.was_compressed or node.source in self.job.edits:
                self._digests[entry.position] = digest_of([data])
            if payload and (self.was_compressed or self.is_compressed):
                with located(node.source):
                    self._note_bounds(payload, runtime)
            entries[entry.position] = str(entry.id), data
        offsets = [entry.offset for entry in self.table if entry.size]
        alignment = PAGE if all(offset % PAGE == 0 for offset in offsets) else 8
        return lay_out([entries[position] for position in sorted(entries)] or [(HOST_ID, memoryview(b""))], alignment)

    def _entries(self) -> Iterator[Node]:
        with located(self.node.source):
            yield from self.node.adopt(self.bundle.members())

    def _note_bounds(self, payload: Payload, runtime: Bound | None) -> None:
        header = best_version(max(entry.offset + entry.size for entry in self.table)) if self.is_compressed else None
        bounds = bounds_of(payload, header)
        self.job.bounds.update(bounds)
        if self.job.check and runtime and header and not self.was_compressed:
            for bound in set(bounds) - set(bounds_of(payload, None)):
                if releases.together([runtime, bound]).is_impossible:
                    raise CheckError(f"its own runtime could not load it: {bound}, but only {runtime}")

    def finish(self, plain: list[Piece] | None) -> list[Piece]:
        """It may run in a thread."""
        if plain is None:
            return [self.bundle.data]
        if isinstance(self.bundle, CompressedBundle) and self.is_compressed and not self.has_new_entries:
            return self.bundle.with_best_header()
        return compress_bundle(plain) if self.is_compressed else plain

    def verify(self, data: memoryview) -> None:
        """`data` starts with the new bundle."""
        source = self.node.source
        if not self.is_changed:
            require(is_same([self.bundle.data], data[: len(self.bundle.data)]), source)
            return
        new, in_order = _open(data), attrgetter("position")
        require(isinstance(new, CompressedBundle) == self.is_compressed, source)
        expected = sorted((entry for entry in self.table if entry.position in self.kept), key=in_order)
        ids = [entry.id for entry in sorted(new.table(), key=in_order)]
        require(ids == ([entry.id for entry in expected] or [HOST_ID]), source)
        for entry in new.members() if expected else ():
            was, written = expected[entry.position], new.read(entry) if entry.size else b""
            if was.position in self._digests:
                require(digest_of([written]) == self._digests[was.position], f"{source}: {entry.id}")
            else:
                require(is_same([self.bundle.read(was)] if was.size else [], written), f"{source}: {entry.id}")


def _payload(node: Node, data: memoryview) -> Payload | None:
    """Damage is refused, and not copied."""
    if node.member.role != "code" or not data:
        return None
    if (file_type := identify(data)) not in KINDS:
        raise InputError(f"damaged: expected GPU code, but it is {describe(data)}")
    return Payload(node, file_type, data)


def plan_bundles(job: Job, node: Node, data: memoryview) -> list[BundlePlan]:
    """For bundles with only zeros between them. Their sources are those that a scan gives."""
    found: list[tuple[int, AnyBundle]] = []
    offset = skip_zeros(data, 0)
    while offset < len(data):
        if identify(data[offset:]) in (FileType.CODE_OBJECT, FileType.OFFLOAD_BINARY):
            raise UnknownLayout(f"it has {describe(data[offset:])} among its bundles")
        with located(f"{node.source}[{len(found)}]" if found else node.source):
            found.append((offset, bundle := _open(data[offset:])))
        offset = skip_zeros(data, offset + len(bundle.data))
    plans = []
    for index, (offset, bundle) in enumerate(found):
        inner = (
            node if len(found) == 1 else Node(Member.plain(f"[{index}]", "adjacent", offset, len(bundle.data)), node)
        )
        with located(inner.source):
            plans.append(BundlePlan(job, inner, offset, bundle))
    return plans


class Packed(NamedTuple):
    pieces: list[Piece]
    moves: dict[int, Moved]


def pack(plans: Sequence[BundlePlan], runtime: Bound | None = None) -> Packed:
    """Each bundle starts on a page."""
    moves: dict[int, Moved] = {}

    def pieces(bundles: Iterator[list[Piece]]) -> Iterator[Piece]:
        end = 0
        for plan, bundle in zip(plans, bundles, strict=True):
            moves[plan.offset] = moved = Moved(round_up(end, PAGE), size_of(bundle))
            yield from (bytes(moved.offset - end), *bundle)
            end = moved.offset + moved.size

    tasks = (partial(plan.finish, plan.read(runtime) if plan.is_changed else None) for plan in plans)
    if any(plan.is_changed and (plan.was_compressed or plan.is_compressed or plan.is_edited) for plan in plans):
        return Packed([gather(chunks_of(pieces(ahead(tasks))))], moves)
    return Packed(list(pieces(task() for task in tasks)), moves)


def verify_all(checks: Sequence[tuple[BundlePlan, memoryview]]) -> None:
    tasks = (partial(plan.verify, data) for plan, data in checks)
    is_heavy = any(plan.is_changed and (plan.is_compressed or plan.was_compressed) for plan, _ in checks)
    for _ in ahead(tasks) if is_heavy else (task() for task in tasks):
        pass
