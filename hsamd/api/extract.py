"""`list_entries`, `extract` and `bundle`: what containers hold, taking it out, and putting it in."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from hsamd.api.entries import CodeObject, Entry
from hsamd.io import inputs
from hsamd.io.scan import Openable, Scan, Sources, as_scan
from hsamd.schemas.errors import Error, InputError, OutputError

_SUFFIXES = {"bitcode": ".bc", "spirv": ".spv"}
_MAX_STEM = 160


class EntryRow(NamedTuple):
    source: str
    kind: str
    target: str | None
    version: int | None
    size: int
    kernels: int


def list_entries(sources: Sources, *, target: str | None = None) -> Iterator[EntryRow]:
    """A row for each piece of GPU code."""
    scan = as_scan(sources, target)
    return scan.each(lambda e: EntryRow(e.source, e.kind, e.target, e.version, e.size, e.kernel_count), scan.entries())


def extract(sources: Sources, directory: inputs.Path, *, target: str | None = None) -> list[str]:
    """Write each piece of GPU code to a file of its own in `directory`, and return the paths.

    No file is overwritten: one that is there with other contents makes the new name take a number.
    If writing fails or is interrupted, what was made is removed again.
    """
    scan = as_scan(sources, target)
    scan.reads_everything = True
    paths: list[str] = []
    with ExitStack() as undo:
        try:
            for entry, path in _with_paths(scan, os.fspath(directory)):
                if not paths:
                    undo.enter_context(inputs.directory(directory))
                if not os.path.lexists(path):
                    undo.enter_context(inputs.provisional(path))
                    entry.save(path)
                paths.append(path)
        except Error as error:
            if not isinstance(error, OutputError):  # The sound entries of a damaged input stay.
                undo.close()
            raise
    return paths


def _with_paths(scan: Scan, folder: str) -> Iterator[tuple[Entry, str]]:
    """Each entry with a path that is free, or holds it already."""
    # Case is folded because some file systems do.
    taken: set[str] = set()
    uses: dict[str, int] = {}
    for entry, stem in scan.each(lambda entry: (entry, _stem(entry)), scan.entries()):
        is_linked = isinstance(entry, CodeObject) and entry.elf.is_linked
        suffix = _SUFFIXES.get(entry.kind, ".co" if is_linked else ".o")
        while True:
            number = uses[(stem + suffix).lower()] = uses.get((stem + suffix).lower(), 0) + 1
            path = os.path.join(folder, f"{stem}-{number}{suffix}" if number > 1 else stem + suffix)
            if path.lower() not in taken and (not os.path.lexists(path) or _holds(path, entry)):
                break
        taken.add(path.lower())
        yield entry, path


def _holds(path: str, entry: Entry) -> bool:
    is_alike = os.path.isfile(path) and not os.path.islink(path) and os.path.getsize(path) == entry.size
    return is_alike and bytes(inputs.read(path).data) == entry.to_bytes()


def _stem(entry: Entry) -> str:
    """`libfoo.so.3.gfx90a_xnack-` for the fourth bundle of libfoo.so. Nothing of a path survives in it."""
    library = entry._found.place.library
    name = re.sub(r"\.(co|hsaco|o|bc|spv)$", "", re.split(r"[/\\!]", library.partition("#offset=")[0])[-1])
    inside = re.findall(r"\[(\d+)\]|\+(0x[0-9a-f]+)|([^/!]+#\d+)!", entry.source[len(library) :])
    stem = ".".join([name.strip("<>"), *map("".join, inside)])[:_MAX_STEM]
    label = (entry.target or "")[:60]
    safe = re.sub(r"[^\w.+-]+", "_", stem if stem.endswith(label) else f"{stem}.{label}", flags=re.ASCII)
    # A leading dot hides a file, a dash reads as an option, and Windows takes some names for devices.
    return re.sub(r"(?i)^(?=[.-]|$|(con|prn|aux|nul|com\d|lpt\d)(\.|$))", "_", safe)


def bundle(code_objects: Iterable[Openable], *, compress: bool = False) -> bytes:
    """An offload bundle with one code object for each target. The IDs come from the objects' headers."""
    from hsamd.codeobj.bundling import write_bundle

    objects = []
    for entry in as_scan(code_objects).entries():
        if not isinstance(entry, CodeObject):
            raise InputError(f"{entry.source}: is {entry.kind}, and only code objects can be bundled")
        objects.append((entry.source, entry.elf))
    if not objects:
        raise InputError("a bundle needs at least one code object")
    return write_bundle(objects, compress=compress)
