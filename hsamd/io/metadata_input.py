"""Metadata from wherever a caller has it: a model, a document, any encoding, an assembly file or a code object."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Union

from hsamd.api.entries import CodeObject, Entry
from hsamd.codeobj.file_types import describe, is_text
from hsamd.io import inputs
from hsamd.io.scan import Openable, Scan, is_directory, load
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.errors import Error, InputError, MetadataError
from hsamd.schemas.metadata.document import Document, KeyPath, is_v2

if TYPE_CHECKING:
    from hsamd.schemas.encodings.text import MetadataText
    from hsamd.schemas.metadata.models import Metadata

MetadataSource = Union[inputs.Source, "Metadata", Document, CodeObject]


class MetadataInput(NamedTuple):
    name: str
    document: Document
    text: "MetadataText | None" = None

    def line_of(self, path: KeyPath) -> int | None:
        """The path may have V3 keys even where the document has V2's."""
        if self.text is None:
            return None
        from hsamd.schemas.metadata.v2 import v2_path

        return self.text.line_of(v2_path(path) if is_v2(self.document) else path)

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except MetadataError as error:
            line = self.line_of(error.path) if error.path else None
            error.within(f"{self.name}: line {line}" if line else self.name)
            raise


def is_msgpack(data: memoryview) -> bool:
    return msgpack_codec.starts_like_map(data) and b"amd" in bytes(data[: 1 << 16])


def is_metadata_alone(data: memoryview) -> bool:
    return bool(data) and (is_text(data) or is_msgpack(data))


def without_text(scan: Scan, on_text: Callable[[MetadataInput], None]) -> Scan:
    """A scan of the sources that are not metadata alone. Those go to `on_text` as it reaches them."""

    def binaries() -> Iterator[Openable]:
        for source in scan.sources:
            try:
                if not (isinstance(source, Entry) or is_directory(source)):
                    source = inputs.read(source, may_map=True)
                    if is_metadata_alone(source.data):
                        on_text(read_input(source))
                        continue
            except Error as error:
                scan.report(error)
            else:
                yield source

    return Scan(binaries(), scan.target, scan.report, scan.on_progress)


def read_input(source: MetadataSource, *, prefer_v2: bool = False) -> MetadataInput:
    """`prefer_v2` keeps what only V2 can say, if the source is a model."""
    if isinstance(source, dict):
        return MetadataInput("<metadata>", source)
    if isinstance(source, CodeObject):
        return MetadataInput(source.source, source.read_document())
    if not isinstance(source, inputs.SOURCE_TYPES):
        from hsamd.schemas.metadata.models import Metadata

        if not isinstance(source, Metadata):
            raise InputError(f"expected Metadata, a document, a path or bytes; found {type(source).__name__}")
        return MetadataInput("<metadata>", source.to_document(v2=prefer_v2))
    given = inputs.read(source)
    if not (is_msgpack(given.data) or is_text(given.data)):
        return read_input(load(given))
    try:
        if is_msgpack(given.data):
            return MetadataInput(given.name, msgpack_codec.decode(given.data))
        kind = describe(given.data)
        if kind.startswith(("a Git LFS", "LLVM IR")) and b"amdhsa.kernels" not in bytes(given.data):
            raise InputError(f"is {kind}, not metadata")
        from hsamd.schemas.encodings.text import MetadataText

        text = MetadataText(given.text("metadata"))
        return MetadataInput(given.name, text.document, text)
    except Error as error:
        raise error.within(given.name) from None


def read_metadata(source: MetadataSource) -> "Metadata":
    """The typed metadata in YAML, JSON, msgpack, an assembly file or a code object."""
    from hsamd.schemas.metadata.models import Metadata

    given = read_input(source)
    with given.located():
        return Metadata.from_document(given.document)
