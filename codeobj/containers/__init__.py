"""Files that hold other files. Each format is one module of this package, and is found by being here.

A module has `MAGIC`, `recognises(head)` and `members(data)`: see `Container`. One whose format states its own length
also has `measure(data)`, and is then found back to back in a section, and in the midst of a program's data.
One that is compressed as a whole has `unpacked_size(data)`.
"""

import os
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.target import Target

HEAD_SIZE = 64

Role = Literal["file", "code", "section", "data", "kpack-reference"]
"""What a member is to its container.

file: stands on its own, as in a directory, and may hold anything.
code: device code, as one of a bundle's alternatives for different GPUs.
section: holds device code or further containers, or only zeros.
data: may have device code anywhere inside.
kpack-reference: says where the device code was moved.
"""


class BadHeader(InputError):
    """What `measure` raises at first sight. In a program's data, that is a string constant which costs nothing."""


class Member(NamedTuple):
    name: str
    role: Role
    read: Callable[[], memoryview]
    """Not called for a member that is ruled out. If it raises `Error`, the next member is still read."""
    target: Target | None = None
    """The target that the container states for it."""
    peek: Callable[[], bytes] | None = None
    """Its first `HEAD_SIZE` bytes, where that is cheaper than reading it."""
    bundle: str = ""
    """Tells apart several sets of alternatives in one container."""
    unpacked_size: int = 0
    """What `read` is going to decompress."""


class Container(Protocol):
    MAGIC: bytes

    def recognises(self, head: bytes) -> bool:
        """Whether a file that starts with these `HEAD_SIZE` bytes, or fewer, has this format."""

    def members(self, data: memoryview) -> Iterator[Member]:
        """Raises `Error` when damage keeps it from going on."""


@runtime_checkable
class Embeddable(Container, Protocol):
    def measure(self, data: memoryview) -> int:
        """The length of the container that `data` starts with. Raises `Error` if that is none."""


@cache
def formats() -> list[Container]:
    # pkgutil would do this too, but takes longer to import than a small file takes to read.
    names = sorted(name[:-3] for name in os.listdir(__path__[0]) if name.endswith(".py") and name[0] not in "_w")
    return [import_module(f"{__name__}.{name}") for name in names]
