"""What gets a verdict of its own: each library, each set of alternatives, and the loose code under a `PATH`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from hsamd.checks.fit.code import Code
from hsamd.checks.fit.holdings import File, Folder
from hsamd.checks.fit.kpacks import Archives, SplitLibrary
from hsamd.checks.fit.names import gpus_in, is_named_for
from hsamd.codeobj.containers.tree import binary_of
from hsamd.schemas.gpu import releases
from hsamd.schemas.gpu.releases import Bound
from hsamd.schemas.gpu.target import Target

Bundles = Sequence[Sequence[Code]]


class Subject(NamedTuple):
    source: str
    codes: Sequence[Code]
    """All that it holds, for any GPU."""
    bundles: Callable[[Target], Bundles]
    """What the runtime looks at for a device. A code object that stands alone is a bundle of one."""
    needs_all: bool
    """Else one bundle that fits is enough."""
    bounds: tuple[Bound, ...] = ()
    absence: str | None = None
    """Why it has no code at all."""
    to_install: str = "the one"
    """What would end that absence, for the GPU that is asked about."""
    noun: str = "code objects"


class Subjects:
    """Those under one `PATH`. Which count depends on the GPU."""

    def __init__(self, root: Folder, archives: Archives) -> None:
        self.root, self.archives = root, archives
        self._libraries: dict[File, list[Subject]] = {}

    def for_gpu(self, processor: str | None) -> tuple[list[Subject], list[File]]:
        """Those that must fit, and the loose files that need not. Without a processor, every alternative counts."""
        loose: list[File] = []
        return list(self._within(self.root, processor, loose, is_alternative=False)), loose

    def _within(
        self, folder: Folder, processor: str | None, loose: list[File], *, is_alternative: bool
    ) -> Iterator[Subject]:
        named: list[tuple[str, list[File]]] = []
        for name, file in folder.files.items():
            if file.place.is_host or (file.bundles and not gpus_in(name)):
                yield from self._library(file)
                if file.bare and (file.bundles or file.references):
                    loose.append(file)
            elif gpus_in(name) and not file.units:
                named.append((name, [file]))
            elif not file.units and not is_alternative:
                loose.append(file)
        for name, inner in folder.folders.items():
            if not gpus_in(name):
                yield from self._within(inner, processor, loose, is_alternative=is_alternative)
                continue
            if files := [file for file in inner.all_files() if not file.units]:
                named.append((name, files))
            if processor is None or is_named_for(name, processor):
                yield from self._within(inner, processor, loose, is_alternative=True)
        if named:
            codes = [code for _, files in named for file in files for code in file.codes]
            noun = "code objects under GPUs' names"
            yield Subject(folder.source, codes, partial(self._alternatives, named), needs_all=False, noun=noun)

    def _alternatives(self, named: list[tuple[str, list[File]]], device: Target) -> Bundles:
        files = [file for name, files in named if is_named_for(name, device.processor) for file in files]
        split = [one for file in files if file.references for one in self._library(file)]
        return [*bundles_of(files), *(bundle for one in split for bundle in one.bundles(device))]

    def _library(self, file: File) -> list[Subject]:
        if file not in self._libraries:
            self._libraries[file] = list(self._parts_of(file))
        return self._libraries[file]

    def _parts_of(self, file: File) -> Iterator[Subject]:
        source, runtime = file.place.source, releases.for_runtime(file.place.traits.runtime or "")
        bounds = (runtime,) if runtime else ()
        for reference in file.references:
            split = SplitLibrary.of(reference, self.root, file, self.archives)
            absence = None if split.codes else f"{reference}, but no such archive holds it"
            yield Subject(source, split.codes, split.bundles, needs_all=True, bounds=bounds, absence=absence)
        if bundles := list(file.bundles.values()):
            codes = [code for bundle in bundles for code in bundle]
            subject = Subject(source, codes, lambda _: bundles, needs_all=True, bounds=bounds)
            yield subject if codes else subject._replace(absence="its bundles are empty", to_install="a build")
        elif file.bare and not file.references:
            yield Subject(source, file.bare, lambda _: bundles_of([file]), needs_all=False, bounds=bounds)


def bundles_of(files: Sequence[File]) -> Bundles:
    bare = [[code] for file in files for code in file.bare]
    return [*bare, *(bundle for file in files for bundle in file.bundles.values())]


def loose_subject(source: str, files: Sequence[File]) -> Subject:
    codes = [code for file in files for code in file.bare]
    return Subject(source, codes, lambda _: [[code] for code in codes], needs_all=False)


def binaries_without_host(roots: Sequence[Folder], archives: Archives) -> Iterator[tuple[Folder, Subject]]:
    """What kpack archives hold for libraries that are under no `PATH`."""
    known = {reference.kernel_name for root in roots for file in root.all_files() for reference in file.references}
    for root, archive in archives.given:
        for binary in sorted(set(map(binary_of, archive.units)) - known):
            known.add(binary)
            holders = [one for _, one in archives.given if binary in map(binary_of, one.units)]
            split = SplitLibrary(binary, [(None, holder) for holder in holders])
            yield root, Subject(f"{archive.place.source}!{binary}", split.codes, split.bundles, needs_all=True)
