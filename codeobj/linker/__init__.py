"""Linking relocatable objects into one loadable code object.

Unlike lld, it binds every defined symbol within the code object, which is how ROCr's loader resolves them anyway.
"""

from collections.abc import Sequence

from hsamd.codeobj.elf.writer import SharedObject
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.codeobj.linker.metadata import merge_notes
from hsamd.codeobj.linker.relocations import Relocator
from hsamd.codeobj.linker.sections import place_sections
from hsamd.codeobj.linker.symbols import SymbolTable
from hsamd.codeobj.linker.targets import merge_flags
from hsamd.schemas.errors import LinkError, located
from hsamd.schemas.metadata.document import Document


def link(
    objects: Sequence[tuple[str, memoryview]],
    *,
    allow_undefined: bool = False,
    allow_unknown_frames: bool = False,
    document: Document | None = None,
) -> bytes:
    """`objects` pairs bytes with the name that errors call them by. `document` takes the place of their notes."""
    if not objects:
        raise LinkError("there is nothing to link")
    inputs = []
    for name, data in objects:
        with located(name):
            inputs.append(InputObject(name, data))
    flags = merge_flags(inputs)
    sections = place_sections(inputs)
    symbols = SymbolTable(inputs, sections)
    relocator = Relocator(inputs, symbols, allow_undefined)
    raised = {}
    if len(inputs) > 1:
        from hsamd.codeobj.linker.callees import raise_register_counts

        raised = raise_register_counts(inputs, symbols, allow_unknown_frames)
    notes = merge_notes(inputs, symbols, flags, raised, document)
    exported, local = symbols.for_output(relocator.imports)
    kept = [*sections.values(), relocator.got] if relocator.got.size else list(sections.values())
    output = SharedObject(kept, notes, exported, local, relocator.dynamic_count)
    relocations = relocator.apply(output.image)
    for counts in raised.values():
        counts.store(output.image)
    return output.finish(inputs[0].version, flags, relocations)
