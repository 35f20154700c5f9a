"""`repack`: rewriting the GPU code inside a bundle, a library, a wheel or a folder."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from hsamd.checks.fit.code import SPIRV
from hsamd.io import inputs
from hsamd.io.filters import TargetFilter, Targets
from hsamd.io.scan import Openable, name_of_source, one_code_object
from hsamd.repacking.job import Edit, Job, RepackedPart
from hsamd.repacking.output import repack_file, repack_folder
from hsamd.schemas.errors import InputError, remark
from hsamd.schemas.gpu import releases
from hsamd.schemas.gpu.target import Target


class Repacked(NamedTuple):
    size_before: int
    size_after: int
    left_out: list[RepackedPart]
    """Files that held only code for other GPUs."""
    untouched: list[RepackedPart]
    """Code that could not be rewritten safely, and stays as it was."""
    rocm: str | None
    """The releases that load the rewritten bundles, if those are or were compressed."""


def repack(
    source: inputs.Source,
    output: inputs.Path,
    *,
    keep: Targets = None,
    drop: Targets = None,
    compress: bool | None = None,
    replace: Mapping[str, Openable] | None = None,
    check: bool = True,
    on_progress: Callable[[str], None] | None = None,
) -> Repacked:
    """Write `source` to `output` with other GPU code. It is read back first, and on any difference nothing is written.

    `keep` and `drop` take GPUs. `compress` is true or false to compress or decompress the bundles. `replace` maps
    sources, as `list_entries` gives them, to code objects. `check` refuses what could not load or could not be called.
    """
    if keep is None and drop is None and compress is None and not replace:
        raise InputError("nothing to do: keep or drop GPUs, compress or decompress, or replace a code object")
    edits = dict(_edit(name_of_source(source), old, new, check) for old, new in (replace or {}).items())
    if len(edits) < len(replace or {}):
        raise InputError("one code object is replaced twice")
    job = Job(_gpus(keep), _gpus(drop), compress, edits, check, on_progress)
    result = run_job(job, source, output)
    if compress is not None and result.rocm is None:
        remark(f"{name_of_source(source)}: has no bundle that hsamd could {'' if compress else 'de'}compress")
    return result


def run_job(job: Job, source: inputs.Source, output: inputs.Path) -> Repacked:
    if inputs.is_directory(source):
        sizes = repack_folder(job, os.fspath(source), os.fspath(output))
    else:
        given = inputs.read(source, may_map=inputs.MAY_REPLACE_MAPPED)
        sizes = repack_file(job, given, output := _file_for(given, os.fspath(output)))
        if output.endswith(".whl") and os.path.basename(output).count("-") < 4:
            job.remarks.append(f"{output}: pip installs a wheel only under its full name; give -o a folder to keep it")
    for message in job.remarks:
        remark(message)
    return Repacked(*sizes, job.left_out, job.untouched, releases.together(job.bounds).releases if job.bounds else None)


def _file_for(given: inputs.Input, output: str) -> str:
    """In a folder it keeps its name, as with `cp`."""
    is_kept = os.path.isdir(output) and os.path.isfile(given.name)
    return os.path.join(output, os.path.basename(given.name)) if is_kept else output


def _gpus(given: Targets) -> tuple[Target, ...]:
    gpus = TargetFilter(given).targets
    if given is not None and not gpus:
        raise InputError("name at least one GPU")
    for gpu in gpus:
        if gpu.processor != SPIRV:
            _ = gpu.table_row  # It raises for a misspelt name.
    return gpus


def _edit(root: str, old: str, new: Openable, check: bool) -> tuple[str, Edit]:
    from hsamd.repacking.replacing import replacement

    starts = (os.path.join(root, ""), f"{root}/", f"{root}!", f"{root}[", f"{root}+0x")
    if old != root and not old.startswith(starts):  # The start that all sources share may be left out.
        old = os.path.join(root, old) if os.path.isdir(root) else f"{root}!{old}"
    return one_code_object(old).source, partial(replacement, one_code_object(new), check)
