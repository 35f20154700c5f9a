"""What the runtime looks at in one piece of GPU code, and why it would refuse it."""

from contextlib import suppress
from typing import NamedTuple

from hsamd.checks.loading_rules import check_loading
from hsamd.codeobj.containers.bundle import PAGE
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.tree import Node
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.elf.flags import generic_version
from hsamd.codeobj.file_types import FileType
from hsamd.schemas.errors import Error
from hsamd.schemas.gpu import releases
from hsamd.schemas.gpu.releases import Bound
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import kernels_of

SPIRV = "amdgcnspirv"
WITH_REVISIONS = ("gfx1250", "gfx12-5-generic")


class Code(NamedTuple):
    label: Target | None
    """What its container says that it is for. The runtime chooses by this."""
    target: Target | None
    """What its own header says."""
    id: str | None = None
    """Its ID in a bundle."""
    position: int = 0
    kernels: int = 0
    bounds: tuple[Bound, ...] = ()
    fault: str | None = None
    """Why it loads or launches nowhere. It fits after "it"."""
    needs_b0: bool = False


def code_of(payload: Payload) -> Code:
    entry = next((node for node in payload.node.lineage() if node.member.role == "code"), None)
    fault = (entry and _fault_of_bundle(entry)) or fault_of(payload)
    is_bundled = entry and entry.parent and entry.parent.type is not FileType.OFFLOAD_BINARY
    return Code(
        (entry and entry.member.target) or payload.target,
        payload.target,
        entry.member.id if entry and is_bundled else None,
        entry.member.position if entry else 0,
        payload.kernel_count,
        tuple(_bounds(payload, entry)),
        fault,
        _needs_b0(payload),
    )


def _fault_of_bundle(entry: Node) -> str | None:
    traits = (entry.parent or entry).traits
    if traits.header == 1:
        return "is in a compressed bundle with header 1, which crashes HIP"
    if traits.table_size > PAGE:
        return f"is in a bundle whose table has {traits.table_size} bytes, of which HIP reads only {PAGE}"
    return None


def fault_of(payload: Payload) -> str | None:
    if payload.is_code_object:
        return _fault_of_object(payload.elf)
    if payload.type is FileType.SPIRV:
        is_labelled = payload.target and payload.target.processor == SPIRV
        return None if is_labelled else f"is SPIR-V, which HIP takes only from a bundle's entry for {SPIRV}"
    return "is bitcode, and loads only once it is compiled and linked"


def _fault_of_object(elf: AmdgpuElf) -> str | None:
    if elf.version is None:
        return "is not for HSA, but for a graphics driver such as PAL or Mesa"
    if not elf.is_linked:
        return "is relocatable, and loads only once it is linked"
    if elf.target.processor.endswith("-generic") and not generic_version(elf.header.flags):
        return "is generic code of generic version 0, which ROCr refuses"
    if not elf.count_kernels() and elf.kernel_symbols:
        return "has kernels but no metadata for them, so HIP finds none"
    errors = (finding for finding in check_loading(elf) if finding.severity == "error")
    return next((f"does not load: {finding.message}" for finding in errors), None)


def _bounds(payload: Payload, entry: Node | None) -> list[Bound]:
    header = entry.parent.traits.header if entry and entry.parent else None
    bounds = [releases.BUNDLE_HEADERS[header]] if header in releases.BUNDLE_HEADERS else []
    if payload.type is FileType.SPIRV:
        bounds.append(releases.SPIRV)
    if payload.target and payload.target.processor.endswith("-generic"):
        bounds.append(releases.COMPRESSED_GENERIC if header else releases.GENERIC)
    if payload.version:
        bounds.append(releases.for_version(payload.version))
    if (payload.version or 0) >= 5 and _notes_have(payload.elf, b"hidden_dynamic_lds_size"):
        bounds.append(releases.DYNAMIC_LDS_SIZE)
    return bounds


def _notes_have(elf: AmdgpuElf, word: bytes) -> bool:
    return any(word in bytes(note.contents) for note in elf.metadata_notes)


def _needs_b0(payload: Payload) -> bool:
    """Whether it was built for revision B0 of gfx1250, and so does not run on A0. No header tells that."""
    if payload.is_code_object and payload.elf.target.processor in WITH_REVISIONS:
        with suppress(Error):  # A rule tells of the damage.
            return any(one.get(".gfx1250_revision") == "B0" for one in kernels_of(payload.elf.read_document() or {}))
    return False
