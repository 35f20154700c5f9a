"""Run this after changing a metadata key, to write schemas/metadata/key_table.py. A test keeps it current."""

from enum import Enum
from pathlib import Path

from pydantic import TypeAdapter

from hsamd import Argument, Kernel, Metadata
from hsamd.schemas.metadata.keys import keys_of, shape_of

TABLE = Path(__file__).parents[1] / "schemas" / "metadata" / "key_table.py"
_HEAD = '''"""What the models say of each key, for jobs that take less time than importing Pydantic does.

`tools/write_key_table.py` writes this file from `models.py`.
"""
# ruff: noqa: E501
# fmt: off

from typing import Any

from hsamd.schemas.metadata import enums
'''


def fields_of(model):
    """Fields of a typed dict, as pydantic-core describes them. A list of models has no schema."""
    fields = {}
    for key in keys_of(model):
        field = model.model_fields[key.name]
        fields[key.name] = {"validation_alias": key.alias, "required": field.is_required()}
        if not key.holds_models:
            schema = TypeAdapter(field.rebuild_annotation()).core_schema
            fields[key.name]["schema"] = schema["schema"] if schema["type"] == "nullable" else schema
    return fields


def one_line(value):
    match value:
        case dict():
            kept = sorted(value.keys() - {"metadata", "ref"})
            return "{" + ", ".join(f'"{key}": {one_line(value[key])}' for key in kept) + "}"
        case [Enum() as member, *_]:
            return f"list({one_line(type(member))})"
        case list():
            return f"[{', '.join(map(one_line, value))}]"
        case type():
            return "enums." * issubclass(value, Enum) + value.__name__
    return f'"{value}"' if isinstance(value, str) else repr(value)


def line_by_line(value, indent=""):
    if not isinstance(value, dict) or "validation_alias" in value:
        return one_line(value)
    lines = (f'{indent}    "{key}": {line_by_line(member, f"{indent}    ")},\n' for key, member in value.items())
    return f"{{\n{''.join(lines)}{indent}}}"


def table():
    fields = {model.__name__: fields_of(model) for model in (Metadata, Kernel, Argument)}
    shape = shape_of(Metadata)
    kernel = shape["amdhsa.kernels"]
    parts = {
        "FIELDS": fields,
        "_ARGUMENT": kernel[".args"],
        "_KERNEL": kernel | dict.fromkeys((".args", "Args"), Name("_ARGUMENT")),
        "SHAPE": shape | dict.fromkeys(("amdhsa.kernels", "Kernels"), Name("_KERNEL")),
    }
    return _HEAD + "".join(f"\n{name}: dict[str, Any] = {line_by_line(value)}\n" for name, value in parts.items())


class Name:
    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return self.name


if __name__ == "__main__":
    TABLE.write_text(table(), encoding="utf-8")
