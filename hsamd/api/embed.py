"""`embed`: metadata into a code object."""

from hsamd.api.code_object import CodeObject
from hsamd.edit.code_objects import bare_code_object
from hsamd.io.metadata_input import MetadataSource
from hsamd.io.scan import Openable


def embed(code_object: Openable, metadata: MetadataSource, *, check: bool = True) -> CodeObject:
    """The code object with this metadata.

    Keys and hidden arguments left out are taken from its old note, else from its descriptors; `set_fields` removes
    them. Descriptors follow a change of LDS, scratch or kernarg size, and a `Remark` says what followed. A change
    that the machine code may not survive, such as less LDS, or that brings an error which the object did not have,
    raises `CheckError` unless `check` is false.
    """
    if not isinstance(code_object, CodeObject):
        code_object = CodeObject(bare_code_object(code_object))
    return code_object.with_metadata(metadata, check=check)
