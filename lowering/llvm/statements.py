"""Splitting IR text into its top-level statements, without reading them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hsamd.lowering.llvm.tokens import NAME, STRING
from hsamd.schemas.errors import InputError

CUT_SHORT = "is the file cut short?"

_KEYWORD = r"(?:define|declare|attributes|source_filename|module|uselistorder(?:_bb)?|target\s+(?:triple|datalayout))\b"
_HEAD = rf"(?:{_KEYWORD}(?!\s*:)|[@%!$^]{NAME}(?=\s*=))"
_NEXT_HEAD = re.compile(rf"\s*+({_HEAD})")
_UP_TO_BRACE = re.compile(rf'(?:[^"{{}}]++|{STRING})*+')
_UP_TO_BRACE_OR_HEAD = re.compile(rf'(?:[^"{{}}\n]++|{STRING}|\n(?![^\S\n]*+{_HEAD}))*+')
_UP_TO_COMMENT = re.compile(rf'((?:[^";/]++|{STRING}|"|/(?!\*))*+)(?:;[^\n]*+|(/\*.*?(?:\*/|\Z)))?', re.S)


class Statement(NamedTuple):
    head: str
    """Its keyword, or the name that it defines."""
    start: int
    """Just after the head."""
    end: int
    last_brace: int
    """Where its last outermost { stands, which for a function opens the body; else `end`."""


def without_comments(text: str) -> str:
    """Every line keeps its number."""
    return _UP_TO_COMMENT.sub(lambda match: match[1] + ("\n" * match[2].count("\n") or " " if match[2] else ""), text)


def line_at(text: str, position: int) -> str:
    return f"line {1 + text.count(chr(10), 0, position)}"


def iter_statements(text: str) -> Iterator[Statement]:
    """A statement ends where, outside braces, another starts a line or follows a closing brace."""
    position = 0
    while head := _NEXT_HEAD.match(text, position):
        statement = _statement(text, head[1], head.end())
        yield statement
        position = statement.end
    if rest := text[position:].lstrip():
        found = rest[:40].splitlines()[0]
        raise InputError(f"{line_at(text, len(text) - len(rest))}: expected LLVM IR, such as 'define'; found '{found}'")


def _statement(text: str, head: str, start: int) -> Statement:
    position, depth, last_brace = start, 0, 0
    while True:
        run = (_UP_TO_BRACE if depth else _UP_TO_BRACE_OR_HEAD).match(text, position)
        position = run.end() if run else position
        stop = text[position : position + 1]
        if stop == "{":
            last_brace = last_brace if depth else position
            depth += 1
        elif stop == "}" and depth:
            depth -= 1
            if not depth and _NEXT_HEAD.match(text, position + 1):
                return Statement(head, start, position + 1, last_brace)
        elif stop == "}":
            raise InputError(f"{line_at(text, position)}: this '}}' closes nothing")
        elif stop == '"':
            raise InputError(f"{line_at(text, position)}: a string has no closing quote; {CUT_SHORT}")
        elif depth:
            raise InputError(f"{line_at(text, last_brace)}: this '{{' is never closed; {CUT_SHORT}")
        else:
            return Statement(head, start, position, last_brace or position)
        position += 1
