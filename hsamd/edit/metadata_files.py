"""Changing a file of metadata. Text keeps its comments and layout."""

from collections.abc import Mapping
from typing import Any

from hsamd.checks.refusal import refuse_new_errors
from hsamd.checks.runner import check_input
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.descriptor.fields import MIRRORED_KEYS
from hsamd.edit import assignments
from hsamd.io.metadata_input import read_payload
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.encodings.yaml.edit import edit_text
from hsamd.schemas.errors import located, remark

_IN_DESCRIPTOR = {*MIRRORED_KEYS, ".wavefront_size", ".vgpr_count", ".workgroup_processor_mode"}


_BOM = b"\xef\xbb\xbf"


def set_in_metadata(file: Payload, fields: Mapping[str, Any], glob: str | None, check: bool) -> bytes:
    with located(file.source):
        given = read_payload(file)
        changed, changes = assignments.apply(given.document, fields, glob)
        if check:
            refuse_new_errors(check_input(given._replace(document=changed)), lambda: check_input(given))
        if given.text is None:
            return msgpack_codec.encode(changed)
        text = edit_text(given.text, changes, changed)
    if ".amdhsa_kernel" in text and (keys := {path[-1] for path in changes} & _IN_DESCRIPTOR):
        remark(f"{given.name}: the .amdhsa_kernel block states {', '.join(sorted(keys))} too; change it to match")
    return (_BOM if file.data[:3] == _BOM else b"") + text.encode(errors="surrogateescape")
