"""The one metadata note of a linked code object. comgr silently drops some of the several that lld leaves."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from hsamd.codeobj.elf.flags import target_from_flags
from hsamd.codeobj.elf.notes import METADATA, Note, pack_notes
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.codeobj.linker.symbols import SymbolTable
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.errors import LinkError, located
from hsamd.schemas.metadata.document import Document, kernels_of, merge
from hsamd.schemas.metadata.hidden import metadata_version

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
    stored: list[Note] = []
    for item in inputs:
        with located(item.name):
            for note in item.elf.notes:
                (stored if note.kind == METADATA else others).append(note)
    if document is None and (not stored or len(stored) == len(inputs) == 1):
        return pack_notes(others + stored)
    if document is None:
        document = _merged(inputs, symbols, raised)
        version = inputs[0].version
        if "amdhsa.target" in document and any(item.elf.header.flags != flags for item in inputs):
            document["amdhsa.target"] = target_from_flags(flags, version, inputs[0].elf.target.processor).full_name
    return pack_notes([*others, Note(METADATA, msgpack_codec.encode(document))])


def _merged(inputs: Sequence[InputObject], symbols: SymbolTable, raised: "Mapping[bytes, RaisedCounts]") -> Document:
    documents = []
    formats: dict[str, tuple[object, InputObject]] = {}
    for item in inputs:
        with located(item.name):
            for document in item.documents:
                documents.append(document | {"amdhsa.kernels": list(_own_kernels(item, document, symbols, raised))})
                _add_formats(item, document.get("amdhsa.printf"), formats)
    merged = merge(documents)
    if len({repr(document.get("amdhsa.version")) for document in documents}) > 1:
        merged["amdhsa.version"] = metadata_version(inputs[0].version)
    return merged


def _own_kernels(
    item: InputObject, document: Document, symbols: SymbolTable, raised: "Mapping[bytes, RaisedCounts]"
) -> Iterator[Document]:
    """Every object that uses a template's kernel lists it, and one of them supplies it."""
    for kernel in kernels_of(document):
        name = str(kernel.get(".symbol")).encode(errors="surrogateescape")
        definer = symbols.definers.get(symbols.by_name[name]) if name in symbols.by_name else None
        if definer is None or definer[0] is item or not _defines(item, name):
            yield kernel | raised[name].figures if name in raised else kernel


def _add_formats(item: InputObject, printf: object, formats: dict[str, tuple[object, InputObject]]) -> None:
    for entry in printf if isinstance(printf, list) else []:
        number = str(entry).partition(":")[0]
        known, owner = formats.setdefault(number, (entry, item))
        if known != entry and owner is not item:
            raise LinkError(
                f"its printf format {number} differs from that of {owner.name}, and the number is built into the code;"
                " compile the two as one module"
            )


def _defines(item: InputObject, name: bytes) -> bool:
    symbol = item.elf.kernel_symbols.get(name.decode(errors="surrogateescape"))
    return symbol is not None and symbol.shndx != 0
