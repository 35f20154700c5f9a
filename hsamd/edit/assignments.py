"""What the `KEY=VALUE` of `set` means: which places of a document change, and to what."""

import copy
import re
from collections.abc import Iterator, Mapping
from math import inf
from typing import Any

from hsamd.codeobj.descriptor.settings import PREFIX, SETTINGS
from hsamd.io.filters import KernelFilter
from hsamd.schemas.encodings.yaml.tree import compose
from hsamd.schemas.encodings.yaml.values import ValueReader
from hsamd.schemas.errors import CheckError, MetadataError, did_you_mean
from hsamd.schemas.metadata.document import Document, KeyPath, is_v2, kernels_key, name_of
from hsamd.schemas.metadata.enums import V2Enum
from hsamd.schemas.metadata.hidden import is_hidden
from hsamd.schemas.metadata.keys import Key, by_alias, keys_of, v3_keys
from hsamd.schemas.metadata.models import Argument, Kernel, Metadata, Model

_ARGUMENT_KEY = re.compile(r"\.?args\[(?P<argument>[^\]]+)\](?P<key>\..+)?", re.IGNORECASE)
REMOVED: Any = object()
"""The value of a change that takes its key away."""


def applied(document: Document, changes: Mapping[KeyPath, Any]) -> Document:
    """The changed copy."""
    changed = copy.copy(document)
    for path, value in changes.items():
        if value is not REMOVED:
            _owner(changed, path)[path[-1]] = value
    # Arguments go last, and from the end, so that no position changes before it is used.
    removed = [path for path, value in changes.items() if value is REMOVED]
    for path in sorted(removed, key=lambda path: -path[-1] if type(path[-1]) is int else -inf):
        del _owner(changed, path)[path[-1]]
    return changed


def kernel_path(document: Document, position: int, v3_key: str) -> KeyPath:
    return kernels_key(document), position, *_steps(by_alias(Kernel)[v3_key], v3_key, is_v2(document))


def _owner(node: Any, path: KeyPath) -> Any:
    """Copies each container on the way, since kernels may share it."""
    for step in path[:-1]:
        node[step] = copy.copy(node[step] if isinstance(node, list) else node.get(step, {}))
        node = node[step]
        if not isinstance(node, dict | list):
            raise MetadataError(f"{step} is not a map, so {path[-1]} cannot be set in it")
    return node


def changes_for(document: Document, fields: Mapping[str, Any], picked: KernelFilter, check: bool) -> dict[KeyPath, Any]:
    changes: dict[KeyPath, Any] = {}
    if picked and fields:
        _kernels(document, picked)  # A glob that matches nothing is a mistake even if only the root changes.
    for spelling, given in fields.items():
        in_argument = _ARGUMENT_KEY.fullmatch(spelling)
        removes = given is None or (isinstance(given, str) and not given)
        if in_argument and not in_argument["key"]:
            if not removes:
                raise MetadataError(f"unknown key '{spelling}'; an argument's key is written {spelling}.name")
            changes |= {path: REMOVED for path, _ in _arguments(_kernels(document, picked), in_argument["argument"])}
            continue
        word = in_argument["key"] if in_argument else spelling
        model: type[Model] = Argument if in_argument else Kernel
        if not in_argument and (_find(Metadata, word) or (word[:1] != "." and not _find(Kernel, word))):
            model = Metadata
        owners: list[tuple[KeyPath, Document]] = [((), document)]
        if model is not Metadata:
            owners = _kernels(document, picked)
        if in_argument:
            owners = list(_arguments(owners, in_argument["argument"]))
        key = _find(model, word)
        if key is None and not any(word in owner for _, owner in owners):
            _refuse_unknown_key(model, word, may_add=not removes, check=check)
        steps = _steps(key, word, is_v2(document))
        if removes:
            changes |= {(*path, *steps): REMOVED for path, owner in owners if _has(owner, steps)}
        else:
            value = _value(key, given, spelling, is_v2(document))
            changes |= {(*path, *steps): value for path, _ in owners}
    for path in changes:
        if outer := next((path[:end] for end in range(1, len(path)) if path[:end] in changes), None):
            raise MetadataError(f"{outer[-1]} and {path[-1]} inside it cannot both be set at once")
    return changes


def _find(model: type[Model], word: str) -> Key | None:
    bare = word.lower().removeprefix(".").removeprefix("codeprops.").removeprefix("attrs.")
    return next((key for key in keys_of(model) if word == key.alias or bare in (key.name, str(key.v2).lower())), None)


def _has(owner: Any, steps: KeyPath) -> bool:
    return not steps or (isinstance(owner, dict) and steps[0] in owner and _has(owner[steps[0]], steps[1:]))


def _refuse_unknown_key(model: type[Model], word: str, may_add: bool, check: bool) -> None:
    known = v3_keys(model) + (v3_keys(Kernel) if model is Metadata else [])
    hint = did_you_mean(word, known + [spelt for s in SETTINGS for spelt in (s.name, PREFIX + s.name)])
    if not hint and model is Kernel and _find(Argument, word):
        hint = f"; an argument's key is written .args[0]{word}"
    if not may_add or "." not in word or word.lower().startswith(".args"):
        raise MetadataError(f"unknown key '{word}'{hint}")
    if check:
        raise CheckError(f"unknown key '{word}'{hint}")


def _kernels(document: Document, picked: KernelFilter) -> list[tuple[KeyPath, Document]]:
    key, matches = kernels_key(document), picked.keeps
    listed = document[key] if isinstance(document.get(key), list) else []
    found = [((key, index), k) for index, k in enumerate(listed) if isinstance(k, dict) and matches(name_of(k))]
    if not found:
        raise MetadataError(f"no kernel matches {picked}" if picked else "has no kernels")
    return list(found)


def _arguments(kernels: list[tuple[KeyPath, Document]], wanted: str) -> Iterator[tuple[KeyPath, Document]]:
    for path, kernel in kernels:
        key = "Args" if "Args" in kernel else ".args"
        listed = kernel[key] if isinstance(kernel.get(key), list) else []
        found = [i for i, a in enumerate(listed) if isinstance(a, dict) and wanted in (str(i), *_names(a))]
        if len(found) != 1:
            raise MetadataError(
                f"kernel '{name_of(kernel)}' has {len(found) or 'no'} arguments at or called '{wanted}'"
            )
        yield (*path, key, found[0]), listed[found[0]]


def _names(argument: Document) -> tuple[str, ...]:
    """A hidden argument goes by its kind."""
    kind = argument.get(".value_kind")
    return (name_of(argument), str(kind)) if is_hidden(kind) else (name_of(argument),)


def _steps(key: Key | None, word: str, in_v2: bool) -> KeyPath:
    if key is None:
        return (word,)
    if in_v2 and key.v2:
        return (key.v2_section, key.v2) if key.v2_section else (key.v2,)
    if key.is_v2_only:
        raise MetadataError(f"only V2 has the key '{word}'")
    return (key.alias,)


def _value(key: Key | None, given: Any, spelling: str, in_v2: bool) -> Any:
    if isinstance(given, tuple):
        return list(given)
    if not isinstance(given, str):
        return given
    if key and issubclass(key.holds, V2Enum):
        member = key.holds.from_v2(given.replace("_", ""))
        return given if member is None else member.v2_name if in_v2 else member.value
    is_list = key is not None and key.is_list
    if key and issubclass(key.holds, str) and not (is_list and given.startswith("[")):
        return [str(given)] if is_list else str(given)
    try:
        roots = compose(f"[{given}]" if is_list and not given.lstrip().startswith("[") else given)
        return ValueReader().read(roots[0], key.shape if key else None) if roots else ""
    except MetadataError as error:
        raise MetadataError(f"{spelling}: cannot read '{given}': {str(error).removeprefix('line 1: ')}") from error
