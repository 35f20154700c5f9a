"""Rules as decorated functions."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from hsamd.schemas.findings import Rule, Severity, declare
from hsamd.schemas.metadata.document import KeyPath

_F = TypeVar("_F", bound=Callable[..., Any])


class Registry(Generic[_F]):
    """The rules that look at one kind of thing. `key` is the metadata key that a rule's findings point at."""

    def __init__(self) -> None:
        self.entries: list[tuple[_F, Rule, KeyPath]] = []

    def __call__(self, name: str, severity: Severity, key: str | None = None) -> Callable[[_F], _F]:
        def register(function: _F) -> _F:
            self.entries.append((function, declare(name, severity), (key,) if key else ()))
            return function

        return register
