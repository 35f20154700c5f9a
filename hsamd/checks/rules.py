"""What a rule is, and what it finds."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from hsamd.schemas.findings import Finding as Finding
from hsamd.schemas.findings import Severity
from hsamd.schemas.metadata.document import KeyPath

_F = TypeVar("_F", bound=Callable[..., Any])


class Rule(NamedTuple):
    name: str
    """Stable: people put it in `--ignore`."""
    severity: Severity
    """An error: the runtime will refuse the code, or the kernel will misbehave. A warning: suspect, but it can work."""


class Fault(NamedTuple):
    """A finding before it is put into words, with its place in the document."""

    rule: Rule
    path: KeyPath
    message: str
    """What was found, what was expected, and how to mend it."""


RULES: dict[str, Rule] = {}


def declare(name: str, severity: Severity) -> Rule:
    rule = RULES[name] = Rule(name, severity)
    return rule


class Registry(Generic[_F]):
    """The rules that look at one kind of thing. `key` is the metadata key that a rule's findings point at."""

    def __init__(self) -> None:
        self.entries: list[tuple[_F, Rule, KeyPath]] = []

    def __call__(self, name: str, severity: Severity, key: str | None = None) -> Callable[[_F], _F]:
        def register(function: _F) -> _F:
            self.entries.append((function, declare(name, severity), (key,) if key else ()))
            return function

        return register
