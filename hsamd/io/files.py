"""Writing files whole or not at all."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from hsamd.codeobj.buffers import CHUNK, gather, input_watcher, read_file, reason
from hsamd.codeobj.pieces import Piece, chunks_of
from hsamd.io.inputs import Path
from hsamd.schemas.errors import OutputError

_WRITE_ELSEWHERE = "write to a new path, then copy that over it if you want it changed"
_MAX_LINKS = 40
_drafts: set[str] = set()


def write(path: Path, data: bytes | memoryview) -> None:
    """Write a file whole or not at all. One that exists keeps its permissions and owner, and its symbolic links."""
    with staged(path, data):
        pass


@contextmanager
def staged(path: Path, data: bytes | memoryview) -> Iterator[None]:
    """As `write`, but the file takes its place only when the block ends well, so that several can succeed together."""
    with opened(path) as write_to:
        write_to(data)
        yield


def write_verified(
    path: Path, pieces: Sequence[Piece], verify: Callable[[memoryview], None], mode: int | None = None
) -> None:
    """`verify` is given what was written before it gets its name. `mode` is for a file that is new."""
    with _writing(path):
        is_file = _descriptor_named_by(path) is None and (os.path.isfile(path) or not os.path.exists(path))
        is_new = not os.path.exists(path)

    def read_back(draft: str) -> None:
        verify(read_file(draft, is_input=False))
        if mode is not None and is_new:
            os.chmod(draft, mode & 0o777 | stat.S_IWUSR)

    if not is_file:  # What goes into a pipe cannot be read back.
        verify((pieces := [gather(chunks_of(pieces))])[0])
    with opened(path, read_back) as write_to:
        for chunk in chunks_of(pieces, 8 * CHUNK):
            write_to(chunk)


@contextmanager
def new_folder(path: Path) -> Iterator[str]:
    """A draft to fill, which becomes the folder if the block ends well."""
    from shutil import rmtree

    final = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(final), f".hsamd-{os.urandom(6).hex()}")
    try:
        with _writing(path):
            if os.path.lexists(final) and not (os.path.isdir(final) and not os.listdir(final)):
                raise OSError("it exists already; name a new or empty folder")
            os.mkdir(draft)
            yield draft
            if os.path.isdir(final):
                os.rmdir(final)
            os.rename(draft, final)
    except BaseException:
        rmtree(draft, ignore_errors=True)
        raise


@contextmanager
def opened(
    path: Path, inspect: Callable[[str], None] = lambda draft: None
) -> Iterator[Callable[[bytes | bytearray | memoryview], None]]:
    """A function that writes to a draft, which replaces the file if the block ends well and `inspect` returns."""
    with _writing(path):
        stream = _descriptor_named_by(path)
        old = os.stat(path) if stream is None and os.path.exists(path) else None
        final = os.path.realpath(path)
        is_replaced = stream is None and (old is None or stat.S_ISREG(old.st_mode))  # A device or pipe cannot be.
        if is_replaced:
            _require_replaceable(path, old)
    draft = os.path.join(os.path.dirname(final), f".hsamd-{os.urandom(6).hex()}")

    def write_to(data: bytes | bytearray | memoryview) -> None:
        with _writing(path):
            remaining = memoryview(data)
            while remaining:
                remaining = remaining[file.write(remaining) :]

    try:
        with _writing(path):
            _drafts.add(draft)
            place = draft if is_replaced else path if stream is None else os.dup(stream)
            file = open(place, "xb" if is_replaced else "wb", buffering=0)  # noqa: SIM115
        with file:
            if is_replaced and old:
                _inherit(path, old, draft)
            yield write_to
        if is_replaced:
            with _writing(path):
                inspect(draft)
                _require_replaceable(path, old)  # By now, every input has been read.
                os.replace(draft, final)
    except BaseException:
        _remove_draft(draft)
        raise
    finally:
        _drafts.discard(draft)


def _descriptor_named_by(path: Path) -> int | None:
    """For /dev/stdout and its like. Opening it anew would empty a log that the shell is appending to."""
    place = os.path.abspath(path)
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(place)
        if name.isdigit() and os.path.realpath(folder) in ("/dev/fd", f"/proc/{os.getpid()}/fd"):
            return int(name)
        if not os.path.islink(place):
            break
        place = os.path.join(folder, os.readlink(place))
    return None


def _require_replaceable(path: Path, old: os.stat_result | None) -> None:
    cause = None
    if old is None:
        cause = "not a directory" if os.path.basename(path) in ("", os.curdir, os.pardir) else None
    elif input_watcher.get().is_protected(old):
        cause = "it is an input, which this would destroy"
    elif not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        cause = "it is read-only"
    elif old.st_nlink > 1:
        cause = f"it has {old.st_nlink} hard links, and the others would keep the old contents; {_WRITE_ELSEWHERE}"
    if cause:
        raise OutputError(f"{os.fspath(path)}: cannot write it: {cause}")


def _inherit(path: Path, old: os.stat_result, draft: str) -> None:
    """The owner, then the permissions and access lists."""
    from shutil import copystat

    with _writing(path):
        new = os.stat(draft)
        if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
            try:
                os.chown(draft, old.st_uid, old.st_gid)
            except PermissionError:
                raise OSError(f"it would lose its owner or group; {_WRITE_ELSEWHERE}") from None
        copystat(path, draft)
        os.utime(draft)


def _remove_draft(draft: str) -> None:
    with suppress(OSError):
        os.remove(draft)


def remove_drafts() -> None:
    """For a process that must end without unwinding."""
    for draft in _drafts:
        _remove_draft(draft)


@contextmanager
def directory(path: Path) -> Iterator[None]:
    """A directory for the block to write into. What had to be made for it is removed again if the block fails."""
    missing, place = [], os.path.abspath(path)
    while not os.path.lexists(place) and place not in missing:  # A missing drive is its own parent.
        missing.append(place)
        place = os.path.dirname(place)
    try:
        with _writing(path):
            os.makedirs(path, exist_ok=True)
        yield
    except BaseException:
        for place in missing:
            with suppress(OSError, ValueError):
                os.rmdir(place)
        raise


@contextmanager
def provisional(path: Path) -> Iterator[None]:
    """A new file, which is removed again if the block fails."""
    try:
        yield
    except BaseException:
        with suppress(OSError):
            os.remove(path)
        raise


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, ValueError) as error:
        raise OutputError(f"{os.fspath(path)}: cannot write it: {reason(error)}") from error
