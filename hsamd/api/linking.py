"""`link`: relocatable objects to a loadable code object."""

from collections.abc import Iterable

from hsamd.api import files
from hsamd.api.entries import Entry
from hsamd.codeobj import linker


def link(objects: Iterable[files.Source | Entry] | files.Source, *, allow_undefined: bool = False) -> bytes:
    """One loadable code object from relocatable ones, V3 to V6. `allow_undefined` leaves symbols to the loader."""
    named = []
    for index, source in enumerate([objects] if isinstance(objects, (Entry, *files.SOURCE_TYPES)) else objects):
        name, data = (source.source, source._found.data) if isinstance(source, Entry) else files.read(source)
        named.append((f"object {index}" if name == "<bytes>" else name, data))
    return linker.link(named, allow_undefined=allow_undefined)
