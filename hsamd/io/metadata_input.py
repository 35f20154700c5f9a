"""Metadata from wherever a caller has it: a model, a document, any encoding, an assembly file or a code object."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Union

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import FileType, identify
from hsamd.io import inputs
from hsamd.io.entry import Entry
from hsamd.io.scan import METADATA_FILES, OPENABLE_TYPES, Openable, one_code_object
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.errors import InputError, MetadataError, located
from hsamd.schemas.metadata.dialects import path_in
from hsamd.schemas.metadata.document import Document, KeyPath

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


def read_input(source: MetadataSource, *, prefer_v2: bool = False) -> MetadataInput:
    """`prefer_v2` keeps what only V2 can say, if the source is a model."""
    if isinstance(source, dict):
        return MetadataInput("<metadata>", source)
    if isinstance(source, OPENABLE_TYPES):
        payload = metadata_or_code_object(source)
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
    if payload.type not in METADATA_FILES:
        return MetadataInput(payload.source, payload.read_document())
    if payload.type is FileType.MSGPACK:
        return MetadataInput(payload.source, msgpack_codec.decode(payload.data))
    from hsamd.schemas.encodings.text import MetadataText, NoMetadata

    try:
        text = MetadataText(inputs.Input(payload.source, payload.data).text("metadata"))
    except NoMetadata:
        if (language := identify(payload.data, read_text=True)) in (
            FileType.TEXT,
            FileType.ASSEMBLY,
            FileType.METADATA,
        ):
            raise
        raise MetadataError(f"is {language.value}, not metadata") from None
    return MetadataInput(payload.source, text.document, text)
