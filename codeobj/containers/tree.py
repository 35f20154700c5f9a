"""A file as a tree. Each node knows its parent, where and how it is stored there, and all its own members."""

import os
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from hsamd.codeobj.buffers import Allowance, take
from hsamd.codeobj.file_types import HEAD_SIZE, FileType
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.target import Target

Role = Literal["file", "code", "object", "section", "data", "kpack-reference", "foreign", "adjacent", "embedded"]
"""What a member is to its parent.

file: stands on its own, as in a directory, and may hold anything.
code: device code, as one of a bundle's alternatives for different GPUs.
object: device code that a library picks by its name.
section: holds device code or further containers, or only zeros.
data: may have device code anywhere inside.
kpack-reference: says where the device code was moved.
foreign: the host's or another vendor's, and never read.
adjacent: one of several containers that lie back to back.
embedded: found by its magic.
"""
_PARTS = ("adjacent", "embedded")


UNKNOWN = -1
"""A member's size until it is read, or its offset if it has no one place."""


class Member(NamedTuple):
    name: str
    role: Role
    offset: int
    """Of the stored bytes in the parent's. In a parent that is compressed as a whole, in what that unpacks to."""
    size: int
    """Once unpacked."""
    stored_size: int | None
    """None if it shares one compressed stream with its siblings."""
    compression: str | None = None
    id: str | None = None
    """A bundle entry's ID, as it is stored."""
    target: Target | None = None
    """The target that the container states for it."""
    unit: str | None = None
    """In a kpack archive, the binary and the translation unit that it was taken from: `lib/x.so#0`."""
    position: int = 0
    """A bundle entry's number in the table."""
    dynamic_lds: int | None = None
    """What the container says that its kernel is launched with."""

    @property
    def binary(self) -> str | None:
        return self.unit and binary_of(self.unit)

    @staticmethod
    def plain(name: str, role: Role, offset: int, size: int) -> "Member":
        return Member(name, role, offset, size, size)


def binary_of(unit: str) -> str:
    return unit.rpartition("#")[0] or unit


class Traits(NamedTuple):
    """What a container says of itself, beside its members."""

    header: int | None = None
    """A compressed bundle's version."""
    ratio: float | None = None
    """The stored bytes for each unpacked one, where the members share a stream."""
    table_size: int = 0
    """Of a plain bundle."""
    runtime: str | None = None
    """The HIP library that a host file is linked against, or else one that brings HIP with it."""
    units: tuple[int, ...] = ()
    """The translation units that a host file asks kpack archives for."""


class Node:
    """It holds no bytes, so that keeping one entry does not keep all that was unpacked on the way to it."""

    __slots__ = ("children", "member", "parent", "source", "target", "traits", "type")

    def __init__(self, member: Member, parent: "Node | None" = None, repeat: int = 1) -> None:
        """`repeat` counts the members of one name."""
        self.member, self.parent = member, parent
        self.type: FileType | None = None
        """None until it is read."""
        self.traits = Container.traits
        self.children: list[Node] = []
        """Those that the walk has come to."""
        self.source = member.name + (f" ({repeat})" if repeat > 1 else "")
        """How it is printed: the path, then each container's member after a `!`."""
        self.target: Target | None = member.target
        if parent:
            separator = "!" if member.name and member.role not in _PARTS else ""
            self.source = parent.source + separator + self.source
            self.target = member.target or parent.target
            parent.children.append(self)

    def adopt(self, members: Iterable[Member]) -> Iterator["Node"]:
        """A child for each member. Those that are never read do not count as repeats of a name."""
        seen: dict[str, int] = {}
        for member in members:
            is_read = bool(member.size) and member.role != "foreign"
            seen[member.name] = seen.get(member.name, 0) + is_read
            yield Node(member, self, seen[member.name] if is_read else 1)

    def lineage(self) -> Iterator["Node"]:
        """This node, its parent, and so on."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    @property
    def library(self) -> "Node":
        """The innermost file that stands on its own: what a program would load."""
        return next(node for node in self.lineage() if node.member.role == "file")

    @property
    def path(self) -> str | None:
        """For a file on the disk."""
        return self.source if self.parent is None and os.path.isfile(self.source) else None

    @property
    def bundle(self) -> "Node | None":
        """Shared by the entries among which the runtime picks one for the GPU at hand."""
        holders = [node.parent for node in self.lineage() if node.member.role == "code" and node.parent]
        if not holders:
            return None
        # An offload binary holds one target, so its alternatives are its neighbours.
        has_neighbours = holders[-1].type is FileType.OFFLOAD_BINARY and holders[-1].member.role in _PARTS
        return holders[-1].parent if has_neighbours else holders[-1]


class BadHeader(InputError):
    """What a format raises at first sight. In a program's data, that is a string constant which costs nothing."""


class Container:
    """One format's view of some bytes."""

    traits = Traits()
    """Known once the first member has come."""
    is_understood = True
    """False once it turns out to be of a kind whose contents were not looked at."""

    def __init__(self, data: memoryview) -> None:
        self.data = data

    def members(self) -> Iterator[Member]:
        """Raises `Error` when damage keeps it from going on."""
        raise NotImplementedError

    def read(self, member: Member) -> memoryview:
        """The unpacked bytes. If it raises `Error`, the next member can still be read."""
        return take(self.data, member.offset, member.size, f"the entry {member.id}" if member.id else "the member")

    def peek(self, member: Member) -> memoryview:
        """At least the first `HEAD_SIZE` bytes of a file."""
        return self.read(member)[:HEAD_SIZE]


class Archive(Container):
    """A format that needs to know which file it is, or that learns only as it goes how much it unpacks."""

    def __init__(self, data: memoryview, node: Node, unpacking: Allowance) -> None:
        super().__init__(data)
        self.node, self.unpacking = node, unpacking


class SizedContainer(Container):
    """A format that states its own length, and so is found back to back in a section, and amid a program's data."""

    def measure(self) -> int:
        """The length of the container that the bytes start with. Raises `Error` if that is none."""
        raise NotImplementedError

    def unpacked_size(self) -> int:
        """What reading it decompresses, if it is compressed as a whole."""
        return 0
