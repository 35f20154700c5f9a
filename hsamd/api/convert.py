"""`convert`: metadata in each of its encodings."""

from typing import Literal, overload

from hsamd.io.metadata_input import MetadataSource, read_input
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.encodings.json_writer import to_json
from hsamd.schemas.encodings.yaml.writer import to_assembly, to_yaml
from hsamd.schemas.errors import InputError, remark
from hsamd.schemas.metadata import v2
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import Document, is_v2, kernels_of
from hsamd.schemas.metadata.models import Metadata
from hsamd.schemas.metadata.validation import missing_keys


@overload
def convert(source: MetadataSource, to: Literal["msgpack"]) -> bytes: ...
@overload
def convert(source: MetadataSource, to: Literal["yaml", "json", "asm", "v2"]) -> str: ...
def convert(source: MetadataSource, to: str) -> str | bytes:
    """Metadata in another encoding. `v2` is YAML with V2's CamelCase keys; the others have V3 keys."""
    given = read_input(source, prefer_v2=to == "v2", assemble=True)
    with given.located():
        if given.text:  # Text is typed by hand. What a binary holds is converted as it is.
            Metadata.from_document(given.document)
        if to == "v2":
            return _to_v2(given.document)
        if is_v2(given.document) and (left_out := v2.v2_only_keys(Metadata, given.document)):
            remark(f"{given.name}: left out {', '.join(left_out)}, which only V2 has")
        document = as_v3(given.document)
        match to:
            case "yaml":
                return to_yaml(document)
            case "json":
                return to_json(document)
            case "msgpack":
                return msgpack_codec.encode(document)
            case "asm":
                if is_v2(given.document):
                    for kernel in kernels_of(document):
                        kernel |= dict.fromkeys(v2.ZERO_WHEN_ABSENT, 0) | kernel
                _remark_on_missing_keys(document, ())
                return to_assembly(document)
    raise InputError(f"unknown encoding '{to}'; expected yaml, json, msgpack, asm or v2")


def _to_v2(document: Document) -> str:
    downgraded = document if is_v2(document) else v2.downgrade_map(Metadata, document)
    if extensions := v2.extensions(Metadata, downgraded):
        remark(f"V2 lacks {', '.join(extensions)}; they were written so that nothing is lost, but LLVM rejects them")
    _remark_on_missing_keys(as_v3(document), v2.ZERO_WHEN_ABSENT)
    return to_yaml(downgraded, for_assembler=True)


def _remark_on_missing_keys(document: Document, optional: tuple[str, ...]) -> None:
    missing = {finding.path[-1]: None for finding in missing_keys(Metadata, document)}
    if needed := [key for key in missing if key not in optional]:
        remark(f"the assembler also needs {', '.join(needed)}, which the input lacks")


def read_metadata(source: MetadataSource) -> Metadata:
    """The typed metadata in YAML, JSON, msgpack, an assembly file or a code object."""
    given = read_input(source)
    with given.located():
        return Metadata.from_document(given.document)
