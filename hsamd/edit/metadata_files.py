"""Changing a file of metadata, or an assembly file. Text keeps its comments and layout."""

from collections.abc import Mapping
from typing import Any

from hsamd.checks.refusal import refuse_new_errors
from hsamd.checks.runner import check_input
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import encoding_of
from hsamd.edit import assignments, settings
from hsamd.edit.assembly import Assembly
from hsamd.edit.consequences import Consequences
from hsamd.edit.kernel_blocks import find_blocks, with_directives
from hsamd.io.filters import KernelFilter
from hsamd.io.inputs import Input
from hsamd.io.metadata_input import MetadataInput, read_payload
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.encodings.text import NoMetadata
from hsamd.schemas.encodings.yaml.edit import edit_text
from hsamd.schemas.errors import located


def set_in_metadata(file: Payload, fields: Mapping[str, Any], picked: KernelFilter, check: bool) -> bytes:
    consequences = Consequences()
    with located(file.source):
        given, text = _read(file, fields)
        asked, others = settings.split(fields, bool(given.document))
        changes = assignments.changes_for(given.document, others, picked, check)
        assembly = Assembly(text, settings.Follower(given.document, changes, consequences), check)
        if asked:
            assembly.set(asked, picked)
        changed = assignments.applied(given.document, changes)
        assembly.follow(changed)
        if check and changes:
            refuse_new_errors(check_input(given._replace(document=changed)), lambda: check_input(given))
        if not text:
            return msgpack_codec.encode(changed)
        if given.text:
            removed = [path for path, value in changes.items() if value is assignments.REMOVED]
            values = {path: value for path, value in changes.items() if value is not assignments.REMOVED}
            text = edit_text(given.text, values, changed, removed)
        if assembly.directives:  # The blocks are found again, since the metadata before them may have grown.
            moved = dict(zip(assembly.blocks, find_blocks(text), strict=True))
            text = with_directives(text, {moved[block]: values for block, values in assembly.directives.items()})
    consequences.tell()
    return text.encode(encoding_of(file.data), "surrogateescape")


def _read(file: Payload, fields: Mapping[str, Any]) -> tuple[MetadataInput, str]:
    """The metadata and the whole text, if it is one. Settings alone need no metadata."""
    try:
        given = read_payload(file)
    except NoMetadata:
        if not fields or settings.split(fields, has_metadata=False)[1]:
            raise
        return MetadataInput(file.source, {}), Input(file.source, file.data).text("assembly")
    return given, given.text.text if given.text else ""
