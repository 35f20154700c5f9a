"""Metadata from wherever a caller has it: a model, a document, any encoding, an assembly file or a code object."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple, Union

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import FileType, identify
from hsamd.io import inputs
from hsamd.io.assembly_input import AssembledFile, UnassembledFile, open_assembly
from hsamd.io.entry import Entry
from hsamd.io.scan import METADATA_FILES, OPENABLE_TYPES, Openable, one_code_object
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.errors import InputError, MetadataError, located, remark
from hsamd.schemas.metadata.dialects import path_in
from hsamd.schemas.metadata.document import Document, KeyPath, kernels_of

if TYPE_CHECKING:
    from hsamd.schemas.encodings.text import MetadataText
    from hsamd.schemas.metadata.models import Metadata

MetadataSource = Union[inputs.Source, "Metadata", Document, Entry]


class MetadataInput(NamedTuple):
    name: str
    document: Document
    text: "MetadataText | None" = None

    def line_of(self, path: KeyPath) -> int | None:
        """The path may have V3 keys even where the document has V2's."""
        return self.text.line_of(path_in(self.document, path)) if self.text else None

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except MetadataError as error:
            line = self.line_of(error.path) if error.path else None
            error.within(f"{self.name}: line {line}" if line else self.name)
            raise


def read_input(source: MetadataSource, *, prefer_v2: bool = False, assemble: bool = False) -> MetadataInput:
    """`prefer_v2` keeps what only V2 can say, if the source is a model. `assemble` is for a named file."""
    if isinstance(source, dict):
        return MetadataInput("<metadata>", source)
    if isinstance(source, OPENABLE_TYPES):
        payload: Payload | None = None
        if assemble and not isinstance(source, Entry):
            source = inputs.read(source)
            payload = open_assembly(source)
        payload = payload or metadata_or_code_object(source)
        with located(payload.source):
            return read_payload(payload)
    from hsamd.schemas.metadata.models import Metadata  # Only now: importing Pydantic takes longer than most jobs.

    if not isinstance(source, Metadata):
        raise InputError(f"expected Metadata, a document, a path or bytes; found {type(source).__name__}")
    return MetadataInput("<metadata>", source.to_document(v2=prefer_v2))


def metadata_or_code_object(source: Openable, open_code: Callable[[Openable], Payload] = one_code_object) -> Payload:
    if not isinstance(source, Entry):
        source = inputs.read(source)
        if (file_type := identify(source.data)) in METADATA_FILES:
            return Payload.of_file(source.name, file_type, source.data)
    return open_code(source)


def read_payload(payload: Payload) -> MetadataInput:
    if isinstance(payload, AssembledFile):
        return _read_assembled(payload)
    if isinstance(payload, UnassembledFile):
        given = read_block(payload)
        remark(f"{payload.source}: only its metadata block was read: {payload.cause}")
        return given
    if payload.type not in METADATA_FILES:
        return MetadataInput(payload.source, payload.read_document())
    if payload.type is FileType.MSGPACK:
        return MetadataInput(payload.source, msgpack_codec.decode(payload.data))
    return _read_text(payload.source, payload.data)


def read_block(file: UnassembledFile) -> MetadataInput:
    try:
        return _read_text(file.source, file.data)
    except MetadataError as error:
        raise MetadataError(f"{error}; and it was not assembled: {file.cause}") from None


def _read_assembled(file: AssembledFile) -> MetadataInput:
    """The note is the truth. The text gives lines, unless macros or conditions make other kernels of it."""
    document = file.read_document()
    with suppress(MetadataError):
        written = _read_text(file.source, file.text)
        if written.document == document:
            return written  # With its keys in the author's order.
        if _symbols(written.document) == _symbols(document):
            return written._replace(document=document)
    return MetadataInput(file.source, document)


def _symbols(document: Document) -> list[object]:
    return [kernel.get(".symbol") for kernel in kernels_of(document)]


def _read_text(name: str, data: memoryview) -> MetadataInput:
    from hsamd.schemas.encodings.text import MetadataText, NoMetadata

    try:
        text = MetadataText(inputs.Input(name, data).text("metadata"))
    except NoMetadata:
        if (language := identify(data, read_text=True)) in (
            FileType.TEXT,
            FileType.ASSEMBLY,
            FileType.METADATA,
        ):
            raise
        raise MetadataError(f"is {language.value}, not metadata") from None
    return MetadataInput(name, text.document, text)
