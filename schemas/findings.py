"""What a check finds, whether in metadata, a code object or a TOSA graph, and the rules that find it."""

from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from hsamd.schemas.errors import MetadataError
from hsamd.schemas.metadata.document import Document, KeyPath, describe_path

Severity = Literal["error", "warning", "note"]
_F = TypeVar("_F", bound=Callable[..., Any])


class Finding(NamedTuple):
    severity: Severity
    rule: str
    source: str
    """For text, `file:line`."""
    kernel: str | None
    message: str
    """What was found, what was expected, and how to mend it."""
    address: int | None = None
    """The place in a code object, if it is about one."""
    path: KeyPath = ()
    """The V3 keys and the indexes that lead to the place in the metadata, if it is about one."""

    def under(self, *steps: Any) -> "Finding":
        return self._replace(path=(*steps, *self.path))

    def describe(self, document: Document) -> str:
        return f"{describe_path(document, self.path)}: {self.message}".removeprefix(": ")

    def as_error(self, document: Document) -> MetadataError:
        return MetadataError(self.describe(document), self.path)


class Rule(NamedTuple):
    name: str
    """Stable: people put it in `--ignore`."""
    severity: Severity
    """An error: the runtime will refuse the code, or the kernel will misbehave. A warning: suspect, but it can work."""

    def at(self, path: KeyPath, message: str, address: int | None = None) -> Finding:
        """Whoever runs the rule fills in the source and the kernel."""
        return Finding(self.severity, self.name, "", None, message, address, path)


RULES: dict[str, Rule] = {}
"""Those of `check`."""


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
