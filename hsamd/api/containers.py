"""`set` and `embed` for code objects that lie in a bundle, a library, a wheel or a folder."""

from collections.abc import Mapping
from typing import Any

from hsamd.api.repack import Repacked, run_job
from hsamd.codeobj.containers.payload import Payload
from hsamd.edit.code_objects import embed_metadata, set_in_code_object
from hsamd.io import inputs
from hsamd.io.filters import Globs, KernelFilter, Targets
from hsamd.io.metadata_input import MetadataSource
from hsamd.io.scan import ScanPass, name_of_source
from hsamd.repacking.job import Job
from hsamd.schemas.errors import InputError, and_more
from hsamd.schemas.metadata.document import kernels_of, name_of


def set_in_container(
    source: inputs.Source,
    output: inputs.Path,
    fields: Mapping[str, Any],
    *,
    target: Targets = None,
    kernel: Globs = None,
    check: bool = True,
) -> Repacked:
    """As `set_fields`, in every code object for `target` that has a kernel which `kernel` matches."""
    source = _read_once(source)

    def edit(payload: Payload) -> bytes:
        return set_in_code_object(payload, fields, KernelFilter(kernel), check)

    first, *others = picked = _picked(source, target, kernel)
    job = Job(edits=dict.fromkeys(picked, edit), check=check)
    job.remarks += [f"changed {first}{and_more(len(others))}"] if others else []
    return run_job(job, source, output)


def embed_in_container(
    source: inputs.Source,
    output: inputs.Path,
    metadata: MetadataSource,
    *,
    target: Targets = None,
    kernel: Globs = None,
    check: bool = True,
) -> Repacked:
    """As `embed`, in the one code object for `target` that has a kernel which `kernel` matches."""
    source = _read_once(source)
    first, *others = _picked(source, target, kernel)
    if others:
        raise InputError(
            f"{name_of_source(source)}: metadata is for one code object, but {len(others) + 1} are picked, such as"
            f" {first} and {others[0]}; single one out by its target and one of its kernels"
        )
    edits = {first: lambda payload: bytes(embed_metadata(payload, metadata, check).data)}
    return run_job(Job(edits=edits, check=check), source, output)


def _read_once(source: inputs.Source) -> inputs.Source:
    return inputs.read(source) if source == "-" else source


def _picked(source: inputs.Source, target: Targets, kernel: Globs) -> list[str]:
    with ScanPass([source], target) as scan:
        scan.kernels, scan.is_gate = KernelFilter(kernel), True

        def source_if_picked(payload: Payload) -> str | None:
            kept = [one for one in kernels_of(payload.read_document()) if scan.kernels.keeps(name_of(one))]
            return payload.source if kept else None

        sources = list(filter(None, scan.map(source_if_picked, scan.with_metadata())))
    if not sources:
        raise InputError(f"{name_of_source(source)}: holds no kernel")
    return sources
