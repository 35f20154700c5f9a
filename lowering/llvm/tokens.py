"""The tokens of LLVM IR text (LangRef), for the few statements that are read in full."""

import re
from collections.abc import Callable
from typing import TypeVar

from hsamd.schemas.errors import InputError

STRING = r'"[^"]*+"'
NAME = rf"(?:[-\w.$\\]++|{STRING})"
"""What follows a sigil such as @ or %."""

_TOKEN = re.compile(rf"[%@!#$]?{NAME}|\S")
_ESCAPE = re.compile(rb"\\(\\|[0-9a-fA-F]{2})")
_INTEGER = re.compile(r"-?[0-9]{1,40}")
OPENING = frozenset("([{<")
CLOSING = frozenset(")]}>")


def unquoted(token: str) -> str:
    """The text of a string or a name, without its sigil, quotes and escapes."""
    text = token[1:] if token[0] in "%@!" else token
    if text.startswith('"'):
        text = text[1:-1]
    if "\\" not in text:
        return text
    encoded = text.encode(errors="surrogateescape")
    unescaped = _ESCAPE.sub(lambda escape: b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode()), encoded)
    return unescaped.decode(errors="surrogateescape")


def as_integer(token: str) -> int | None:
    return int(token) if _INTEGER.fullmatch(token) else None


_T = TypeVar("_T")


class Tokens:
    """A cursor over a stretch of text without comments. `next` is the token ahead, and empty at the end."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._matches = _TOKEN.finditer(text, start, end)
        self.next = ""
        self.position = start
        """Where in the text `next` starts."""
        self._advance()

    def _advance(self) -> None:
        match = next(self._matches, None)
        self.next, self.position = (match[0], match.start()) if match else ("", self.position)

    def take(self) -> str:
        token = self.next
        if not token:
            raise InputError("ends too early")
        self._advance()
        return token

    def accept(self, token: str) -> bool:
        found = self.next == token
        if found:
            self._advance()
        return found

    def braced(self, read: Callable[[], _T]) -> list[_T]:
        """The items of `{a, b, ...}`."""
        self.expect("{")
        items: list[_T] = []
        while not self.accept("}"):
            if items:
                self.expect(",")
            items.append(read())
        return items

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def count(self) -> int:
        value = as_integer(self.next)
        if value is None or value < 0:
            raise self.unexpected("a number")
        self._advance()
        return value

    def skip(self) -> str:
        """Take a token, and if it opens a bracket, all up to the closing one."""
        first = self.take()
        depth = int(first in OPENING)
        while depth:
            token = self.take()
            depth += (token in OPENING) - (token in CLOSING)
        return first

    def unexpected(self, expected: str) -> InputError:
        return InputError(f"expected {expected}, found " + (f"'{self.next[:40]}'" if self.next else "the end"))
