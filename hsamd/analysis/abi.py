"""What a kernel's caller depends on, and which changes to that break the caller."""

import marshal
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple

from hsamd.schemas.metadata.document import Document, maps_in, once
from hsamd.schemas.metadata.hidden import is_hidden


class Argument(NamedTuple):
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


class Unpacked(NamedTuple):
    explicit: tuple[Argument, ...]
    hidden: tuple[str, ...]
    """Their kinds, sorted, and without `hidden_`."""
    required_size: str | None
    max_size: int | None


_Change = tuple[str, Any, Any, str | None]
"""What changed, from what, to what, and the gate that it trips."""
_ARGUMENT_KEYS = (".offset", ".size", ".value_kind", ".address_space", ".type_name", ".name")


def interface_of(kernel: Document) -> Interface:
    required, maximum = kernel.get(".reqd_workgroup_size"), kernel.get(".max_flat_workgroup_size")
    limits = (str(required) if required and required != [0, 0, 0] else None, maximum if type(maximum) is int else None)
    return once(_interface_with, kernel.get(".args"), *limits)


def _interface_with(listed: Any, required_size: str | None, max_size: int | None) -> Interface:
    arguments = [tuple([str(argument.get(key, "")) for key in _ARGUMENT_KEYS]) for argument in maps_in(listed)]
    hidden = {kind.removeprefix("hidden_") for _, _, kind, *_ in arguments if is_hidden(kind)} - {"none"}
    return pack([argument for argument in arguments if not is_hidden(argument[2])], hidden, required_size, max_size)


def pack(
    explicit: list[tuple[str, ...]], hidden: Iterable[str], required_size: str | None, max_size: int | None
) -> Interface:
    # Later versions of marshal make the bytes depend on which objects are shared.
    return marshal.dumps((explicit, tuple(sorted(hidden)), required_size, max_size), 2)


def unpack(interface: Interface) -> Unpacked:
    explicit, *rest = marshal.loads(interface)
    return Unpacked(tuple(map(Argument._make, explicit)), *rest)


def layout_of(interface: Interface) -> str:
    """What tells kernels of one name apart, and stays the same from one compiler to the next."""
    explicit, _, required_size, _ = unpack(interface)
    return repr([[(*argument[:3], argument.type_name) for argument in explicit], required_size])


@lru_cache(maxsize=1024)
def required_size_of(interface: Interface) -> int | None:
    """In work-items."""
    dimensions = re.fullmatch(r"\[(\d{1,9}), (\d{1,9}), (\d{1,9})\]", unpack(interface).required_size or "")
    return prod(map(int, dimensions.groups())) if dimensions else None


@lru_cache(maxsize=1024)
def interface_changes(old: Interface, new: Interface) -> tuple[_Change, ...]:
    return tuple(_changes(unpack(old), unpack(new)))


def _changes(old: Unpacked, new: Unpacked) -> Iterator[_Change]:
    old_names, new_names = ({argument.name for argument in side.explicit} for side in (old, new))
    for index, (was, now) in enumerate(zip_longest(old.explicit, new.explicit)):
        if was != now:
            # A new name is harmless, unless it is that of another argument: then two have changed places.
            has_moved = was and now and was.name != now.name and was.name in new_names and now.name in old_names
            is_breaking = not (was and now) or has_moved or _breaks_callers(was, now)
            yield f"argument {index}", was and str(was), now and str(now), "abi" if is_breaking else None
    if old.hidden != new.hidden:
        gone, added = (
            [kind for kind in one.hidden if kind not in other]
            for one, other in ((old, set(new.hidden)), (new, set(old.hidden)))
        )
        # The runtime fills them in, but cannot supply a hostcall buffer on every host.
        gate = "abi" if "hostcall_buffer" in added else None
        yield "hidden arguments", ", ".join(gone) or None, ", ".join(added) or None, gate
    if old.required_size != new.required_size:
        yield "required workgroup size", old.required_size, new.required_size, "abi" if new.required_size else None
    if old.max_size != new.max_size:
        yield (
            "max_workgroup_size",
            old.max_size,
            new.max_size,
            "abi" if (new.max_size or 0) < (old.max_size or 0) else None,
        )


def _breaks_callers(was: Argument, now: Argument) -> bool:
    """What only one build states is no change, and a global pointer is a valid generic or constant one."""
    is_retyped = bool(was.type_name and now.type_name) and was.type_name != now.type_name
    spaces = {was.address_space, now.address_space} - {""}
    return was[:3] != now[:3] or is_retyped or (len(spaces) > 1 and not spaces <= {"global", "generic", "constant"})
