"""`check_gpu`: will this run on that GPU? It sorts what a scan finds into libraries and their bundles."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from hsamd.api.entries import CodeObject, Entry
from hsamd.checks.gpu_fit import Code, Verdict, judge
from hsamd.codeobj.containers.walk import Found
from hsamd.codeobj.kpack_reference import KpackReference
from hsamd.io.scan import Openable, Scan, Sources, as_scan, name_of_source
from hsamd.schemas.gpu.products import parse_gpu
from hsamd.schemas.gpu.target import Target


def check_gpu(sources: Sources, gpu: str | Target) -> list[Verdict]:
    """For each library, whether all its bundles have code for `gpu`, a target ID or a product name.

    The code objects outside bundles under one source are alternatives, and get one verdict together.
    """
    scan, device = as_scan(sources), parse_gpu(gpu)
    found = [verdict for source in scan.sources for verdict in verdicts(scan, source, device, lambda entry: None)]
    scan.raise_unreported()
    return found


def verdicts(scan: Scan, source: Openable, device: Target, on_entry: Callable[[Entry], None]) -> Iterator[Verdict]:
    holdings = _Holdings(scan, on_entry)
    holdings.add(source)
    moved = [(found.place.library, KpackReference.parse(found.data)) for found in holdings.references]
    for library, reference in moved:
        holdings.follow(library, reference)
    for library, bundles in holdings.libraries.items():
        yield judge(library, list(bundles.values()), device)
    for library, reference in moved:
        if units := holdings.units(reference.kernel_name, _patterns(library, reference)):
            yield judge(library, units, device)
        else:
            yield Verdict(
                library, False, f"{reference}, but no such archive holds it; install the one for {device.processor}"
            )
    name = name_of_source(source)
    for binary in sorted(holdings.given_binaries - {reference.kernel_name for _, reference in moved}):
        yield judge(f"{name}!{binary}", holdings.units(binary, ["*"]), device)
    if holdings.loose:
        yield judge(name, [holdings.loose], device, loose=True)


def _code_of(entry: Entry) -> Code:
    needs_linking = not entry.elf.is_linked if isinstance(entry, CodeObject) else entry.kind == "bitcode"
    return Code(entry.target_id, entry.version, needs_linking)


def _patterns(library: str, reference: KpackReference) -> list[str]:
    """Where the reference points, for any GPU. A library in an archive points within that archive."""
    archive, mark, inner = library.rpartition("!") if not os.path.exists(library) else ("", "", library)
    names = posixpath if mark else os.path
    folder = names.dirname(inner if mark else os.path.realpath(inner))
    paths = (names.normpath(names.join(folder, path)) for path in reference.search_paths)
    # As a folder's name, a bare `*` would let a reference lead through the whole disk.
    patterns = (re.sub(r"@GFXARCH@(?=.*[/\\])", "gfx*", glob.escape(archive + mark + path)) for path in paths)
    return list(dict.fromkeys(pattern.replace("@GFXARCH@", "*") for pattern in patterns))


class _Holdings:
    def __init__(self, scan: Scan, on_entry: Callable[[Entry], None]) -> None:
        self.scan, self.on_entry = scan, on_entry
        self.libraries: dict[str, dict[str, list[Code]]] = defaultdict(lambda: defaultdict(list))
        self.loose: list[Code] = []
        self.references: list[Found] = []
        self.packed: dict[str, list[tuple[str, str, Code]]] = defaultdict(list)
        """What kpack archives hold for each binary: the archive, the translation unit, the code."""
        self.archives: set[str] = set()
        self.given_binaries: set[str] = set()

    def add(self, source: Openable, *, was_given: bool = True) -> None:
        inner = Scan([source], self.scan.target, self.scan.report, self.scan.on_progress)
        inner.on_reference = self.references.append
        for entry, code in inner.each(lambda entry: (entry, _code_of(entry)), inner.entries()):
            library, bundle = entry._found.place.library, entry._found.place.bundle
            binary, mark, unit = (bundle or "")[len(library) + 1 :].rpartition("#")
            if mark and unit.isdigit():
                archive = os.path.realpath(library) if os.path.exists(library) else library
                self.archives.add(archive)
                self.packed[binary].append((archive, unit, code))
                self.given_binaries |= {binary} if was_given else set()
            # Tensile ships a bundle for each GPU, named after it, and loads only the one that it needs.
            elif bundle is None or (
                bundle == library and code.target and code.target.processor in os.path.basename(library)
            ):
                self.loose.append(code)
            else:
                self.libraries[library][bundle].append(code)
            if was_given:
                self.on_entry(entry)

    def follow(self, library: str, reference: KpackReference) -> None:
        for pattern in _patterns(library, reference):
            for path in sorted(glob.glob(pattern)):
                if os.path.isfile(path) and os.path.realpath(path) not in self.archives:
                    self.archives.add(os.path.realpath(path))
                    self.add(path, was_given=False)

    def units(self, binary: str, patterns: list[str]) -> list[list[Code]]:
        """A translation unit's entries in all the archives make up what was one bundle."""
        linked = {os.path.realpath(path) for pattern in patterns if pattern != "*" for path in glob.glob(pattern)}
        by_unit = defaultdict(list)
        for archive, unit, code in self.packed[binary]:
            if archive in linked or any(fnmatchcase(archive, pattern) for pattern in patterns):
                by_unit[unit].append(code)
        return list(by_unit.values())
