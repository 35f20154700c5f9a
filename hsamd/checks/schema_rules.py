"""Rules on keys and types. What passes them becomes the models that all other rules look at."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeVar

from hsamd.checks.loading_rules import UNREADABLE_NOTE
from hsamd.schemas.errors import did_you_mean
from hsamd.schemas.findings import Finding, declare
from hsamd.schemas.metadata.document import MAX_NESTING, Document, KeyPath, RepeatingDict
from hsamd.schemas.metadata.keys import by_alias, keys_of, required_keys, v3_keys
from hsamd.schemas.metadata.models import Model
from hsamd.schemas.metadata.validation import MISSING_KEY, WRONG_TYPE, build

_M = TypeVar("_M", bound=Model)
MISSPELT_KEY = declare("misspelt-key", "warning")
_STAND_INS = {".name": ""}
"""For a required field without which the rest of a model can still be judged."""
_SHORT_WORDS = {"arguments": "args", "parameters": "args", "params": "args", "alignment": "align", "required": "reqd"}
"""What people write where LLVM abbreviates."""


def examine(model: type[_M], node: Any, is_v2: bool, findings: list[Finding], child: str | None = None) -> _M | None:
    """The typed view of a map's sound keys, if it has enough of them. The list under `child` is left to the caller."""
    if not isinstance(node, dict):
        findings.append(WRONG_TYPE.at((), build(model, node)[1][0].message))
        return None
    if type(node) is RepeatingDict:
        findings.append(repeated_key(()))
    if not node.keys() >= required_keys(model):
        for key in sorted(required_keys(model) - node.keys()):
            findings.append(MISSING_KEY.at((key,), f"is missing; add it: {_meaning(model, key)}"))
    if child and isinstance(node.get(child), list):
        node = node.copy()
        del node[child]
    built, invalid = build(model, node)
    if invalid:
        for one in invalid:
            if one.rule != MISSING_KEY.name:
                findings.append(one._replace(message=f"{one.message}. It holds: {_meaning(model, one.path[0])}"))
        unsound = {one.path[0] for one in invalid}
        built = build(model, _STAND_INS | {key: value for key, value in node.items() if key not in unsound})[0]
    if built is None or built.__pydantic_extra__:
        findings += _unknown_keys(model, node, is_v2)
    return built


def _meaning(model: type[Model], key: str) -> str:
    meaning = by_alias(model)[key].meaning.removesuffix(".")
    return meaning[0].lower() + meaning[1:]


def _unknown_keys(model: type[Model], node: Document, is_v2: bool) -> Iterator[Finding]:
    for key, value in node.items():
        if key in by_alias(model):
            continue
        # V2 keeps what is unknown within a section under that section's name.
        in_section = is_v2 and isinstance(value, dict) and any(key == known.v2_section for known in keys_of(model))
        for path in [(key, inner) for inner in value] if in_section else [(key,)]:
            if hint := _hint(model, str(path[-1]), is_v2):
                yield MISSPELT_KEY.at(path, f"is no known key, so the runtime ignores it{hint}")
        yield from _unreadable_values(value, (key,))


@lru_cache(maxsize=256)
def _hint(model: type[Model], key: str, is_v2: bool) -> str:
    key = re.sub("|".join(_SHORT_WORDS), lambda word: _SHORT_WORDS[word[0]], key.lower())
    return did_you_mean(key, [known.v2 for known in keys_of(model) if known.v2] if is_v2 else v3_keys(model))


def _unreadable_values(value: Any, path: KeyPath) -> Iterator[Finding]:
    if type(value) is RepeatingDict:
        yield repeated_key(path)
    if isinstance(value, dict | list) and len(path) < MAX_NESTING:
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unreadable_values(member, (*path, step))
    elif not (value is None or isinstance(value, str | int | float)):
        yield UNREADABLE_NOTE.at(path, "is binary or too deeply nested, which crashes comgr; store a string")


def repeated_key(path: KeyPath) -> Finding:
    return UNREADABLE_NOTE.at(path, "a key appears twice in this map, so comgr reads none of the note; keep one")
