"""`convert`: metadata in each of its encodings.

The models are imported only where they are needed, since Pydantic takes longer to import than most conversions take.
"""

from typing import TYPE_CHECKING, Literal, overload

from hsamd.io.metadata_input import MetadataInput, MetadataSource, read_input
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.encodings.json_writer import to_json
from hsamd.schemas.encodings.yaml.writer import to_assembly, to_yaml
from hsamd.schemas.errors import InputError, remark
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import Document, is_v2, kernels_of

if TYPE_CHECKING:
    from hsamd.schemas.metadata.models import Metadata


@overload
def convert(source: MetadataSource, to: Literal["msgpack"]) -> bytes: ...
@overload
def convert(source: MetadataSource, to: Literal["yaml", "json", "asm", "v2"]) -> str: ...
def convert(source: MetadataSource, to: str) -> str | bytes:
    """Metadata in another encoding. `v2` is YAML with V2's CamelCase keys; the others have V3 keys."""
    given = read_input(source, prefer_v2=to == "v2", assemble=True)
    with given.located():
        if given.text:  # Text is typed by hand. What a binary holds is converted as it is.
            _require_typed_view(given.document)
        if to == "v2":
            return _to_v2(given.document)
        document = _from_v2(given, for_assembler=to == "asm") if is_v2(given.document) else given.document
        match to:
            case "yaml":
                return to_yaml(document)
            case "json":
                return to_json(document)
            case "msgpack":
                return msgpack_codec.encode(document)
            case "asm":
                _remark_on_missing_keys(document, ())
                return to_assembly(document)
    raise InputError(f"unknown encoding '{to}'; expected yaml, json, msgpack, asm or v2")


def _require_typed_view(document: Document) -> None:
    from hsamd.schemas.metadata.values import is_sound_v3

    if not is_sound_v3(document):
        from hsamd.schemas.metadata.models import Metadata

        Metadata.from_document(document)


def _from_v2(given: MetadataInput, *, for_assembler: bool) -> Document:
    from hsamd.schemas.metadata import models, v2

    if left_out := v2.v2_only_keys(models.Metadata, given.document):
        remark(f"{given.name}: left out {', '.join(left_out)}, which only V2 has")
    document = as_v3(given.document)
    if for_assembler:
        for kernel in kernels_of(document):
            kernel |= dict.fromkeys(v2.ZERO_WHEN_ABSENT, 0) | kernel
    return document


def _to_v2(document: Document) -> str:
    from hsamd.schemas.metadata import models, v2

    downgraded = document if is_v2(document) else v2.downgrade_map(models.Metadata, document)
    if extensions := v2.extensions(models.Metadata, downgraded):
        remark(f"V2 lacks {', '.join(extensions)}; they were written so that nothing is lost, but LLVM rejects them")
    _remark_on_missing_keys(as_v3(document), v2.ZERO_WHEN_ABSENT)
    return to_yaml(downgraded, for_assembler=True)


def _remark_on_missing_keys(document: Document, optional: tuple[str, ...]) -> None:
    from hsamd.schemas.metadata import models, validation

    missing = {finding.path[-1]: None for finding in validation.missing_keys(models.Metadata, document)}
    if needed := [key for key in missing if key not in optional]:
        remark(f"the assembler also needs {', '.join(needed)}, which the input lacks")


def read_metadata(source: MetadataSource) -> "Metadata":
    """The typed metadata in YAML, JSON, msgpack, an assembly file or a code object."""
    from hsamd.schemas.metadata.models import Metadata

    given = read_input(source)
    with given.located():
        return Metadata.from_document(given.document)
