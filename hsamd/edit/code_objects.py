"""Changing a code object's metadata, unless that brings a new error."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hsamd.checks.refusal import refuse_new_errors
from hsamd.checks.runner import check_code_object
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import FileType, describe, identify
from hsamd.edit import assignments, embedding
from hsamd.io import inputs
from hsamd.io.entry import Entry
from hsamd.io.metadata_input import MetadataInput, MetadataSource, read_input
from hsamd.io.scan import Openable, ScanPass, one_code_object
from hsamd.schemas.encodings.yaml.writer import to_yaml
from hsamd.schemas.errors import Error, InputError, located
from hsamd.schemas.metadata.document import Document
from hsamd.schemas.metadata.hidden import metadata_version


def bare_code_object(source: Openable) -> Payload:
    if not isinstance(source, Entry):
        source = inputs.read(source)
        if identify(source.data) is not FileType.CODE_OBJECT and isinstance(next(ScanPass([source]).items()), Payload):
            raise InputError(
                f"{source.name}: is {describe(source.data)}, and code objects cannot be changed inside a container;"
                " take them out first with 'hsamd extract'"
            )
    return one_code_object(source)


def embed_metadata(original: Payload, metadata: MetadataSource, check: bool) -> Payload:
    with located(original.source):
        is_v2 = original.version == 2
    given = read_input(metadata, prefer_v2=is_v2)
    if given.text and _is_dump_of(original, given.text.text):
        return original
    return _embed(
        original, given._replace(document=_with_own_version(original, given.document)) if check else given, check
    )


def set_in_code_object(original: Payload, fields: Mapping[str, Any], glob: str | None, check: bool) -> bytes:
    with located(original.source):
        changed, _ = assignments.apply(original.read_document(), fields, glob)
    return bytes(_embed(original, MetadataInput(original.source, changed), check).data)


def _embed(original: Payload, given: MetadataInput, check: bool) -> Payload:
    try:
        with given.located():
            image = embedding.embed(original.elf, given.document, check=check)
            changed = Payload(original.node, original.type, memoryview(image))
            if check:
                refuse_new_errors(check_code_object(changed.elf), lambda: check_code_object(original.elf))
            return changed
    except InputError as error:
        raise error.within(original.source) from None


def _with_own_version(code_object: Payload, document: Document) -> Document:
    """Metadata that was generated for another version may fit all the same, but comgr drops a note that says so."""
    stated = document.get("amdhsa.version")
    if stated in ([1, 0], [1, 1], [1, 2]) and stated != metadata_version(code_object.version or 0):
        with suppress(Error):
            own = code_object.read_document().get("amdhsa.version", stated)
            return document | {"amdhsa.version": own}
    return document


def _is_dump_of(code_object: Payload, text: str) -> bool:
    """YAML cannot tell a name that is stored as a number from a string, so such a note is known by its text."""
    try:
        return to_yaml(code_object.read_document()) == text
    except Error:
        return False
