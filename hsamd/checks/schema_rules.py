"""Rules on keys and types. What passes them becomes the models that all other rules look at."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeVar

from hsamd.checks.rules import Fault, declare
from hsamd.schemas.errors import did_you_mean
from hsamd.schemas.metadata.document import MAX_NESTING, Document, KeyPath, RepeatingDict
from hsamd.schemas.metadata.keys import BY_ALIAS, KEYS, REQUIRED, V3_KEYS
from hsamd.schemas.metadata.models import Model
from hsamd.schemas.metadata.validation import build

_M = TypeVar("_M", bound=Model)
MISSING_KEY = declare("missing-key", "error")
WRONG_TYPE = declare("wrong-type", "error")
UNKNOWN_VALUE = declare("unknown-value", "error")
UNREADABLE_NOTE = declare("unreadable-note", "error")
MISSPELT_KEY = declare("misspelt-key", "warning")
_BY_KIND = {"type": WRONG_TYPE, "range": declare("out-of-range", "error"), "enum": UNKNOWN_VALUE}
_STAND_INS = {".name": ""}
"""For a required field without which the rest of a model can still be judged."""
_SHORT_WORDS = {"arguments": "args", "parameters": "args", "params": "args", "alignment": "align", "required": "reqd"}
"""What people write where LLVM abbreviates."""
_REQUIRED = {model: frozenset(keys) for model, keys in REQUIRED.items()}


def examine(model: type[_M], node: Any, is_v2: bool, faults: list[Fault], child: str | None = None) -> _M | None:
    """The typed view of a map's sound keys, if it has enough of them. The list under `child` is left to the caller."""
    if not isinstance(node, dict):
        faults.append(Fault(WRONG_TYPE, (), build(model, node)[1][0].message))
        return None
    if type(node) is RepeatingDict:
        faults.append(repeated_key(()))
    if not node.keys() >= _REQUIRED[model]:
        for key in sorted(_REQUIRED[model] - node.keys()):
            faults.append(Fault(MISSING_KEY, (key,), f"is missing; add it: {_meaning(model, key)}"))
    if child and isinstance(node.get(child), list):
        node = node.copy()
        del node[child]
    built, problems = build(model, node)
    if problems:
        for path, message, kind in problems:
            if kind != "missing":
                faults.append(Fault(_BY_KIND[kind], path, f"{message}. It holds: {_meaning(model, path[0])}"))
        unsound = {problem.path[0] for problem in problems}
        built = build(model, _STAND_INS | {key: value for key, value in node.items() if key not in unsound})[0]
    if built is None or built.__pydantic_extra__:
        faults += _unknown_keys(model, node, is_v2)
    return built


def _meaning(model: type[Model], key: str) -> str:
    meaning = BY_ALIAS[model][key].meaning.removesuffix(".")
    return meaning[0].lower() + meaning[1:]


def _unknown_keys(model: type[Model], node: Document, is_v2: bool) -> Iterator[Fault]:
    for key, value in node.items():
        if key in BY_ALIAS[model]:
            continue
        # V2 keeps what is unknown within a section under that section's name.
        in_section = is_v2 and isinstance(value, dict) and any(key == known.v2_section for known in KEYS[model])
        for path in [(key, inner) for inner in value] if in_section else [(key,)]:
            if hint := _hint(model, str(path[-1]), is_v2):
                yield Fault(MISSPELT_KEY, path, f"is no known key, so the runtime ignores it{hint}")
        yield from _unreadable_values(value, (key,))


@lru_cache(maxsize=256)
def _hint(model: type[Model], key: str, is_v2: bool) -> str:
    key = re.sub("|".join(_SHORT_WORDS), lambda word: _SHORT_WORDS[word[0]], key.lower())
    return did_you_mean(key, [known.v2 for known in KEYS[model] if known.v2] if is_v2 else V3_KEYS[model])


def _unreadable_values(value: Any, path: KeyPath) -> Iterator[Fault]:
    if type(value) is RepeatingDict:
        yield repeated_key(path)
    if isinstance(value, dict | list) and len(path) < MAX_NESTING:
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unreadable_values(member, (*path, step))
    elif not (value is None or isinstance(value, str | int | float)):
        yield Fault(UNREADABLE_NOTE, path, "is binary or too deeply nested, which crashes comgr; store a string")


def repeated_key(path: KeyPath) -> Fault:
    return Fault(UNREADABLE_NOTE, path, "a key appears twice in this map, so comgr reads none of the note; keep one")
