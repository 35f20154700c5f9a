"""Holding a document's values to the types of their keys, without the models."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic_core import SchemaValidator, ValidationError, core_schema

from hsamd.schemas.metadata.document import Document, is_v2, once
from hsamd.schemas.metadata.key_table import FIELDS

_ANY_LIST = core_schema.custom_error_schema(core_schema.is_instance_schema((list, tuple)), "list_type")
"""It is not copied, so that a shared list is still known for one."""


@cache
def validator_of(model: str) -> Callable[[Any], list[dict[str, Any]]]:
    """Holds a list of maps to the model's fields, and gives the known values of each by their fields' names.

    The model's own validator is for what people write. It would take an unknown key `name` for `.name` and nil for
    an absent key, refuse keys that are not strings, and go through a shared argument list again for each kernel.
    """
    fields = {
        name: core_schema.typed_dict_field(**{"schema": _ANY_LIST} | field) for name, field in FIELDS[model].items()
    }
    maps = core_schema.list_schema(core_schema.typed_dict_schema(fields), fail_fast=True)
    return SchemaValidator(maps).validate_python


def is_sound_v3(document: Document) -> bool:
    """Whether it has V3 keys, and `Metadata.from_document` would take it."""
    try:
        (metadata,) = validator_of("Metadata")([document])
        for kernel in validator_of("Kernel")(metadata.get("kernels", ())):
            once(validator_of("Argument"), kernel.get("args", ()))
    except ValidationError:
        return False
    return not is_v2(document)
