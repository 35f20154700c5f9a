"""`set`: changing fields of the metadata in a code object or a text."""

from collections.abc import Mapping
from typing import Any

from hsamd.edit.code_objects import bare_code_object, set_in_code_object
from hsamd.edit.metadata_files import set_in_metadata
from hsamd.io.filters import Globs, KernelFilter
from hsamd.io.metadata_input import metadata_or_code_object
from hsamd.io.scan import Openable
from hsamd.schemas.errors import MetadataError


def set_fields(source: Openable, fields: Mapping[str, Any], *, kernel: Globs = None, check: bool = True) -> bytes:
    """A code object or a metadata file with some fields changed. Text keeps its comments and layout.

    A key is the root's (`amdhsa.target`), a kernel's (`.vgpr_count`) or an argument's (`.args[0].name`), spelt as in
    V3, V2 or Python. A string is read as the key's type. Without `kernel`, a glob, every kernel changes.
    None or an empty string removes the key. A descriptor's setting (`.amdhsa_ieee_mode`) changes in a code object or
    an assembly file, and the metadata follows. A change is refused as in `embed`, and so is a new unknown key.
    """
    payload = metadata_or_code_object(source, bare_code_object)
    picked = KernelFilter(kernel)
    changed = (set_in_code_object if payload.is_code_object else set_in_metadata)(payload, fields, picked, check)
    if unmatched := picked.unmatched():
        raise MetadataError(f"{payload.source}: {unmatched[0]}")
    return changed
