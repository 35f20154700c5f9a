"""From documents to models and back, and the reasons why a document has no typed view."""

import reprlib
from collections.abc import Iterator
from enum import Enum
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from hsamd.schemas.errors import did_you_mean
from hsamd.schemas.findings import Finding, declare
from hsamd.schemas.metadata import v2 as v2_keys
from hsamd.schemas.metadata.document import Document, is_v2, once
from hsamd.schemas.metadata.enums import Access
from hsamd.schemas.metadata.hidden import is_hidden
from hsamd.schemas.metadata.keys import by_alias, child_key, declaring_class, keys_of, required_keys
from hsamd.schemas.metadata.values import validator_of

MISSING_KEY = declare("missing-key", "error")
WRONG_TYPE = declare("wrong-type", "error")
OUT_OF_RANGE = declare("out-of-range", "error")
UNKNOWN_VALUE = declare("unknown-value", "error")

_M = TypeVar("_M", bound=BaseModel)
_SLOTS = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
_set_fields, _set_stated, _set_extra, _set_private = (vars(BaseModel)[slot].__set__ for slot in _SLOTS)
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


class _Invalid(Exception):
    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings


def to_model(model: type[_M], document: Document) -> _M:
    in_v2 = isinstance(document, dict) and (
        is_v2(document) if "amdhsa.version" in by_alias(model) else by_alias(model).keys().isdisjoint(document)
    )
    built, findings = build(model, v2_keys.upgrade_map(model, document, keep_v2_only=True) if in_v2 else document)
    if built is None:
        path = findings[0].path
        raise findings[0]._replace(path=v2_keys.v2_path(model, path) if in_v2 else path).as_error(document)
    return built


def build(model: type[_M], node: Any) -> tuple[_M | None, list[Finding]]:
    """The typed view of a map with V3 keys, or else all that is wrong with the first map in it that has none."""
    try:
        return _build_each([node], model)[0], []
    except _Invalid as invalid:
        return None, [finding._replace(path=finding.path[1:]) for finding in invalid.findings]


def _build_each(nodes: Any, model: type[_M]) -> list[_M]:
    try:
        validated = validator_of(model.__name__)(nodes)
    except ValidationError as error:
        # Each side of a union has its own complaint; the first will do.
        found = {finding.path: finding for finding in map(_finding, reversed(error.errors()))}
        raise _Invalid([*reversed(found.values())]) from None
    absent, child = _all_absent(model), child_key(model)
    models: list[_M] = []
    for node, stated in zip(nodes, validated, strict=True):
        fields = absent | stated
        if child:
            try:
                members = stated.get(child.name)
                fields[child.name] = [*once(_build_each, members, child.holds)] if members else []
            except _Invalid as invalid:
                raise _Invalid([finding.under(len(models), child.alias) for finding in invalid.findings]) from None
        # This is `model_construct`, without its search of each field for aliases and defaults.
        built = object.__new__(model)
        _set_fields(built, fields)
        _set_stated(built, set(stated))
        _set_extra(built, {} if len(node) == len(stated) else _unknown(model, node))
        _set_private(built, None)
        models.append(built)
    return models


@cache
def _all_absent(model: type[BaseModel]) -> dict[str, None]:
    return dict.fromkeys(model.model_fields)


def _unknown(model: type[BaseModel], node: Document) -> Document:
    return {key: value for key, value in node.items() if key not in by_alias(model)}


def _finding(error: Any) -> Finding:
    place, inner = error["loc"][:2], error["loc"][2:]
    path = (*place, *[step for step in inner if isinstance(step, int)])
    if error["type"] == "missing":
        return MISSING_KEY.at(path, "is missing")
    if error["input"] is None and len(path) == 2:
        return WRONG_TYPE.at(path, "has no value")
    found = show(error["input"])
    if error["type"] == "enum" and inner:  # one side of a union whose other side takes any string
        return WRONG_TYPE.at(path, f"expected a string, found {found}")
    if error["type"] == "enum":
        choices = [choice.strip(" '") for choice in error["ctx"]["expected"].replace(" or ", ",").split(",")]
        listed = ", ".join(dict.fromkeys("hidden_*" if is_hidden(choice) else choice for choice in choices))
        hint = did_you_mean(str(error["input"]), choices) or f"; expected one of {listed}"
        return UNKNOWN_VALUE.at(path, f"unknown value {found}{hint}")
    expected = _EXPECTED.get(error["type"], error["msg"]).format_map(error.get("ctx", {}))
    rule = OUT_OF_RANGE if error["type"] in ("greater_than_equal", "less_than") else WRONG_TYPE
    return rule.at(path, f"expected {expected}, found {found}")


def show(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else "nothing" if value is None else reprlib.repr(value)


def missing_keys(model: type[BaseModel], node: Any) -> Iterator[Finding]:
    """What a finished note with V3 keys must have, and this one lacks."""
    if not isinstance(node, dict):
        return
    for key in sorted(required_keys(model) - node.keys()):
        yield MISSING_KEY.at((key,), "is missing")
    child = child_key(model)
    if child and isinstance(node.get(child.alias), list):
        for finding in once(_missing_in_each, node[child.alias], child.holds):
            yield finding.under(child.alias)


def _missing_in_each(nodes: list[Any], model: type[BaseModel]) -> list[Finding]:
    return [finding.under(index) for index, node in enumerate(nodes) for finding in missing_keys(model, node)]


def from_model(model: BaseModel, *, v2: bool) -> Document:
    document = _plain(model, v2)
    return v2_keys.downgrade_map(declaring_class(type(model)), document) if v2 else document


def _plain(value: Any, keep_v2_only: bool) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, list | tuple):
        return [_plain(item, keep_v2_only) for item in value]
    if not isinstance(value, BaseModel):
        return value
    document = {}
    for key in keys_of(declaring_class(type(value))):
        member = getattr(value, key.name)
        if member is None or (member == [] and key.name not in value.model_fields_set):
            continue
        if keep_v2_only or not (key.is_v2_only or member is Access.DEFAULT):
            document[key.alias] = _plain(member, keep_v2_only)
    if any(alignments := [getattr(argument, "align", None) for argument in getattr(value, "args", ())]):
        v2_keys.fill_offsets(document[".args"], alignments)
    return document | (value.model_extra or {})
