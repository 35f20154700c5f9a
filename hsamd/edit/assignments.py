"""What the `KEY=VALUE` of `set` means: which places of a document change, and to what."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hsamd.io.filters import KernelFilter
from hsamd.schemas.encodings.yaml.tree import compose
from hsamd.schemas.encodings.yaml.values import ValueReader
from hsamd.schemas.errors import MetadataError, did_you_mean, remark
from hsamd.schemas.metadata.document import Document, KeyPath, is_v2, kernels_key, name_of
from hsamd.schemas.metadata.enums import V2Enum
from hsamd.schemas.metadata.keys import Key, keys_of, v3_keys
from hsamd.schemas.metadata.models import Argument, Kernel, Metadata, Model

_ARGUMENT_KEY = re.compile(r"\.?args\[(?P<argument>[^\]]+)\](?P<key>\..+)", re.IGNORECASE)


def apply(document: Document, fields: Mapping[str, Any], glob: str | None) -> tuple[Document, dict[KeyPath, Any]]:
    """The changed copy, and the changes."""
    changes, changed = _changes_for(document, fields, glob), copy.copy(document)
    for path, value in changes.items():
        _assign(changed, path, value)
    return changed, changes


def _assign(node: Any, path: KeyPath, value: Any) -> None:
    """Copies each container on the way, since kernels may share it."""
    for step in path[:-1]:
        node[step] = copy.copy(node[step] if isinstance(node, list) else node.get(step, {}))
        node = node[step]
        if not isinstance(node, dict | list):
            raise MetadataError(f"{step} is not a map, so {path[-1]} cannot be set in it")
    node[path[-1]] = value


def _changes_for(document: Document, fields: Mapping[str, Any], glob: str | None) -> dict[KeyPath, Any]:
    changes: dict[KeyPath, Any] = {}
    if glob is not None:
        _kernels(document, glob)  # A glob that matches nothing is a mistake even if only the root changes.
    for spelling, given in fields.items():
        in_argument = _ARGUMENT_KEY.fullmatch(spelling)
        word = in_argument["key"] if in_argument else spelling
        model: type[Model] = Argument if in_argument else Kernel
        if not in_argument and (_find(Metadata, word) or (word[:1] != "." and not _find(Kernel, word))):
            model = Metadata
        owners: list[tuple[KeyPath, Document]] = [((), document)]
        if model is not Metadata:
            owners = _kernels(document, glob)
        if in_argument:
            owners = list(_arguments(owners, in_argument["argument"]))
        key = _find(model, word)
        if key is None:
            _check_unknown_key(model, word, any(word in owner for _, owner in owners))
        steps, value = _steps(key, word, is_v2(document)), _value(key, given, spelling, is_v2(document))
        changes |= {(*path, *steps): value for path, _ in owners}
    for path in changes:
        if outer := next((path[:end] for end in range(1, len(path)) if path[:end] in changes), None):
            raise MetadataError(f"{outer[-1]} and {path[-1]} inside it cannot both be set at once")
    return changes


def _find(model: type[Model], word: str) -> Key | None:
    bare = word.lower().removeprefix(".").removeprefix("codeprops.").removeprefix("attrs.")
    return next((key for key in keys_of(model) if word == key.alias or bare in (key.name, str(key.v2).lower())), None)


def _check_unknown_key(model: type[Model], word: str, is_present: bool) -> None:
    if is_present:
        return
    known = v3_keys(model) + (v3_keys(Kernel) if model is Metadata else [])
    hint = did_you_mean(word, known)
    if not hint and model is Kernel and _find(Argument, word):
        hint = f"; an argument's key is written .args[0]{word}"
    if hint or "." not in word or word.lower().startswith(".args"):
        raise MetadataError(f"unknown key '{word}'{hint}")
    remark(f"'{word}' is not a key that hsamd knows; it was added as it is")


def _kernels(document: Document, glob: str | None) -> list[tuple[KeyPath, Document]]:
    key, matches = kernels_key(document), KernelFilter(glob).keeps
    listed = document[key] if isinstance(document.get(key), list) else []
    found = [((key, index), k) for index, k in enumerate(listed) if isinstance(k, dict) and matches(name_of(k))]
    if not found:
        raise MetadataError(f"no kernel matches '{glob}'" if glob else "has no kernels")
    return list(found)


def _arguments(kernels: list[tuple[KeyPath, Document]], wanted: str) -> Iterator[tuple[KeyPath, Document]]:
    for path, kernel in kernels:
        key = "Args" if "Args" in kernel else ".args"
        listed = kernel[key] if isinstance(kernel.get(key), list) else []
        found = [i for i, a in enumerate(listed) if isinstance(a, dict) and wanted in (str(i), name_of(a))]
        if len(found) != 1:
            raise MetadataError(
                f"kernel '{name_of(kernel)}' has {len(found) or 'no'} arguments at or called '{wanted}'"
            )
        yield (*path, key, found[0]), listed[found[0]]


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
