"""`link`: relocatable objects to a loadable code object."""

from collections.abc import Iterable

from hsamd.codeobj import linker
from hsamd.io import inputs
from hsamd.io.entry import Entry, payload_of
from hsamd.schemas.errors import located


def link(
    objects: Iterable[inputs.Source | Entry] | inputs.Source, *, allow_undefined: bool = False, check: bool = True
) -> bytes:
    """One loadable code object from relocatable ones, V3 to V6. `allow_undefined` leaves symbols to the loader.

    A result with an error raises `CheckError`, unless `check` is false.
    """
    named = []
    for index, source in enumerate(inputs.listed(objects)):
        name, data = (source.source, payload_of(source).data) if isinstance(source, Entry) else inputs.read(source)[:2]
        named.append((f"object {index}" if name == "<bytes>" else name, data))
    linked = linker.link(named, allow_undefined=allow_undefined)
    if check:
        from hsamd.checks.refusal import refuse_errors

        with located(named[0][0] if len(named) == 1 else "the linked code object"):
            refuse_errors(linked, remark_on=["pointer-alignment"])
    return linked
