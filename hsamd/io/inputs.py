"""How the public functions take input and write output."""

import os
import reprlib
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from hsamd.codeobj.buffers import read_file, reason, take
from hsamd.codeobj.file_types import describe, is_text
from hsamd.schemas.errors import InputError, OutputError, located

Path = str | os.PathLike[str]
_EXPANDS_WILDCARDS = os.name == "nt"


class Input(NamedTuple):
    name: str
    data: memoryview

    def text(self, expected: str) -> str:
        if not (self.data and is_text(self.data)):
            raise InputError(f"is {describe(self.data)}, not {expected}")
        return str(self.data, "utf-8-sig", "surrogateescape")


Source = Path | bytes | bytearray | memoryview | Input
"""A path, `-` for standard input, a `file://` URI, or the contents themselves: bytes, or a string with a line break."""
SOURCE_TYPES = (str, os.PathLike, bytes, bytearray, memoryview, Input)


def read(source: Source, *, may_map: bool = False) -> Input:
    """A mapped file must not be replaced while in use, so only commands that write nothing ask for that."""
    if isinstance(source, Input):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return Input("<bytes>", memoryview(bytes(source)))
    if isinstance(source, str) and "\n" in source and not os.path.exists(source):
        return Input("<text>", memoryview(source.encode(errors="surrogatepass")))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a path or bytes, found {type(source).__name__}")
    path = os.fspath(source)
    if isinstance(source, str) and "{" in path and (": " in path or "@" in path) and not os.path.exists(path):
        raise InputError(f"{reprlib.repr(path)} is no file; a string is taken as contents only if it has a line break")
    with located(path):
        if path.startswith(("file://", "memory://")):
            return Input(path, _read_uri(path))
        return Input("<stdin>" if path == "-" else path, read_file(path, may_map=may_map))


def listed(given: Any) -> Iterable[Any]:
    """One source or several, as several. An iterator stays lazy."""
    several = given if isinstance(given, Iterable) and not isinstance(given, SOURCE_TYPES) else [given]
    expanded = _with_wildcards_expanded(several)
    return expanded if isinstance(several, Iterator) else list(expanded)


def _with_wildcards_expanded(sources: Iterable[object]) -> Iterator[object]:
    """On Windows, whose shells leave that to the program, and where no file has `*` or `?` in its name."""
    for source in sources:
        if _EXPANDS_WILDCARDS and isinstance(source, str) and {"*", "?"} & set(source) and "\n" not in source:
            from glob import glob

            yield from sorted(glob(source.replace("[", "[[]"))) or [source]
        else:
            yield source


def _read_uri(uri: str) -> memoryview:
    """A code object as ROCm's debugger and profiler name it (AMDGPUUsage, "Loaded Code Object Path URI")."""
    from urllib.parse import parse_qsl, urlsplit
    from urllib.request import url2pathname

    if uri.startswith("memory://"):
        raise InputError("names the memory of a running process; save the code object to a file first")
    try:
        parts = urlsplit(uri)
        fields = {key: int(value, 0) for key, value in parse_qsl(parts.fragment or parts.query, strict_parsing=True)}
        if not fields.keys() <= {"offset", "size"} or min(fields.values(), default=0) < 0:
            raise ValueError
    except ValueError:
        raise InputError("expected a URI such as file:///path#offset=0x1000&size=4096") from None
    data = read_file(url2pathname(parts.netloc.removeprefix("localhost") + parts.path))
    offset = fields.get("offset", 0)
    return take(data, offset, fields.get("size") or max(len(data) - offset, 0), "the URI's range")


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
