"""Finding the code of a library that was split, as rocm-kpack's loader does (its loader.cpp)."""

import glob
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product

from hsamd.checks.fit.code import Code
from hsamd.checks.fit.holdings import File, Folder
from hsamd.codeobj.containers.kpack import KpackReference
from hsamd.codeobj.containers.tree import binary_of
from hsamd.schemas.gpu import releases
from hsamd.schemas.gpu.table import PROCESSORS
from hsamd.schemas.gpu.target import Target

_PLACEHOLDER = "@GFXARCH@"


class Archives:
    """Those under all the `PATH`s, which install into one tree. `read` opens one that lies elsewhere on the disk."""

    def __init__(self, roots: Sequence[Folder], read: Callable[[str], Folder]) -> None:
        self.given = [(root, file) for root in roots for file in root.all_files() if file.units]
        self._on_disk: dict[str, File | None] = {
            os.path.realpath(file.place.source): file for _, file in self.given if not file.place.archive
        }
        self._read = read

    def matching(self, root: Folder, library: File, path: str) -> Iterator[tuple[str | None, File]]:
        """The archives that a search path leads to for some GPU, each with what stands for the placeholder."""
        place = library.place
        relative = posixpath.normpath(posixpath.join(posixpath.dirname(place.path), path.replace("\\", "/")))
        if not place.archive:
            absolute = os.path.normpath(os.path.join(os.path.dirname(os.path.realpath(place.source)), path))
            # A bare `*` would let a reference lead through the whole disk.
            for found in sorted(glob.glob(glob.escape(absolute).replace(_PLACEHOLDER, "gfx*", 1))):
                if os.path.isfile(found) and (archive := self._open(found)):
                    yield from _matched(_pattern(absolute), found, archive)
        for other_root, archive in self.given:
            if place.archive and place.archive == archive.place.archive:
                yield from _matched(_pattern(relative), archive.place.path, archive)
            elif not archive.place.steps:
                yield from _matched(_pattern(posixpath.basename(relative)), archive.place.path, archive)
            elif other_root is not root or place.archive or archive.place.archive:
                tail = re.sub(r"^(\.\./)+", "", relative)
                yield from _matched(f"(?:.*/)?{_pattern(tail)}", archive.place.path, archive)

    def _open(self, path: str) -> File | None:
        real = os.path.realpath(path)
        if real not in self._on_disk:
            self._on_disk[real] = next((file for file in self._read(path).all_files() if file.units), None)
        return self._on_disk[real]


def _pattern(path: str) -> str:
    return re.escape(path).replace(_PLACEHOLDER, r"(gfx[^/\\]*)", 1)


def _matched(pattern: str, path: str, archive: File) -> Iterator[tuple[str | None, File]]:
    if found := re.fullmatch(pattern, path):
        yield found[1] if found.lastindex else None, archive


class SplitLibrary:
    """A binary's translation units, each of which was a bundle."""

    def __init__(self, name: str, archives: list[tuple[str | None, File]], numbers: Sequence[int] = ()) -> None:
        """`numbers` are its wrappers'. Without them, only the archives can tell what units there are."""
        self.archives = archives
        held = {unit for _, archive in archives for unit in archive.units if binary_of(unit) == name}
        self.units = [f"{name}#{number}" for number in numbers] or sorted(held)

    @staticmethod
    def of(reference: KpackReference, root: Folder, library: File, archives: Archives) -> "SplitLibrary":
        paths = dict.fromkeys(reference.search_paths)
        found = [match for path in paths for match in archives.matching(root, library, path)]
        return SplitLibrary(reference.kernel_name, found, library.place.traits.units)

    @cached_property
    def codes(self) -> list[Code]:
        return [code for _, archive in self.archives for unit in self.units for code in archive.units.get(unit, ())]

    def bundles(self, device: Target) -> list[list[Code]]:
        """The first archive that has the GPU at all must have every unit."""
        targets = list(_compatible(device))
        names = {None, *map(str, targets)}
        for target, (name, archive) in product(targets, self.archives):
            if name in names and any(code.label == target for codes in archive.units.values() for code in codes):
                found = ([code for code in archive.units.get(unit, ()) if code.label == target] for unit in self.units)
                return [[code._replace(bounds=(*code.bounds, releases.KPACK)) for code in codes] for codes in found]
        return [[] for _ in self.units]


def _compatible(device: Target) -> Iterator[Target]:
    """The most exact first."""
    gpu = PROCESSORS.get(device.processor)
    for processor in filter(None, (device.processor, gpu.family if gpu else None)):
        settings = product(dict.fromkeys((device.sramecc, None)), dict.fromkeys((device.xnack, None)))
        yield from (Target(processor, *setting) for setting in settings)
