"""MLIR's tokens, types and attributes (the MLIR Language Reference)."""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from hsamd.lowering.ir.locations import Location
from hsamd.lowering.tosa.element_types import element_info, float_from_bits
from hsamd.lowering.tosa.graph import MAX_NESTING, Element, FunctionType, ShapeType, TensorType, Type, UnreadableGraph
from hsamd.lowering.tosa.mlir.dense import Dense, Resources

_T = TypeVar("_T")
SPACE = r"\s*+(?://.*\s*)*+"
QUOTED = r'"(?:[^"\\\n]++|\\.)*+"'
BARE = r"[A-Za-z_][A-Za-z0-9_$.]*+"


def token(pattern: str) -> re.Pattern[str]:
    """What `Reader.take` takes: the pattern as group 1, and the space and comments after it."""
    return re.compile(f"({pattern}){SPACE}")


_SPACE = re.compile(SPACE)
STRING, WORD, NAME = token(QUOTED), token(BARE), token(f"{BARE}|{QUOTED}")
SYMBOL = token(rf"@(?:[\w$.-]+|{QUOTED})(?:::@(?:[\w$.-]+|{QUOTED}))*")
_NUMBER = token(r"(?a:(?:- *)?(?:0x[\da-fA-F]{1,32}\b|\d{1,400}(?:\.\d*(?:[eE][-+]?\d+)?)?))")
_NAMED = token(r"[!#][\w$.-]+")
_DENSE = token(r"dense(?:_resource)?\s*<")
_PLAIN_LOCATION = token(rf'loc\((?:[^()"]++|{QUOTED})*+\)')
_DIMENSION = token(r"(?:[0-9]{1,19}|\?|\*)\s*x")
# What `Reader.remembered` looks up: text that is short, and whose meaning does not depend on what follows it.
_PLAIN_TYPE = token(r"tensor<[\w?*]+>|!tosa\.shape<\d+>")
_PLAIN_SIGNATURE = token(r": *\([^)]{0,2000}+\) -> (?:[a-z!.]+<[^>]{0,200}+>|\([^)]{0,2000}+\))")
_PLAIN_ATTRIBUTES = token(r'<\{[^}"]{0,500}+\}>(?!\s*[{/])|\{(?!-#)[^}"]{0,500}+\}')
_SCALAR = re.compile(r"[su]?i\d+|index|none|bf16|tf32|f(?:16|32|64|80|128|\d+E\d+M\d+\w*)")
_BRACKET = re.compile(rf"->|(?<=\s)[<>]=|[<>(){{}}\[\]]|{QUOTED}")
_SHAPE = re.compile(r"!tosa[.<]shape<(\d{1,9})>>?", re.ASCII)
_SCALE = re.compile(r"\b(\d+\.\d*(?:[eE][-+]?\d+)?)(?::0\b)?", re.ASCII)
_STORAGE = re.compile(r"<\s*(?:([iu])(\d+)|(\w+))")
_ENUMERATOR = re.compile(r"<\s*(?:\w+[\s<]+)?(\w+)[\s>]+")
"""What follows the name in `#tosa.nan_mode<IGNORE>` or `#tosa<nan_mode<IGNORE>>`."""


class Reader:
    """`position` is always at the start of a token."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.resources: Resources = {}
        self.position = self.token_end = self.depth = 0
        self.aliases: dict[str, Any] = {}
        self._meanings: dict[str, Any] = {}
        self.move_to(0)

    @cached_property
    def _line_starts(self) -> list[int]:
        starts, find = [0], self.text.find
        while start := find("\n", starts[-1]) + 1:
            starts.append(start)
        return starts

    def locate(self, offset: int) -> Location:
        line = bisect_right(self._line_starts, offset)
        return Location(self.name, line, offset - self._line_starts[line - 1] + 1)

    def move_to(self, end: int) -> None:
        self.token_end = end
        self.position = _SPACE.match(self.text, end).end()  # type: ignore[union-attr]

    def fail(self, cause: str, offset: int | None = None) -> NoReturn:
        raise UnreadableGraph(self.locate(self.position if offset is None else offset), cause)

    def expected(self, what: str) -> NoReturn:
        found = self.text[self.position : self.position + 24].split()[:1]
        self.fail(f"expected {what}, found " + (f"'{found[0]}'" if found else "the end of the file"))

    def at(self, token: str | tuple[str, ...]) -> bool:
        return self.text.startswith(token, self.position)

    def accept(self, token: str) -> bool:
        if not self.text.startswith(token, self.position):
            return False
        self.move_to(self.position + len(token))
        return True

    def expect(self, token: str) -> None:
        if not self.text.startswith(token, self.position):
            self.expected(f"'{token}'")
        self.move_to(self.position + len(token))

    def take(self, pattern: re.Pattern[str]) -> str | None:
        match = pattern.match(self.text, self.position)
        if match is None:
            return None
        self.token_end, self.position = match.end(1), match.end()
        return match[1]

    def remembered(self, plain: re.Pattern[str], read: Callable[[], _T]) -> _T:
        """`read()`, unless it has read the text that `plain` finds here before. The result must not be changed."""
        match = plain.match(self.text, self.position)
        if match is None:
            return read()
        meaning: _T | None = self._meanings.get(match[1])
        if meaning is not None:
            self.token_end, self.position = match.end(1), match.end()
            return meaning
        meaning = read()
        if self.position == match.end():
            self._meanings[match[1]] = meaning
        return meaning

    def keyword(self, word: str) -> bool:
        match = WORD.match(self.text, self.position)
        return match is not None and match[1] == word and self.accept(word)

    def listed(self, read: Callable[[], _T], closing: str) -> list[_T]:
        """Items between commas, up to and including `closing`."""
        items: list[_T] = []
        while not self.accept(closing):
            if items and not self.accept(","):
                self.expected(f"',' or '{closing}'")
            items.append(read())
        return items

    def nested(self, read: Callable[[], _T]) -> _T:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"nested more than {MAX_NESTING} deep")
        result = read()
        self.depth -= 1
        return result

    def bracketed(self) -> str:
        """From an opening bracket to its partner, unread."""
        start, depth = self.position, 0
        for match in _BRACKET.finditer(self.text, start):
            depth += (match[0] in "<({[") - (match[0] in ">)}]")
            if depth == 0:
                self.move_to(match.end())
                return self.text[start : match.end()]
        self.fail(f"this '{self.text[start : start + 1]}' is never closed")

    def skip_location(self) -> None:
        if self.at("loc") and not self.take(_PLAIN_LOCATION) and self.keyword("loc"):
            self.bracketed()

    # Types

    def type(self) -> Type:
        return self.remembered(_PLAIN_TYPE, lambda: self.nested(self._type))

    def _type(self) -> Type:
        if self.at("("):
            return self.function_type()
        start = self.position
        name = self.take(_NAMED) if self.at("!") else self.take(WORD)
        if name is None or not (self.at("<") or name[0] == "!" or _SCALAR.fullmatch(name)):
            self.position = start
            self.expected("a type")
        if name == "tensor":
            return self._tensor()
        if not self.at("<"):
            named: Type | None = self.aliases.get(name) if name[0] == "!" and "." not in name else Element(name)
            return named or self.fail(f"the type {name} is not defined", start)
        body = self.bracketed()
        spelling = name + "".join(body.split())
        if shape := _SHAPE.fullmatch(spelling):
            return ShapeType(int(shape[1]))
        if name.startswith("!quant.") and (storage := _STORAGE.match(body)):
            # One scale can be written in many ways, and a zero point of 0 may be left out.
            spelling = _SCALE.sub(lambda scale: repr(float(scale[1])), spelling)
            return Element(storage[3] or f"{'ui' if storage[1] == 'u' else 'i'}{storage[2]}", spelling)
        return Element(spelling)

    def _tensor(self) -> TensorType:
        self.expect("<")
        sizes = []
        while dimension := self.take(_DIMENSION):
            sizes.append(dimension[:-1].strip())
        start, element = self.position, self.type()
        if not isinstance(element, Element) or ("*" in sizes and len(sizes) > 1):
            self.fail("expected a tensor's sizes, or '*', and then a scalar type", start)
        if self.accept(","):
            self.attribute()
        self.expect(">")
        shape = None if sizes == ["*"] else tuple(None if size == "?" else int(size) for size in sizes)
        return TensorType(shape, element)

    def function_type(self) -> FunctionType:
        self.expect("(")
        inputs = self.listed(self.type, ")")
        self.expect("->")
        return FunctionType(tuple(inputs), tuple(self.result_types()))

    def stated_types(self) -> FunctionType:
        """The `: (...) -> ...` of an operation."""
        return self.remembered(_PLAIN_SIGNATURE, self._stated_types)

    def _stated_types(self) -> FunctionType:
        self.expect(":")
        return self.function_type()

    def result_types(self) -> list[Type]:
        return self.listed(self.type, ")") if self.accept("(") else [self.type()]

    # Attributes

    def attributes(self) -> dict[str, Any]:
        """An operation's `<{properties}>` and `{attributes}`, either of which may be left out."""
        return self.remembered(_PLAIN_ATTRIBUTES, self._attributes)

    def _attributes(self) -> dict[str, Any]:
        found = {}
        if self.accept("<"):
            found = self.dictionary()
            self.expect(">")
        return found | self.dictionary() if self.at("{") and not self.at("{-#") else found

    def dictionary(self) -> dict[str, Any]:
        start = self.position
        self.expect("{")
        entries = self.listed(self._entry, "}")
        if len(found := dict(entries)) < len(entries):
            self.fail("an attribute is given twice", start)
        return found

    def _entry(self) -> tuple[str, Any]:
        key = self.take(NAME) or self.expected("an attribute's name")
        return key.strip('"'), self.attribute() if self.accept("=") else True

    def symbol(self) -> str:
        return (self.take(SYMBOL) or self.expected("a name that starts with '@'"))[1:].strip('"')

    def attribute(self) -> Any:
        return self.nested(self._attribute)

    def _attribute(self) -> Any:
        if opening := self.take(_DENSE):
            return self._dense(opening.startswith("dense_resource"))
        if location := self.take(_PLAIN_LOCATION):
            return location
        if (number := self.take(_NUMBER)) is not None:
            return self._number(number, self.type() if self.accept(":") else None)
        if self.accept("["):
            return self.listed(self.attribute, "]")
        if self.at("{"):
            return self.dictionary()
        if self.at("@"):
            return self.symbol()
        if string := self.take(STRING):
            if self.accept(":"):
                self.type()
            return string[1:-1]
        if self.at("#"):
            return self._dialect_attribute()
        if self.at(("(", "!", "tensor<")):
            return self.type()
        word = self.take(WORD) or self.expected("an attribute")
        if word == "array" and self.accept("<"):
            element = self.type()
            self.accept(":")
            return self.listed(lambda: self._number(self.take(_NUMBER), element), ">")
        if self.at(("<", "(")) and self.position == self.token_end:
            word += self.bracketed()
            if word.startswith("sparse") and self.accept(":"):
                self.type()
        return word == "true" if word in ("true", "false") else Element(word) if _SCALAR.fullmatch(word) else word

    def _number(self, text: str | None, of: Type | None) -> bool | int | float:
        if text is None:
            return self.keyword("true") or (False if self.keyword("false") else self.expected("a number"))
        text = text.replace(" ", "")
        if "x" not in text:
            return float(text) if "." in text else int(text)
        if not (isinstance(of, Element) and (info := element_info(of.name)).float_format):
            return int(text, 16)
        if not 0 <= int(text, 16) < 1 << info.bits:
            self.fail(f"{text} is no {of}")
        return float_from_bits(int(text, 16), info)

    def _dialect_attribute(self) -> Any:
        start = self.position
        name = self.take(_NAMED) or self.expected("an attribute")
        if not self.at("<") and "." not in name:
            return (
                self.aliases[name] if name in self.aliases else self.fail(f"the attribute {name} is not defined", start)
            )
        body = self.bracketed() if self.at("<") else ""
        if self.accept(":"):
            self.type()
        enumerator = _ENUMERATOR.fullmatch(body)
        return enumerator[1] if enumerator else name + body

    def _dense(self, is_resource: bool) -> Dense:
        # Weights can be most of the file, and no element has a '>' in it.
        start, end = self.position, self.text.find(">", self.position)
        if end < 0:
            self.fail("this '<' is never closed", self.token_end - 1)
        self.move_to(end + 1)
        self.expect(":")
        offset, of = self.position, self.type()
        if isinstance(of, TensorType) and (of.shape is None or None in of.shape) and not is_resource:
            self.fail(f"a constant's sizes must be known, but it is a {of}", offset)
        return Dense(of, self.text, start, end, self.resources if is_resource else None)
