"""The one metadata note of a linked code object. comgr silently drops some of the several that lld leaves."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from hsamd.codeobj.amdgpu_elf import decode_note
from hsamd.codeobj.flags import target_from_flags
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.codeobj.linker.symbols import SymbolTable
from hsamd.codeobj.notes import METADATA, Note, pack_notes
from hsamd.schemas import packing
from hsamd.schemas.document import Document, kernels_of, merge
from hsamd.schemas.errors import LinkError, located
from hsamd.schemas.hidden import metadata_version

if TYPE_CHECKING:
    from hsamd.codeobj.linker.callees import RaisedCounts


def merge_notes(
    inputs: Sequence[InputObject],
    symbols: SymbolTable,
    flags: int,
    raised: "Mapping[bytes, RaisedCounts]",
    document: Document | None,
) -> bytes:
    others: list[Note] = []
    stored: list[tuple[InputObject, Note]] = []
    for item in inputs:
        with located(item.name):
            others += [note for note in item.elf.notes if note.kind != METADATA]
        stored += [(item, note) for note in item.elf.notes if note.kind == METADATA]
    if document is None and (not stored or len(stored) == len(inputs) == 1):
        return pack_notes(others + [note for _, note in stored])
    if document is None:
        document = _merged(stored, symbols, raised)
        version = inputs[0].version
        if "amdhsa.target" in document and any(item.elf.header.flags != flags for item in inputs):
            document["amdhsa.target"] = target_from_flags(flags, version, inputs[0].elf.target.processor).full_name
    return pack_notes([*others, Note(METADATA, packing.encode(document))])


def _merged(
    stored: list[tuple[InputObject, Note]], symbols: SymbolTable, raised: "Mapping[bytes, RaisedCounts]"
) -> Document:
    documents = []
    formats: dict[str, tuple[object, InputObject]] = {}
    for item, note in stored:
        with located(item.name):
            document = decode_note(note)
        kept = []
        for kernel in kernels_of(document):
            name = str(kernel.get(".symbol")).encode(errors="surrogateescape")
            definer = symbols.definers.get(symbols.by_name[name]) if name in symbols.by_name else None
            # Every object that uses a template's kernel lists it, and one of them supplies it.
            if definer is None or definer[0] is item or not _defines(item, name):
                kept.append(kernel | raised[name].figures if name in raised else kernel)
        documents.append(document | {"amdhsa.kernels": kept})
        printf = document.get("amdhsa.printf")
        for entry in printf if isinstance(printf, list) else []:
            number = str(entry).partition(":")[0]
            known, owner = formats.setdefault(number, (entry, item))
            if known != entry and owner is not item:
                raise LinkError(
                    f"{item.name}: its printf format {number} differs from that of {owner.name}, and the number is"
                    " built into the code; compile the two as one module"
                )
    merged = merge(documents)
    if len({repr(document.get("amdhsa.version")) for document in documents}) > 1:
        merged["amdhsa.version"] = metadata_version(stored[0][0].version)
    return merged


def _defines(item: InputObject, name: bytes) -> bool:
    symbol = item.elf.kernel_symbols.get(name.decode(errors="surrogateescape"))
    return symbol is not None and symbol.shndx != 0
