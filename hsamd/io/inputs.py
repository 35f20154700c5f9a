"""How the public functions take input: paths, folders, URIs, bytes and text."""

import os
import reprlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeGuard

from hsamd.codeobj.buffers import read_file, reason, take
from hsamd.codeobj.file_types import FileType, describe, identify
from hsamd.schemas.errors import InputError, located

Path = str | os.PathLike[str]
_EXPANDS_WILDCARDS = os.name == "nt"


class Input(NamedTuple):
    name: str
    data: memoryview

    def text(self, expected: str) -> str:
        if identify(self.data) is not FileType.TEXT:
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


def is_directory(source: object) -> TypeGuard[Path]:
    return isinstance(source, str | os.PathLike) and os.path.isdir(source)


def files_under(root: str) -> Iterator[str | InputError]:
    """Each file once, although a library usually has several links to it. Then the folders that could not be read."""
    inside, linked = os.path.join(os.path.realpath(root), ""), set()
    unreadable: list[OSError] = []
    for folder, subfolders, names in os.walk(root, onerror=unreadable.append):
        subfolders.sort()
        for path in (os.path.join(folder, name) for name in sorted(names)):
            if os.path.islink(path):
                real = os.path.realpath(path)
                if real.startswith(inside) or real in linked:
                    continue
                linked.add(real)
            if os.path.isfile(path):
                yield path
    yield from (InputError(f"{error.filename}: {reason(error)}") for error in unreadable)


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
