"""Sorting what a scan finds into folders, files and bundles."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hsamd.checks.fit.code import Code, code_of
from hsamd.codeobj.containers.kpack import KpackReference
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.tree import Node, Traits
from hsamd.codeobj.file_types import FileType

_MAX_STEPS = 100
"""What lies deeper counts as one folder."""
_INSTALLED_AT_THE_ROOT = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")


class Place(NamedTuple):
    """Where a file is."""

    source: str
    steps: tuple[str, ...]
    """The folders and archives from the `PATH` down, and then its own name. Empty if it is the `PATH`."""
    archive: str | None
    """The one that it is in. None on a disk."""
    path: str
    """In that archive, or from the `PATH` down."""
    is_host: bool
    traits: Traits


class Found(NamedTuple):
    """A payload as plain values, which another process can send back."""

    place: Place
    bundle: str | None
    unit: str | None
    """In a kpack archive."""
    content: Code | KpackReference | None
    """None for a bundle without code, as `repack` may leave one. Its kernels cannot launch."""


def find(payload: Payload, root: str) -> Found:
    """`root` is the `PATH` that it was found under."""
    node = payload.node
    content: Code | KpackReference | None = None
    if payload.type is FileType.KPACK_REFERENCE:
        content = KpackReference.parse(payload.data)
    elif payload.type is not FileType.EMPTY_BUNDLE:
        content = code_of(payload)
    unit = next((one.member.unit for one in node.lineage() if one.member.unit), None)
    return Found(place_of(node.library, root), node.bundle.source if node.bundle else None, unit, content)


def place_of(file: Node, root: str) -> Place:
    below = file.source.removeprefix(root.rstrip("/" + os.sep)).replace(os.sep, "/").lstrip("/!")
    steps = tuple(re.split("[/!]", below, maxsplit=_MAX_STEPS)) if below else ()
    path = _INSTALLED_AT_THE_ROOT.sub("", file.member.name) if file.parent else below or os.path.basename(file.source)
    archive = file.parent.source if file.parent else None
    is_host = file.type in (FileType.ELF, FileType.COFF)
    return Place(file.source, steps, archive, posixpath.normpath(path), is_host, file.traits)


class File:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.bundles: dict[str, list[Code]] = defaultdict(list)
        self.bare: list[Code] = []
        """Code objects outside any bundle."""
        self.references: list[KpackReference] = []
        self.units: dict[str, list[Code]] = defaultdict(list)
        """If it is a kpack archive."""

    def add(self, found: Found) -> None:
        if found.content is None:
            self.bundles[str(found.bundle)] = []
        elif isinstance(found.content, KpackReference):
            self.references.append(found.content)
        elif found.unit:
            self.units[found.unit].append(found.content)
        else:
            (self.bundles[found.bundle] if found.bundle else self.bare).append(found.content)

    @property
    def codes(self) -> list[Code]:
        return [*self.bare, *(code for bundle in [*self.bundles.values(), *self.units.values()] for code in bundle)]


class Folder:
    """A `PATH`, or a folder or archive under it."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.folders: dict[str, Folder] = {}
        self.files: dict[str, File] = {}
        """By name. A file that is the `PATH` itself has none."""

    def add(self, found: Found) -> None:
        folder, place = self, found.place
        end = len(place.source) - sum(len(step) + 1 for step in place.steps)
        for step in place.steps[:-1]:
            end += len(step) + 1
            if step not in folder.folders:
                folder.folders[step] = Folder(place.source[:end])
            folder = folder.folders[step]
        name = place.steps[-1] if place.steps else ""
        if name not in folder.files:
            folder.files[name] = File(place)
        folder.files[name].add(found)

    def all_files(self) -> Iterator[File]:
        waiting = [self]
        while waiting:
            folder = waiting.pop()
            yield from folder.files.values()
            waiting += reversed(folder.folders.values())
