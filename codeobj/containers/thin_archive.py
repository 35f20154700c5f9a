"""A thin `ar` archive, which only names the objects beside it."""

import os
import re
from collections.abc import Iterator
from struct import Struct

from hsamd.codeobj.buffers import read_file, take, unpack
from hsamd.codeobj.containers.tree import UNKNOWN, Archive, Member
from hsamd.schemas.errors import InputError

_HEADER = Struct("16s32x10s2s")
"""Name, size, and the mark that ends it."""
_MAGIC_SIZE, _MAX_NAME = 8, 4096
_STORED = (b"/", b"/SYM64/", b"//")
"""The symbol index and the table of names. Nothing else follows its header."""


class ThinArchive(Archive):
    def members(self) -> Iterator[Member]:
        if not self.node.path:
            raise InputError("is a thin archive, whose objects can be found only beside it on a disk; unpack it first")
        offset, names = _MAGIC_SIZE, memoryview(b"")
        while offset < len(self.data):
            name, size, mark = (field.strip(b" ") for field in unpack(_HEADER, self.data, offset, "a member's header"))
            if mark != b"`\n" or not size.isdigit():
                raise InputError(f"damaged: there is no member's header at byte {offset}")
            offset += _HEADER.size
            if name in _STORED:
                contents = take(self.data, offset, int(size), "the archive's index")
                offset += len(contents) + len(contents) % 2
                names = contents if name == b"//" else names
                continue
            # `/12:34` is a member of the ordinary archive whose name is at 12. That archive is read once, whole.
            if number := re.match(rb"/(\d+)", name):
                name = bytes(names[int(number[1]) :][:_MAX_NAME]).partition(b"\n")[0]
            path = os.fsdecode(name.removesuffix(b"/"))
            if all(child.member.name != path for child in self.node.children[-1:]):
                yield Member(path, "file", UNKNOWN, UNKNOWN, None)

    def read(self, member: Member) -> memoryview:
        path = os.path.join(os.path.dirname(self.node.source), member.name)
        if not os.path.isfile(path):  # A pipe or a device would never end.
            raise InputError("the thin archive names this file, but it is not there")
        return read_file(path)
