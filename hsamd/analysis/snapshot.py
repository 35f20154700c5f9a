"""Snapshots: a build's profiles as JSON, sorted and with a line for each kernel, for version control."""

import json
import re
from functools import lru_cache
from typing import Any

from hsamd.analysis.abi import Argument, Interface, pack, unpack
from hsamd.analysis.profiles import FIGURES, Build, Profile, Settings, code_text
from hsamd.schemas.errors import Error, InputError, did_you_mean
from hsamd.schemas.gpu.target import Target

VERSION = 1
MAX_SIZE = 256 << 20
_MARK = "hsamd_snapshot"
_FLAGS = ("dynamic_stack", "unknown_lds")
_CODE = re.compile(r"(\d{1,20}) bytes #([0-9a-f]{8})")
_SETTING = re.compile(r"(\w+)=(\d{1,20})", re.ASCII)
_TYPES: dict[str, type] = {
    "name": str,
    "configuration": str,
    **{name: bool if name in _FLAGS else int for name in FIGURES},
    "code": str,
    "descriptor": str,
    "required_workgroup_size": str,
    "args": list,
    "hidden": str,
}
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list"}


def to_snapshot(build: Build) -> str:
    blocks = (
        f"{json.dumps(target)}: [\n" + ",\n".join(sorted(map(_line, build[target]))) + "\n]" for target in sorted(build)
    )
    return f'{{"{_MARK}": {VERSION}, "targets": {{\n' + ",\n".join(blocks) + "\n}}\n"


def _line(kernel: Profile) -> str:
    """A flag is left out unless it is set, and anything else if it is not known."""
    members = {
        "name": kernel.name,
        "configuration": kernel.configuration,
        **dict(zip(FIGURES, kernel.figures, strict=True)),
    }
    members["code"] = kernel.code and code_text(kernel.code)
    members["descriptor"] = None if kernel.descriptor is None else _settings_text(kernel.descriptor)
    members |= _interface_members(kernel.interface)
    return json.dumps({key: value for key, value in members.items() if value is not None and value is not False})


@lru_cache(maxsize=1 << 12)
def _settings_text(settings: Settings) -> str:
    return " ".join(f"{name}={value}" for name, value in settings)


@lru_cache(maxsize=1 << 12)
def _interface_members(interface: Interface) -> dict[str, Any]:
    explicit, hidden, required_size, _ = unpack(interface)
    arguments = [[int(one) if re.fullmatch("0|[1-9][0-9]{0,9}", one) else one for one in words] for words in explicit]
    for words in arguments:
        while words and words[-1] == "":
            words.pop()
    return {"required_workgroup_size": required_size, "args": arguments, "hidden": ",".join(hidden) or None}


def from_snapshot(text: str, source: str) -> Build:
    try:
        stored = json.loads(text, object_pairs_hook=_unique_keys)
    except (ValueError, RecursionError) as error:
        stated = re.search(rf'"{_MARK}"\s*:\s*(\d{{1,9}})\b', text[:4096])
        _require_version(int(stated[1]) if stated else VERSION)
        raise InputError(
            f"the snapshot is cut short or damaged: {error}; write it again with 'hsamd snapshot'"
        ) from None
    _require_version(stored.get(_MARK) if isinstance(stored, dict) else None)
    targets = stored.get("targets")
    if not (isinstance(targets, dict) and targets and all(isinstance(one, list) for one in targets.values())):
        raise InputError("damaged: expected 'targets' to have a list of kernels for each target")
    build: Build = {}
    interfaces: dict[Interface, Interface] = {}  # Equal ones are kept once.
    for spelling, kernels in targets.items():
        target = spelling and str(Target.parse(spelling))
        profiles = build.setdefault(target, [])
        for index, members in enumerate(kernels):
            try:
                profiles.append(_profile(members, target, source, interfaces))
            except Error as error:
                name = members.get("name") if isinstance(members, dict) else None
                raise error.within(f"{target}, kernel {repr(name) if isinstance(name, str) else index}") from None
    return build


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has a key twice")
    return members


def _require_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"damaged: expected '{_MARK}' to be the snapshot's version, {VERSION}")
    if version > VERSION:
        raise InputError(f"is a snapshot of version {version}, but this hsamd reads version {VERSION}; upgrade hsamd")


def _profile(members: Any, target: str, source: str, interfaces: dict[Interface, Interface]) -> Profile:
    if not (isinstance(members, dict) and "name" in members and "args" in members):
        raise InputError("damaged: expected an object with 'name' and 'args'")
    for key, value in members.items():
        if key not in _TYPES:
            raise InputError(f"damaged: there is no key '{key}'{did_you_mean(key, list(_TYPES))}")
        if type(value) is not _TYPES[key]:
            raise InputError(f"damaged: expected '{key}' to be {_TYPE_NAMES[_TYPES[key]]}")
    get = members.get
    code = _CODE.fullmatch(get("code", ""))
    if "code" in members and not code:
        raise InputError("damaged: expected 'code' to be like '88 bytes #0123abcd'")
    settings = _settings(members["descriptor"]) if "descriptor" in members else None
    figures = (
        *map(get, FIGURES[:-2]),
        get("dynamic_stack", False),
        get("unknown_lds", None if settings is None else False),
    )
    hidden = filter(None, get("hidden", "").split(","))
    interface = pack(
        list(map(_argument, members["args"])), hidden, get("required_workgroup_size"), get("max_workgroup_size")
    )
    interface = interfaces.setdefault(interface, interface)
    digest = (int(code[1]), int(code[2], 16)) if code else None
    return Profile(members["name"], get("configuration"), figures, interface, settings, digest, target, source, "")


@lru_cache(maxsize=1 << 12)
def _settings(text: str) -> Settings:
    found = [_SETTING.fullmatch(word) for word in text.split()]
    if not all(found):
        raise InputError("damaged: expected 'descriptor' to be like 'next_free_vgpr=8 ieee_mode=0'")
    return tuple(sorted((one[1], int(one[2])) for one in found if one))


def _argument(words: Any) -> tuple[str, ...]:
    count = len(Argument._fields)
    if not (isinstance(words, list) and len(words) <= count and {int, str}.issuperset(map(type, words))):
        raise InputError(f"damaged: expected each of 'args' to be a list of {', '.join(Argument._fields)}")
    return (*map(str, words), *[""] * (count - len(words)))
