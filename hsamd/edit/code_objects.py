"""Changing a code object's metadata, unless that brings a new error."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hsamd.checks.refusal import refuse_new_errors
from hsamd.checks.runner import check_code_object
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import FileType, describe, identify
from hsamd.edit import assignments, embedding, settings
from hsamd.edit.consequences import Consequences
from hsamd.edit.descriptors import set_in_descriptors
from hsamd.io import inputs
from hsamd.io.entry import Entry
from hsamd.io.filters import KernelFilter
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
                f"{source.name}: is {describe(source.data)}; for code objects inside a container,"
                " use hsamd.set_in_container or hsamd.embed_in_container"
            )
    return one_code_object(source)


def embed_metadata(original: Payload, metadata: MetadataSource, check: bool) -> Payload:
    with located(original.source):
        is_v2 = original.version == 2
    given = read_input(metadata, prefer_v2=is_v2)
    if given.text and _is_dump_of(original, given.text.text):
        return original
    if check:
        given = given._replace(document=_with_own_version(original, given.document))
    return _embed(original, original, given, Consequences(), check, is_whole=False)


def set_in_code_object(original: Payload, fields: Mapping[str, Any], picked: KernelFilter, check: bool) -> bytes:
    changed, consequences = original, Consequences()
    with located(original.source):
        has_metadata = not original.why_no_metadata()
        asked, others = settings.split(fields, has_metadata)
        document = original.read_document() if has_metadata or others or not asked else {}
        changes = assignments.changes_for(document, others, picked, check)
        if asked:
            follower = settings.Follower(document, changes, consequences)
            changed = _with_image(original, set_in_descriptors(original.elf, asked, picked, follower, check))
        given = MetadataInput(original.source, assignments.applied(document, changes))
    return bytes(_embed(original, changed, given, consequences, check, is_whole=True).data)


def _embed(
    original: Payload, changed: Payload, given: MetadataInput, consequences: Consequences, check: bool, is_whole: bool
) -> Payload:
    """`changed` is `original`, but for the settings of its descriptors."""
    try:
        with given.located():
            if given.document or not is_whole or changed is original:
                image = embedding.embed(changed.elf, given.document, consequences, check=check, is_whole=is_whole)
                changed = _with_image(original, image)
            if check:
                refuse_new_errors(check_code_object(changed.elf), lambda: check_code_object(original.elf))
    except InputError as error:
        raise error.within(original.source) from None
    consequences.tell()
    return changed


def _with_image(original: Payload, image: bytes) -> Payload:
    return Payload(original.node, original.type, memoryview(image))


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
