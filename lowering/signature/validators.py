"""Checks of the values in a signature, which may come from untyped Python or from YAML."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

from hsamd.schemas.errors import MetadataError, did_you_mean

MAX_U32 = (1 << 32) - 1

Check = Callable[[str, Any], Any]
"""Takes a field's name and its value, and gives the value to keep."""


def unknown(what: str, word: object, known: Collection[str]) -> MetadataError:
    hint = did_you_mean(str(word), list(known)) or f"; expected one of {', '.join(known)}"
    return MetadataError(f"unknown {what} '{word}'{hint}")


def mismatch(what: str, expected: str, found: object) -> MetadataError:
    shown = "nothing" if found is None else repr(found)
    return MetadataError(f"{what} must be {expected}; found {shown if len(shown) < 60 else shown[:57] + '...'}")


def integer(what: str, value: object, lowest: int = 0, highest: int = MAX_U32) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        raise mismatch(what, f"an integer from {lowest} to {highest}", value)
    return value


def alignment(what: str, value: object) -> int:
    if type(value) is not int or value < 1 or value.bit_count() != 1 or value > MAX_U32 + 1:
        raise mismatch(what, "a power of two", value)
    return value


def flag(what: str, value: object) -> bool:
    if not isinstance(value, int) or value not in (0, 1):
        raise mismatch(what, "true or false", value)
    return bool(value)


def text(what: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise mismatch(what, "a string that is not empty", value)
    return str(value)


def choice(what: str, value: object, known: Collection[str]) -> str:
    """The plain string, also for a member of an enumeration."""
    if not isinstance(value, str) or value not in known:
        raise unknown(what, value, known)
    return str(value)


def one_of(known: Iterable[str]) -> Check:
    return partial(choice, known=tuple(map(str, known)))


def integers(what: str, value: object, count: int, *, missing: int) -> tuple[int, ...]:
    """Exactly `count` integers, from one or from a list that may be shorter."""
    stated = [value] if isinstance(value, int) else value
    if not isinstance(stated, Sequence) or isinstance(stated, str) or not 1 <= len(stated) <= count:
        raise mismatch(what, f"a list of up to {count} integers", value)
    return tuple(integer(what, item) for item in stated) + (missing,) * (count - len(stated))
