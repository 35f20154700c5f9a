"""What a kernel's caller depends on, and which changes to that break the caller."""

import marshal
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from hsamd.schemas.metadata.document import Document, maps_in, once
from hsamd.schemas.metadata.hidden import is_hidden


class _Argument(NamedTuple):
    """An explicit argument. Values are text, since the metadata need not be valid."""

    offset: str
    size: str
    kind: str
    address_space: str
    type_name: str
    name: str

    def __str__(self) -> str:
        words = (self.address_space, self.type_name or self.kind, self.name)
        return f"{' '.join(filter(None, words))}: {self.size} bytes at {self.offset}"


Interface = bytes
"""Packed, because nearly all are only compared, and many are copied between processes."""


class _Unpacked(NamedTuple):
    explicit: tuple[_Argument, ...]
    hidden: frozenset[str]
    required_size: str | None
    max_size: int | None
    dynamic_stack: bool


_Change = tuple[str, Any, Any, str | None]
"""What changed, from what, to what, and the gate that it trips."""
_WORDS = ("no", "yes")
_ARGUMENT_KEYS = (".offset", ".size", ".value_kind", ".address_space", ".type_name", ".name")


def interface_of(kernel: Document) -> Interface:
    required, maximum = kernel.get(".reqd_workgroup_size"), kernel.get(".max_flat_workgroup_size")
    limits = (str(required) if required and required != [0, 0, 0] else None, maximum if type(maximum) is int else None)
    return once(_pack, kernel.get(".args"), *limits, bool(kernel.get(".uses_dynamic_stack")))


def _pack(listed: Any, *limits: str | int | None) -> Interface:
    arguments = [tuple([str(argument.get(key, "")) for key in _ARGUMENT_KEYS]) for argument in maps_in(listed)]
    return marshal.dumps((arguments, *limits), 2)  # Later versions make the bytes depend on which objects are shared.


def _unpack(interface: Interface) -> _Unpacked:
    listed, *limits = marshal.loads(interface)
    arguments = list(map(_Argument._make, listed))
    hidden = frozenset(argument.kind for argument in arguments if is_hidden(argument.kind)) - {"hidden_none"}
    return _Unpacked(tuple(argument for argument in arguments if not is_hidden(argument.kind)), hidden, *limits)


@lru_cache(maxsize=1024)
def interface_changes(old: Interface, new: Interface) -> tuple[_Change, ...]:
    return tuple(_changes(_unpack(old), _unpack(new)))


def _changes(old: _Unpacked, new: _Unpacked) -> Iterator[_Change]:
    old_names, new_names = ([argument.name for argument in side.explicit] for side in (old, new))
    for index, (was, now) in enumerate(zip_longest(old.explicit, new.explicit)):
        if was != now:
            # A new name is harmless, unless it is that of another argument: then two have changed places.
            has_moved = was and now and was.name != now.name and was.name in new_names and now.name in old_names
            is_breaking = not (was and now) or has_moved or _breaks_callers(was, now)
            yield f"argument {index}", was and str(was), now and str(now), "abi" if is_breaking else None
    if old.hidden != new.hidden:
        gone, added = (
            ", ".join(sorted(kinds)).replace("hidden_", "") or None
            for kinds in (old.hidden - new.hidden, new.hidden - old.hidden)
        )
        # The runtime fills them in, but cannot supply a hostcall buffer on every host.
        yield "hidden arguments", gone, added, "abi" if "hidden_hostcall_buffer" in new.hidden - old.hidden else None
    if old.required_size != new.required_size:
        yield "required workgroup size", old.required_size, new.required_size, "abi" if new.required_size else None
    if old.max_size != new.max_size:
        yield (
            "max_workgroup_size",
            old.max_size,
            new.max_size,
            "abi" if (new.max_size or 0) < (old.max_size or 0) else None,
        )
    if old.dynamic_stack != new.dynamic_stack:
        yield (
            "dynamic stack",
            _WORDS[old.dynamic_stack],
            _WORDS[new.dynamic_stack],
            "scratch" if new.dynamic_stack else None,
        )


def _breaks_callers(was: _Argument, now: _Argument) -> bool:
    """What only one build states is no change, and a global pointer is a valid generic or constant one."""
    is_retyped = bool(was.type_name and now.type_name) and was.type_name != now.type_name
    spaces = {was.address_space, now.address_space} - {""}
    return was[:3] != now[:3] or is_retyped or (len(spaces) > 1 and not spaces <= {"global", "generic", "constant"})
