"""`set`: changing fields of the metadata in a code object or a text."""

from collections.abc import Mapping
from typing import Any

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import identify
from hsamd.edit.code_objects import bare_code_object, set_in_code_object
from hsamd.edit.metadata_files import set_in_metadata
from hsamd.io import inputs
from hsamd.io.entry import Entry
from hsamd.io.scan import METADATA_FILES, Openable
from hsamd.schemas.errors import located


def set_fields(source: Openable, fields: Mapping[str, Any], *, kernel: str | None = None, check: bool = True) -> bytes:
    """A code object or a metadata file with some fields changed. Text keeps its comments and layout.

    A key is the root's (`amdhsa.target`), a kernel's (`.vgpr_count`) or an argument's (`.args[0].name`), spelt as in
    V3, V2 or Python. A string is read as the key's type. Without `kernel`, a glob, every kernel changes.
    A change is refused as in `embed`.
    """
    if not isinstance(source, Entry):
        source = inputs.read(source)
        if (file_type := identify(source.data)) in METADATA_FILES:
            with located(source.name):
                return set_in_metadata(Payload.of_file(source.name, file_type, source.data), fields, kernel, check)
    return bytes(set_in_code_object(bare_code_object(source), fields, kernel, check).data)
