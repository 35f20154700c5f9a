"""The small files that lie beside a file, in a folder or in an archive."""

import os
from functools import lru_cache

from hsamd.codeobj.buffers import read_file
from hsamd.codeobj.containers.tree import Member, Node
from hsamd.codeobj.containers.walk import Walker
from hsamd.schemas.errors import Error, InputError, located

MAX_SIZE = 16 << 20
_TOO_LARGE = f"is larger than {MAX_SIZE >> 20} MiB, the limit"


class HeldFile(Node):
    """The root for bytes that cannot be read again by their name, such as standard input."""

    __slots__ = ("data",)

    def __init__(self, member: Member, data: memoryview) -> None:
        super().__init__(member)
        self.data = data

    def __getstate__(self) -> object:
        return None, {name: getattr(self, name) for name in Node.__slots__}


def root_node(name: str, data: memoryview) -> Node:
    member = Member.plain(name, "file", 0, len(data))
    return HeldFile(member, data) if name.startswith(("<", "file://")) else Node(member)


def sibling_name(file: Node, suffix: str) -> str:
    return os.path.splitext(file.source)[0] + suffix


def read_siblings(file: Node, suffixes: tuple[str, ...]) -> list[bytes]:
    """For each suffix, the file that has it in place of `file`'s own. One that is not there is empty."""
    found = []
    for name in (sibling_name(file, suffix) for suffix in suffixes):
        with located(name):
            contents = _members(file.parent, suffixes).get(name, b"") if file.parent else _on_disk(name)
            if isinstance(contents, str):
                raise InputError(contents)
        found.append(contents)
    return found


def _on_disk(path: str) -> bytes | str:
    data = read_file(path) if os.path.isfile(path) else b""
    return bytes(data) if len(data) <= MAX_SIZE else _TOO_LARGE


@lru_cache(maxsize=2)
def _members(archive: Node, suffixes: tuple[str, ...]) -> dict[str, bytes | str]:
    """By source: the contents, or why they cannot be had. It is a walk of its own, as some archives only stream."""
    *_, root = lineage = list(archive.lineage())
    data = getattr(root, "data", None) or (read_file(root.source) if os.path.isfile(root.source) else None)
    on_the_way = {node.source for node in lineage}
    found: dict[str, bytes | str] = {}

    def is_sibling(node: Node) -> bool:
        return node.source.endswith(suffixes) and node.parent is not None and node.parent.source == archive.source

    def is_wanted(node: Node) -> bool:
        if not is_sibling(node):
            return node.source in on_the_way
        found[node.source] = "is damaged in its archive" if node.member.size <= MAX_SIZE else _TOO_LARGE
        return node.member.size <= MAX_SIZE

    if data:
        for item in Walker(len(data), is_wanted, is_sibling).walk(Node(root.member), data, search_unknown=True):
            if not isinstance(item, Error):
                found[item.source] = bytes(item.data)
    return found
