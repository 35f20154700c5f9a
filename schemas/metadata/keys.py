"""The keys that the models declare, as tables for the encodings to follow."""

from enum import Enum
from typing import Any, NamedTuple, get_args, get_origin

from hsamd.schemas.metadata.models import V2_ONLY, Argument, Kernel, Metadata, Model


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
        return issubclass(self.holds, Model)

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


def _keys_of(model: type[Model]) -> list[Key]:
    keys = []
    for name, field in model.model_fields.items():
        declared: Any = field.json_schema_extra
        section, _, v2 = (declared["x-v2-key"] or "").rpartition("/")
        alias, (holds, is_list) = str(field.validation_alias), _innermost(field.annotation)
        required = declared["x-required-in-note"]
        keys.append(Key(name, alias, v2 or None, section or None, holds, is_list, required, field.description or ""))
    return keys


KEYS: dict[type[Model], list[Key]] = {model: _keys_of(model) for model in (Metadata, Kernel, Argument)}
BY_ALIAS = {model: {key.alias: key for key in keys} for model, keys in KEYS.items()}
BY_V2_KEY = {model: {(key.v2_section, key.v2): key for key in keys if key.v2} for model, keys in KEYS.items()}
V3_KEYS = {model: [key.alias for key in keys if not key.is_v2_only] for model, keys in KEYS.items()}
REQUIRED = {model: [key.alias for key in keys if key.required] for model, keys in KEYS.items()}


def shape_of(model: type[Model]) -> dict[str, Any]:
    """For each V3 and V2 key, the type of its scalars or the shape of its maps. Text readers type values by it."""
    shape: dict[str, Any] = {}
    for key in KEYS[model]:
        inner = shape[key.alias] = key.shape
        if key.v2:
            (shape.setdefault(key.v2_section, {}) if key.v2_section else shape)[key.v2] = inner
    return shape
