"""How a model declares a key, and the tables of keys that validation and the encodings follow."""

from enum import Enum
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel, Field

V2_ONLY = "v2:"
"""Marks the place of a key that V3 lacks, while a V2 document is on its way to or from the models."""


def key_field(v3: str | None, v2: str | None, meaning: str, *, required: bool = False, **options: Any) -> Any:
    """A field. `required` is what LLVM's verifier asks of a finished note; the models also hold unfinished ones."""
    if "default_factory" not in options:
        options.setdefault("default", None)
    return Field(
        validation_alias=v3 or f"{V2_ONLY}{v2}",
        serialization_alias=v3 or v2,
        description=meaning,
        json_schema_extra={"x-v2-key": v2, "x-required-in-note": required},
        **options,
    )


class Key(NamedTuple):
    name: str
    """The model's attribute."""
    alias: str
    """The V3 key, or a marked V2 key where V3 has none."""
    v2: str | None
    v2_section: str | None
    """The map inside a V2 kernel that holds the key: Attrs, CodeProps or DebugProps."""
    holds: Any
    """The type of the value, or of its items if it is a list."""
    is_list: bool
    required: bool
    meaning: str

    @property
    def is_v2_only(self) -> bool:
        return self.alias.startswith(V2_ONLY)

    @property
    def holds_models(self) -> bool:
        return issubclass(self.holds, BaseModel)

    @property
    def shape(self) -> Any:
        return shape_of(self.holds) if self.holds_models else str if issubclass(self.holds, Enum) else self.holds


def _innermost(annotation: Any) -> tuple[Any, bool]:
    """The first concrete type inside optionals, unions, lists and `Annotated`, and whether a list was on the way."""
    is_list = False
    while get_args(annotation):
        is_list |= get_origin(annotation) is list
        annotation = get_args(annotation)[0]
    return annotation, is_list


@cache
def keys_of(model: type[BaseModel]) -> list[Key]:
    keys = []
    for name, field in model.model_fields.items():
        declared: Any = field.json_schema_extra
        section, _, v2 = (declared["x-v2-key"] or "").rpartition("/")
        alias, (holds, is_list) = str(field.validation_alias), _innermost(field.annotation)
        required = declared["x-required-in-note"]
        keys.append(Key(name, alias, v2 or None, section or None, holds, is_list, required, field.description or ""))
    return keys


@cache
def by_alias(model: type[BaseModel]) -> dict[str, Key]:
    return {key.alias: key for key in keys_of(model)}


@cache
def by_v2_key(model: type[BaseModel]) -> dict[tuple[str | None, str], Key]:
    return {(key.v2_section, key.v2): key for key in keys_of(model) if key.v2}


def v3_keys(model: type[BaseModel]) -> list[str]:
    return [key.alias for key in keys_of(model) if not key.is_v2_only]


@cache
def required_keys(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(key.alias for key in keys_of(model) if key.required)


@cache
def child_key(model: type[BaseModel]) -> Key | None:
    """The key that lists further models: the kernels of the metadata, or the arguments of a kernel."""
    return next((key for key in keys_of(model) if key.holds_models), None)


@cache
def declaring_class(model: type[BaseModel]) -> type[BaseModel]:
    """The model that a user's subclass derives from."""
    return next(base for base in reversed(model.__mro__) if issubclass(base, BaseModel) and base.model_fields)


def shape_of(model: type[BaseModel]) -> dict[str, Any]:
    """For each V3 and V2 key, the type of its scalars or the shape of its maps. Text readers type values by it."""
    shape: dict[str, Any] = {}
    for key in keys_of(model):
        inner = shape[key.alias] = key.shape
        if key.v2:
            (shape.setdefault(key.v2_section, {}) if key.v2_section else shape)[key.v2] = inner
    return shape
