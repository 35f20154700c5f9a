"""Sorting what a scan finds into libraries and their bundles, each of which needs code for a GPU."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial

from hsamd.checks.gpu_fit import Code, Verdict, judge, needs_b0
from hsamd.checks.triton_rules import why_it_may_not_launch
from hsamd.codeobj.containers.kpack import KpackReference
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.tree import Node
from hsamd.codeobj.file_types import FileType
from hsamd.io.scan import Openable, ScanPass, name_of_source
from hsamd.schemas.gpu.target import Target


def verdicts(
    scan: ScanPass, source: Openable, gpus: list[Target], on_code: Callable[[Payload], None]
) -> Iterator[Verdict]:
    holdings = _Holdings(scan)
    holdings.add(source, on_code)
    given_binaries, moved = set(holdings.packed), list(holdings.references)
    for library, reference in moved:
        holdings.follow(_patterns(library, reference))
    for device in gpus:
        for library, bundles in holdings.libraries.items():
            yield judge(library.source, list(bundles.values()), device)
        for library, reference in moved:
            if units := holdings.units(reference.kernel_name, _patterns(library, reference)):
                yield judge(library.source, units, device)
            else:
                message = f"{reference}, but no such archive holds it; install the one for {device.processor}"
                yield Verdict(library.source, False, message)
        name = name_of_source(source)
        for binary in sorted(given_binaries - {reference.kernel_name for _, reference in moved}):
            yield judge(f"{holdings.first_archives[binary]}!{binary}", holdings.units(binary, ["*"]), device)
        if holdings.loose:
            stuck = [why for code, why in holdings.unlaunchable if judge(name, [[code]], device).fits]
            yield Verdict(name, False, stuck[0]) if stuck else judge(name, [holdings.loose], device, loose=True)


def _patterns(library: Node, reference: KpackReference) -> list[str]:
    """Where the reference points, for any GPU. A library in an archive points within that archive."""
    names, archive = (posixpath, f"{library.parent.source}!") if library.parent else (os.path, "")
    folder = names.dirname(library.member.name if archive else os.path.realpath(library.source))
    paths = (names.normpath(names.join(folder, path)) for path in reference.search_paths)
    # As a folder's name, a bare `*` would let a reference lead through the whole disk.
    patterns = (re.sub(r"@GFXARCH@(?=.*[/\\])", "gfx*", glob.escape(archive + path)) for path in paths)
    return list(dict.fromkeys(pattern.replace("@GFXARCH@", "*") for pattern in patterns))


class _Holdings:
    def __init__(self, scan: ScanPass) -> None:
        self.scan = scan
        self.libraries: dict[Node, dict[Node, list[Code]]] = defaultdict(lambda: defaultdict(list))
        self.loose: list[Code] = []
        self.unlaunchable: list[tuple[Code, str]] = []
        self.references: list[tuple[Node, KpackReference]] = []
        self.packed: dict[str, list[tuple[str, str, Code]]] = defaultdict(list)
        """What kpack archives hold for each binary: the archive, the translation unit, the code."""
        self.archives: set[str] = set()
        self.first_archives: dict[str, str] = {}

    def add(self, source: Openable, on_code: Callable[[Payload], None]) -> None:
        list(self.scan.map(partial(self._sort, on_code), self.scan.items([source], also=[FileType.KPACK_REFERENCE])))

    def _sort(self, on_code: Callable[[Payload], None], payload: Payload) -> None:
        library, bundle = payload.node.library, payload.node.bundle
        if payload.type is FileType.KPACK_REFERENCE:
            self.references.append((library, KpackReference.parse(payload.data)))
            return
        needs_linking = not payload.elf.is_linked if payload.is_code_object else payload.type is FileType.BITCODE
        code = Code(payload.target, payload.version, needs_linking, needs_b0(payload))
        if why := why_it_may_not_launch(payload):
            self.unlaunchable.append((code, why))
        if packed := next((node.member for node in payload.node.lineage() if node.member.unit), None):
            archive = library.source if library.parent else os.path.realpath(library.source)
            self.archives.add(archive)
            self.packed[str(packed.binary)].append((archive, str(packed.unit), code))
            self.first_archives.setdefault(str(packed.binary), library.source)
        # Tensile ships a bundle for each GPU, named after it, and loads only the one that it needs.
        elif bundle is None or (
            bundle is library and code.target and code.target.processor in os.path.basename(library.member.name)
        ):
            self.loose.append(code)
        else:
            self.libraries[library][bundle].append(code)
        on_code(payload)

    def follow(self, patterns: list[str]) -> None:
        for path in (path for pattern in patterns for path in sorted(glob.glob(pattern))):
            if os.path.isfile(path) and os.path.realpath(path) not in self.archives:
                self.archives.add(os.path.realpath(path))
                self.add(path, lambda payload: None)

    def units(self, binary: str, patterns: list[str]) -> list[list[Code]]:
        """A translation unit's entries in all the archives make up what was one bundle."""
        linked = {os.path.realpath(path) for pattern in patterns if pattern != "*" for path in glob.glob(pattern)}
        by_unit = defaultdict(list)
        for archive, unit, code in self.packed[binary]:
            if archive in linked or any(fnmatchcase(archive, pattern) for pattern in patterns):
                by_unit[unit].append(code)
        return list(by_unit.values())
