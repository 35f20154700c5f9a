"""What becomes of one file: it is rewritten, left out, or stays as it is."""

from collections.abc import Callable, Iterator
from functools import partial

from hsamd.codeobj.containers.bundle import PAGE
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.codeobj.containers.tree import Member, Node
from hsamd.codeobj.containers.walk import MAX_DEPTH, Walker, formats, holds_more_code
from hsamd.codeobj.fatbin.elf_image import ElfImage
from hsamd.codeobj.fatbin.image import UnknownLayout, require
from hsamd.codeobj.fatbin.pe_image import PeImage
from hsamd.codeobj.file_types import FileType, identify
from hsamd.codeobj.pieces import is_same, size_of, zeros
from hsamd.repacking.archives import LEFT_OUT, Outcome, rewrite_zip
from hsamd.repacking.bundles import BUNDLES, BundlePlan, pack, plan_bundles, verify_all
from hsamd.repacking.job import Job, RepackedPart, Rewritten
from hsamd.schemas.errors import Error, InputError, NotSupportedError, located
from hsamd.schemas.gpu import releases

_IMAGES: dict[FileType, type[ElfImage | PeImage]] = {FileType.ELF: ElfImage, FileType.COFF: PeImage}
_KERNEL_FILES = (FileType.CODE_OBJECT, FileType.AOTRITON_ARCHIVE, FileType.SQLITE, FileType.KPACK, FileType.COMPRESSED)
"""They hold nothing but GPU code, and so can be left out whole."""
REWRITABLE = (*BUNDLES, *_IMAGES, FileType.ZIP, FileType.CODE_OBJECT)


def rewrite_file(job: Job, node: Node, data: memoryview, *, may_leave_out: bool = True) -> Outcome:
    file_type = identify(data)
    if file_type is FileType.ZIP:
        if len(list(node.lineage())) > MAX_DEPTH:
            raise InputError(f"{node.source}: containers are nested more than {MAX_DEPTH} deep")
        return rewrite_zip(job, node, data, partial(rewrite_file, job))
    if file_type in _IMAGES:
        return _rewrite_host(job, node, data, _IMAGES[file_type])
    if file_type is FileType.OTHER_ARCHIVE:
        job.untouched.append(RepackedPart(node.source, len(data), "hsamd cannot open this kind of archive"))
        return None
    reason = f"hsamd does not rewrite {file_type.value}"
    if file_type in BUNDLES:
        try:
            return _rewrite_bundles(job, node, data, may_leave_out)
        except UnknownLayout as cause:
            reason = str(cause)
    if file_type is FileType.CODE_OBJECT and node.source in job.edits and not holds_more_code(data):
        with located(node.source):
            payload = Payload(node, file_type, data)
        if job.keeps(payload.target):
            new = job.edit(payload)
            return Rewritten([new], lambda written: require(is_same([new], written), node.source))
    return _leave(job, node, data, reason, may_leave_out=may_leave_out and file_type in _KERNEL_FILES)


def _rewrite_bundles(job: Job, node: Node, data: memoryview, may_leave_out: bool) -> Outcome:
    plans = plan_bundles(job, node, data)
    if not any(plan.is_changed for plan in plans):
        return None
    if may_leave_out and not any(plan.keeps_code for plan in plans):
        return _left_out(job, node, data, {str(entry.target) for plan in plans for entry in plan.table if entry.target})
    pieces, moves = pack(plans)
    _tell_of_gaps(job, node, plans)
    return Rewritten(pieces, lambda new: verify_all([(plan, new[moves[plan.offset].offset :]) for plan in plans]))


def _rewrite_host(job: Job, node: Node, data: memoryview, kind: type[ElfImage | PeImage]) -> Outcome:
    with located(node.source):
        container = formats()[identify(data)](data)
        sections = [member for member in container.members() if member.name in (ElfImage.name, PeImage.name)]
    runtime = releases.for_runtime(container.traits.runtime or "", even_if_bundled=True)
    reason, outcome = "it lies in the library's own data, where any code may refer to it", None
    try:
        if sections:
            with located(node.source):
                image = kind(data)
            outcome = _rewrite_image(job, node, image, runtime)
    except UnknownLayout as cause:
        reason, sections = str(cause).removeprefix(f"{node.source}: "), []
    _leave(job, node, data, reason, is_wanted=lambda inner: inner.member not in sections)
    return outcome


def _rewrite_image(job: Job, node: Node, image: ElfImage | PeImage, runtime: releases.Bound | None) -> Outcome:
    plans = plan_bundles(job, Node(Member.plain(image.name, "section", 0, len(image.section)), node), image.section)
    by_offset = {plan.offset: plan for plan in plans}
    if not any(plan.is_changed for plan in plans):
        return None
    if {pointer.target for pointer in image.pointers} != by_offset.keys():
        raise UnknownLayout("something points between its bundles, or nothing points at one of them")
    edited = set(job.edited)
    pieces, moves = pack(plans, runtime)
    pieces += zeros(max(max(moves.values()).offset + PAGE - size_of(pieces), 0))  # HIP reads a page of each bundle.
    try:
        written = image.rewrite(pieces, moves)
    except (UnknownLayout, NotSupportedError) as error:
        job.edited = edited
        raise error.within(node.source) from None

    _tell_of_gaps(job, node, plans)

    def verify(data: memoryview) -> None:
        new = type(image)(data)
        image.verify_host(new)
        require(len(new.pointers) == len(image.pointers), "the count of pointers to bundles")
        targets = {(was.target, now.target) for was, now in zip(image.pointers, new.pointers, strict=True)}
        verify_all([(by_offset[was], new.section[now:]) for was, now in sorted(targets)])

    return Rewritten(written, verify)


def _tell_of_gaps(job: Job, node: Node, plans: list[BundlePlan]) -> None:
    if emptied := sum(plan.has_new_entries and not plan.keeps_code for plan in plans):
        extent = "its one bundle" if len(plans) == 1 else f"{emptied} of its {len(plans)} bundles"
        job.remarks.append(f"{node.source}: no code is left in {extent}, so their kernels run on no GPU")


def _leave(
    job: Job,
    node: Node,
    data: memoryview,
    reason: str,
    *,
    may_leave_out: bool = False,
    is_wanted: Callable[[Node], bool] = lambda node: True,
) -> Outcome:
    """For code that is not rewritten. It is listed if the job would have changed it."""
    found = [
        (code.target, len(code.data), job.keeps(code.target), code.node) for code in _code_in(node, data, is_wanted)
    ]
    is_alone = all(inner.library in (node, inner) and not _is_in_package(inner) for *_, inner in found)
    if found and may_leave_out and is_alone and not any(is_kept for _, _, is_kept, _ in found):
        return _left_out(job, node, data, {str(target) for target, *_ in found})
    concerns_bundles = job.compress is not None and any(inner.bundle for *_, inner in found)
    if concerns_bundles or job.has_edits_in(node.source + "!") or not all(is_kept for _, _, is_kept, _ in found):
        job.untouched += [RepackedPart(node.source, sum(size for _, size, _, _ in found), reason)] * bool(found)
    return None


def _is_in_package(node: Node) -> bool:
    """A compressed file may be a tarball, which holds other files too."""
    return any(one.member.role == "file" and one.member.stored_size is None for one in node.lineage())


def _code_in(node: Node, data: memoryview, is_wanted: Callable[[Node], bool]) -> Iterator[Payload]:
    for item in Walker(len(data), is_wanted).walk(node, data, search_unknown=False):
        if isinstance(item, Error):
            raise item
        if item.type in KINDS:
            yield item


def _left_out(job: Job, node: Node, data: memoryview, targets: set[str]) -> Outcome:
    job.left_out.append(RepackedPart(node.source, len(data), f"it is for {', '.join(sorted(targets))}"))
    return LEFT_OUT
