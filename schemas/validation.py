"""From documents to models and back, and the reasons why a document has no typed view."""

import reprlib
from collections.abc import Iterator
from enum import Enum
from itertools import filterfalse
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from hsamd.schemas import v2 as v2_keys
from hsamd.schemas.document import Document, KeyPath, describe_path, is_v2, once
from hsamd.schemas.enums import Access
from hsamd.schemas.errors import MetadataError, did_you_mean
from hsamd.schemas.hidden import is_hidden
from hsamd.schemas.keys import KEYS, REQUIRED
from hsamd.schemas.models import Argument, Kernel, Metadata, Model, aliases_of, declaring_class

_M = TypeVar("_M", bound=Model)
_ALIASES = {model: aliases_of(model) for model in KEYS}
_CHILDREN = {model: key for model, keys in KEYS.items() for key in keys if key.holds_models}
_EXPECTED = {
    "int_type": "an integer",
    "bool_type": "true or false",
    "string_type": "a string",
    "list_type": "a list",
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


def to_model(model: type[_M], document: Document) -> _M:
    built, problems = validate(model, document)
    if built is None:
        raise problems[0].error(document)
    return built


def validate(model: type[_M], document: Document) -> tuple[_M | None, list[Problem]]:
    """The typed view of a document, or else all that stands in its way."""
    if not (is_v2(document) if model is Metadata else _ALIASES[model].isdisjoint(document)):
        return build(model, document)
    built, problems = build(model, v2_keys.upgrade_map(model, document, keep_v2_only=True))
    return built, [problem._replace(path=v2_keys.v2_path(problem.path)) for problem in problems]


def build(model: type[_M], node: Any) -> tuple[_M | None, list[Problem]]:
    """`validate` for V3 keys."""
    if not isinstance(node, dict):
        return None, [Problem((), f"expected a map, found {show(node)}")]
    problems: list[Problem] = []
    known, unknown = node.copy(), None
    # Pydantic would take an unknown `name` for `.name`, and refuse keys that are not strings.
    if not _ALIASES[model].issuperset(node):
        unknown = {key: known.pop(key) for key in node if key not in _ALIASES[model]}
    if None in known.values():
        problems += [Problem((key,), "has no value") for key, value in known.items() if value is None]
    child = _CHILDREN.get(model)
    if child and isinstance(known.get(child.alias), list):
        known[child.alias], nested = once(_build_each, known[child.alias], child.holds)
        if nested:
            problems += [problem.under(child.alias) for problem in nested]
    try:
        built: _M = model.__pydantic_validator__.validate_python(known, by_name=False)
    except ValidationError as error:
        reported = {problem.path for problem in problems}
        found = {problem.path: problem for problem in map(_problem, reversed(error.errors()))}
        return None, problems + [problem for path, problem in reversed(found.items()) if path not in reported]
    if unknown:
        object.__setattr__(built, "__pydantic_extra__", unknown)
    return (None if problems else built), problems


def _build_each(nodes: list[Any], model: type[Model]) -> tuple[list[Model], list[Problem]]:
    models, problems = [], []
    for index, node in enumerate(nodes):
        built, found = build(model, node)
        if built is None:
            problems += [problem.under(index) for problem in found]
        else:
            models.append(built)
    return models, problems


def _problem(error: Any) -> Problem:
    key, *inner = error["loc"]
    path = (key, *[step for step in inner if isinstance(step, int)])
    if error["type"] == "missing":
        return Problem(path, "is missing", "missing")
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
