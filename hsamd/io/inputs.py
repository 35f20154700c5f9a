"""How the public functions take input: paths, folders, URIs, bytes and text."""

import os
import re
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

from hsamd.codeobj.buffers import read_file, reason, take
from hsamd.codeobj.containers.tree import Node
from hsamd.codeobj.containers.walk import CODE_OR_LIBRARY_SUFFIXES, Walker
from hsamd.codeobj.file_types import FileType, decode_text, describe, identify
from hsamd.schemas.errors import Error, InputError, located

Path = str | os.PathLike[str]
_STDIN = "<stdin>"
_EXPANDS_WILDCARDS = os.name == "nt"
MAY_REPLACE_MAPPED = os.name != "nt"


class Input(NamedTuple):
    name: str
    data: memoryview
    node: Node | None = None
    """For a member of a container."""
    is_named: bool = True
    """False for one of a folder's files."""

    def text(self, expected: str) -> str:
        if identify(self.data) is not FileType.TEXT:
            raise InputError(f"is {describe(self.data)}, not {expected}")
        return decode_text(self.data)


Source = Path | bytes | bytearray | memoryview | Input
"""A path, `-` for standard input, a `file://` URI, a `source`, or the contents: bytes, or text with a line break."""
SOURCE_TYPES = (str, os.PathLike, bytes, bytearray, memoryview, Input)


def read(source: Source, *, may_map: bool = False) -> Input:
    """A mapped file must not be replaced while in use, so only commands that write no input ask for that."""
    parts = []
    for part in parts_of(source, may_map=may_map):
        if isinstance(part, Error):
            raise part
        if not part.is_named:
            raise InputError(f"{source!s}: is a directory")
        parts.append(part)
    return parts[0]


def parts_of(source: Source, *, may_map: bool = False) -> Iterable[Input | Error]:
    """One file or member. A folder in an archive gives its files, and damage on the way comes out too."""
    if isinstance(source, Input):
        return [source]
    if isinstance(source, bytes | bytearray | memoryview):
        return [Input("<bytes>", memoryview(bytes(source)))]
    if isinstance(source, str) and "\n" in source and not os.path.exists(source):
        return [Input("<text>", memoryview(source.encode(errors="surrogatepass")))]
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a path or bytes, found {type(source).__name__}")
    path = os.fspath(source)
    try:
        return [_read_path(path, may_map)]
    except InputError:
        if os.path.lexists(path):
            raise
        # A source is a file's name, then a member's, a bundle's number, an offset, or a line and a column.
        for mark in reversed(list(re.finditer(r"!|\[\d+\]|\+0x|(?::\d+){1,2}$", path))):
            name = path[: mark.start()]
            if name in ("-", _STDIN) or os.path.isfile(name) or re.fullmatch(r"file://[^!]*\w", name):
                with suppress(InputError):
                    file = _read_path(name, may_map)
                    return [file] if mark[0][0] == ":" else _members(file, file.name + path[mark.start() :])
        if isinstance(source, str) and "{" in path and (": " in path or "@" in path):
            hint = "a string is taken as contents only if it has a line break"
            raise InputError(f"{reprlib.repr(path)} is no file; {hint}") from None
        raise


def _read_path(path: str, may_map: bool) -> Input:
    with located(path):
        if path.startswith(("file://", "memory://")):
            return Input(path, _read_uri(path))
        return Input(_STDIN, read_file("-")) if path in ("-", _STDIN) else Input(path, read_file(path, may_map=may_map))


def _members(file: Input, wanted: str) -> Iterator[Input | Error]:
    inside = (f"{wanted.rstrip('/')}/", f"{wanted}#", f"{wanted}!")  # A folder; a binary or a unit of a kpack archive

    def stops_at(node: Node) -> bool:
        return node.source == wanted or node.source.startswith(inside)

    walker = Walker(len(file.data), lambda node: wanted.startswith(node.source) or stops_at(node), stops_at)
    is_found = False
    for item in walker.walk(Node.of_file(file.name, file.data), file.data, search_unknown=True):
        if isinstance(item, Error):
            yield item
        elif stops_at(item.node):
            is_found = True
            yield Input(item.source, item.data, item.node, item.source == wanted)
    if not is_found:
        yield InputError(f"{wanted}: {file.name} has no such member; 'hsamd list' shows its GPU code")


def listed(given: Any) -> Iterable[Any]:
    """One source or several, as several. An iterator stays lazy."""
    several = given if isinstance(given, Iterable) and not isinstance(given, SOURCE_TYPES) else [given]
    expanded = _with_wildcards_expanded(several)
    return expanded if isinstance(several, Iterator) else list(expanded)


def at_least_one(sources: Iterable[Any]) -> Iterator[Any]:
    """For a gate, which a glob that matches nothing must not pass."""
    is_empty = True
    for source in sources:
        is_empty = False
        yield source
    if is_empty:
        raise InputError("no source was given, so there is nothing to judge")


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
    inside = os.path.join(os.path.realpath(root), "")
    outside: set[str] = set()
    unreadable: list[OSError] = []

    def is_new(path: str) -> bool:
        """For what a link leads to. A link to a folder above the root would lead through all that is beside it."""
        real = os.path.join(os.path.realpath(path), "")
        if real.startswith(inside) or inside.startswith(real) or real in outside:
            return False
        outside.add(real)
        return True

    for folder, subfolders, names in os.walk(root, onerror=unreadable.append, followlinks=True):
        is_outside = bool(outside) and not os.path.join(os.path.realpath(folder), "").startswith(inside)
        paths = {name: os.path.join(folder, name) for name in sorted(subfolders)}
        subfolders[:] = [
            name for name, path in paths.items() if not (is_outside or os.path.islink(path)) or is_new(path)
        ]
        for path in (os.path.join(folder, name) for name in sorted(names)):
            if is_outside or os.path.islink(path):
                try:
                    os.stat(path)
                except OSError as error:
                    # Only its name tells that code is missing. A library's may end in a version.
                    if re.sub(r"(?<=\.so)(\.\d+)+$", "", path).endswith(CODE_OR_LIBRARY_SUFFIXES):
                        yield InputError(f"{path}: is a symbolic link that cannot be followed: {reason(error)}")
                    continue
                if not is_new(path):
                    continue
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
