"""From documents to models and back, and the reasons why a document has no typed view."""

import reprlib
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cache
from itertools import filterfalse
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, core_schema

from hsamd.schemas.errors import MetadataError, did_you_mean
from hsamd.schemas.metadata import v2 as v2_keys
from hsamd.schemas.metadata.document import Document, KeyPath, describe_path, is_v2, once
from hsamd.schemas.metadata.enums import Access
from hsamd.schemas.metadata.hidden import is_hidden
from hsamd.schemas.metadata.keys import BY_ALIAS, KEYS, REQUIRED
from hsamd.schemas.metadata.models import Argument, Kernel, Metadata, Model, declaring_class

_M = TypeVar("_M", bound=Model)
_CHILDREN = {model: key for model, keys in KEYS.items() for key in keys if key.holds_models}
_ABSENT = {model: dict.fromkeys(model.model_fields) for model in KEYS}
_ANY_LIST = core_schema.custom_error_schema(core_schema.is_instance_schema((list, tuple)), "list_type")
"""It is not copied, so that a shared list is still known for one."""
_EXPECTED = {
    "int_type": "an integer",
    "bool_type": "true or false",
    "string_type": "a string",
    "list_type": "a list",
    "dict_type": "a map",
    "greater_than_equal": "0 or more",
    "less_than": "a 64-bit integer",
    "too_short": "{min_length} integers",
    "too_long": "{max_length} integers",
}


class Problem(NamedTuple):
    """A value that does not fit its key, or a key that is missing."""

    path: KeyPath
    message: str
    kind: str = "type"
    """`missing`, `type`, `range` or `enum`."""

    def under(self, *steps: Any) -> "Problem":
        return self._replace(path=(*steps, *self.path))

    def describe(self, document: Document) -> str:
        return f"{describe_path(document, self.path)}: {self.message}".removeprefix(": ")

    def error(self, document: Document) -> MetadataError:
        return MetadataError(self.describe(document), self.path)


class _Unfit(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems


def to_model(model: type[_M], document: Document) -> _M:
    in_v2 = isinstance(document, dict) and (
        is_v2(document) if model is Metadata else BY_ALIAS[model].keys().isdisjoint(document)
    )
    built, problems = build(model, v2_keys.upgrade_map(model, document, keep_v2_only=True) if in_v2 else document)
    if built is None:
        path = problems[0].path
        raise problems[0]._replace(path=v2_keys.v2_path(path) if in_v2 else path).error(document)
    return built


def build(model: type[_M], node: Any) -> tuple[_M | None, list[Problem]]:
    """The typed view of a map with V3 keys, or else all that is wrong with the first map in it that has none."""
    try:
        return _build_each([node], model)[0], []
    except _Unfit as unfit:
        return None, [problem._replace(path=problem.path[1:]) for problem in unfit.problems]


def _build_each(nodes: Any, model: type[_M]) -> list[_M]:
    try:
        validated = _validator(model)(nodes)
    except ValidationError as error:
        # Each side of a union has its own complaint; the first will do.
        found = {problem.path: problem for problem in map(_problem, reversed(error.errors()))}
        raise _Unfit([*reversed(found.values())]) from None
    absent, child, set_slot = _ABSENT[model], _CHILDREN.get(model), object.__setattr__
    models: list[_M] = []
    for node, stated in zip(nodes, validated, strict=True):
        fields = absent | stated
        if child:
            try:
                fields[child.name] = [*once(_build_each, stated.get(child.name, ()), child.holds)]
            except _Unfit as unfit:
                raise _Unfit([problem.under(len(models), child.alias) for problem in unfit.problems]) from None
        # This is `model_construct`, without its search of each field for aliases and defaults.
        built = object.__new__(model)
        set_slot(built, "__dict__", fields)
        set_slot(built, "__pydantic_fields_set__", set(stated))
        set_slot(built, "__pydantic_extra__", {} if len(node) == len(stated) else _unknown(model, node))
        set_slot(built, "__pydantic_private__", None)
        models.append(built)
    return models


def _unknown(model: type[Model], node: Document) -> Document:
    return {key: value for key, value in node.items() if key not in BY_ALIAS[model]}


@cache
def _validator(model: type[Model]) -> Callable[[Any], list[dict[str, Any]]]:
    """Holds a list of maps to the model's fields, and gives the known values of each by their fields' names.

    The model's own validator is for what people write. It would take an unknown key `name` for `.name` and nil for
    an absent key, refuse keys that are not strings, and go through a shared argument list again for each kernel.
    """
    fields = {}
    for key in KEYS[model]:
        field = model.model_fields[key.name]
        schema = _ANY_LIST if key.holds_models else _without_none(field.rebuild_annotation())
        fields[key.name] = core_schema.typed_dict_field(
            schema, required=field.is_required(), validation_alias=key.alias
        )
    maps = core_schema.list_schema(core_schema.typed_dict_schema(fields), fail_fast=True)
    return SchemaValidator(maps).validate_python


@cache
def _without_none(annotation: Any) -> Any:
    schema = TypeAdapter(annotation).core_schema
    return schema["schema"] if schema["type"] == "nullable" else schema


def _problem(error: Any) -> Problem:
    place, inner = error["loc"][:2], error["loc"][2:]
    path = (*place, *[step for step in inner if isinstance(step, int)])
    if error["type"] == "missing":
        return Problem(path, "is missing", "missing")
    if error["input"] is None and len(path) == 2:
        return Problem(path, "has no value")
    found = show(error["input"])
    if error["type"] == "enum" and inner:  # one side of a union whose other side takes any string
        return Problem(path, f"expected a string, found {found}")
    if error["type"] == "enum":
        choices = [choice.strip(" '") for choice in error["ctx"]["expected"].replace(" or ", ",").split(",")]
        listed = ", ".join(dict.fromkeys("hidden_*" if is_hidden(choice) else choice for choice in choices))
        hint = did_you_mean(str(error["input"]), choices) or f"; expected one of {listed}"
        return Problem(path, f"unknown value {found}{hint}", "enum")
    expected = _EXPECTED.get(error["type"], error["msg"]).format_map(error.get("ctx", {}))
    kind = "range" if error["type"] in ("greater_than_equal", "less_than") else "type"
    return Problem(path, f"expected {expected}, found {found}", kind)


def show(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else "nothing" if value is None else reprlib.repr(value)


def missing_keys(model: type[Model], node: Any) -> Iterator[Problem]:
    """What a finished note with V3 keys must have, and this one lacks."""
    if not isinstance(node, dict):
        return
    for key in filterfalse(node.__contains__, REQUIRED[model]):
        yield Problem((key,), "is missing", "missing")
    child = _CHILDREN.get(model)
    if child and isinstance(node.get(child.alias), list):
        for problem in once(_missing_in_each, node[child.alias], child.holds):
            yield problem.under(child.alias)


def _missing_in_each(nodes: list[Any], model: type[Model]) -> list[Problem]:
    return [problem.under(index) for index, node in enumerate(nodes) for problem in missing_keys(model, node)]


def from_model(model: Model, *, v2: bool) -> Document:
    document = _plain(model, v2)
    return v2_keys.downgrade_map(declaring_class(type(model)), document) if v2 else document


def _plain(value: Any, keep_v2_only: bool) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, list | tuple):
        return [_plain(item, keep_v2_only) for item in value]
    if not isinstance(value, Model):
        return value
    document = {}
    for key in KEYS[declaring_class(type(value))]:
        member = getattr(value, key.name)
        if member is None or (member == [] and key.name not in value.model_fields_set):
            continue
        if keep_v2_only or not (key.is_v2_only or member is Access.DEFAULT):
            document[key.alias] = _plain(member, keep_v2_only)
    if isinstance(value, Kernel) and any(argument.align for argument in value.args if isinstance(argument, Argument)):
        v2_keys.fill_offsets(document[".args"], [argument.align for argument in value.args])
    return document | (value.model_extra or {})
