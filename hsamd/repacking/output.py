"""Writing a repacked file or folder. It gets its name only once it has been read back and found right."""

import os
import shutil
import stat
from functools import partial
from pathlib import Path

from hsamd.codeobj.buffers import read_file, reason
from hsamd.codeobj.containers.tree import Node
from hsamd.codeobj.fatbin.image import Mismatch, require
from hsamd.codeobj.file_types import identify
from hsamd.codeobj.pieces import is_same, size_of
from hsamd.io import files
from hsamd.io.inputs import Input
from hsamd.repacking.archives import LEFT_OUT
from hsamd.repacking.files import REWRITABLE, rewrite_file
from hsamd.repacking.job import Job, Rewritten
from hsamd.schemas.errors import Error, InputError, OutputError, and_more, located


def _rewritten(job: Job, given: Input) -> Rewritten:
    if (file_type := identify(given.data)) not in REWRITABLE:
        kinds = "a bundle, a library or executable, a wheel or zip, or a folder"
        raise InputError(f"{given.name}: is {file_type.value}; hsamd rewrites {kinds}")
    outcome = rewrite_file(job, given.node or Node.of_file(given.name, given.data), given.data, may_leave_out=False)
    job.require_done(given.name)
    return outcome if isinstance(outcome, Rewritten) else _copy(given.data)


def _copy(data: memoryview) -> Rewritten:
    return Rewritten([data], lambda new: require(is_same([data], new), "a copy"))


def _verify(rewritten: Rewritten, data: memoryview) -> None:
    try:
        rewritten.verify(data)
    except Mismatch:
        raise
    except Error as error:
        raise Mismatch(str(error)) from error


def repack_file(job: Job, given: Input, output: str) -> tuple[int, int]:
    """The sizes before and after."""
    rewritten = _rewritten(job, given)
    mode = stat.S_IMODE(os.stat(given.name).st_mode) if os.path.isfile(given.name) else None
    files.write_verified(output, rewritten.pieces, partial(_verify, rewritten), mode)
    return len(given.data), size_of(rewritten.pieces)


def repack_folder(job: Job, root: str, output: str) -> tuple[int, int]:
    """Links stay links, but for those to a file that is left out."""
    if _lies_in(output, root):
        raise OutputError(f"{output}: cannot write it: it lies in the folder that is read")
    before = after = 0
    links: list[tuple[str, str]] = []
    with files.new_folder(output) as draft:
        folders = []
        for folder, subfolders, names in os.walk(root, onerror=_refuse):
            copy = os.path.normpath(os.path.join(draft, os.path.relpath(folder, root)))
            os.makedirs(copy, exist_ok=True)
            folders.append((folder, copy))
            subfolders.sort()
            for name in sorted([*names, *subfolders]):
                path, target = os.path.join(folder, name), os.path.join(copy, name)
                if os.path.islink(path):
                    links.append((path, target))
                elif not os.path.isdir(path):
                    before += os.path.getsize(path)
                    after += _repack_member(job, path, target)
        gone = {os.path.realpath(part.source) for part in job.left_out}
        for path, target in links:
            if os.path.realpath(path) not in gone:
                os.symlink(os.readlink(path), target)
        if outward := [path for path, _ in links if not _lies_in(path, root)]:
            which = outward[0] + and_more(len(outward) - 1)
            job.remarks.append(f"{which}: links out of the folder, and what it leads to was not repacked")
        job.require_done(root)
        for folder, copy in reversed(folders):
            shutil.copystat(folder, copy)
    return before, after


def _lies_in(path: str, folder: str) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: {reason(error)}")


def _repack_member(job: Job, path: str, target: str) -> int:
    with located(path):
        if not os.path.isfile(path):
            raise InputError("is neither a file, a folder nor a link")
        data = read_file(path)
    outcome = rewrite_file(job, Node.of_file(path, data), data) if job.reaches(path) else None
    if outcome is LEFT_OUT:
        return 0
    rewritten = outcome or _copy(data)
    files.write_verified(target, rewritten.pieces, partial(_verify, rewritten))
    shutil.copystat(path, target)
    return size_of(rewritten.pieces)
