"""Writing files whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hsamd.codeobj.buffers import reason
from hsamd.io.inputs import Path
from hsamd.schemas.errors import OutputError


def write(path: Path, data: bytes | memoryview) -> None:
    """Write a file whole or not at all. One that exists keeps its permissions, and a link to it stays a link."""
    with staged(path, data):
        pass


@contextmanager
def staged(path: Path, data: bytes | memoryview) -> Iterator[None]:
    """As `write`, but the file takes its place only when the block ends well, so that several can succeed together."""
    with _writing(path):
        mode = os.stat(path).st_mode if os.path.exists(path) else None
        final = os.path.realpath(path)
    if mode is not None and not stat.S_ISREG(mode):  # A device or a pipe cannot be replaced.
        with _writing(path), open(path, "wb") as file:
            file.write(data)
        yield
        return
    draft = os.path.join(os.path.dirname(final), f".hsamd-{os.urandom(6).hex()}")
    try:
        with _writing(path), open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            file.write(data)
        yield
        with _writing(path):
            os.replace(draft, final)
    except BaseException:
        with suppress(OSError):
            os.chmod(draft, stat.S_IWRITE)  # Windows does not remove a read-only file.
        with suppress(OSError):
            os.remove(draft)
        raise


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
