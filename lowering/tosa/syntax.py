"""MLIR's tokens, types and attributes (the MLIR Language Reference)."""

import re
import struct
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from hsamd.lowering.ir.walking import Location
from hsamd.lowering.tosa.graph import Dense, Element, FunctionType, ShapeType, Source, TensorType, Type
from hsamd.schemas.errors import InputError

MAX_NESTING = 100
_T = TypeVar("_T")
_SPACE = re.compile(r"\s*(?://.*\s*)*")
STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"')
WORD = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
SYMBOL = re.compile(rf"@(?:[\w$.-]+|{STRING.pattern})(?:::@(?:[\w$.-]+|{STRING.pattern}))*")
_NUMBER = re.compile(r"(?:- *)?(?:0x[\da-fA-F]{1,32}\b|\d{1,400}(?:\.\d*(?:[eE][-+]?\d+)?)?)", re.ASCII)
_NAMED = re.compile(r"[!#][\w$.-]+")
_DIMENSION = re.compile(r"(\d{1,19}|\?|\*)\s*x", re.ASCII)
_PLAIN_TYPE = re.compile(r"tensor<[\w?*]+>|!tosa\.shape<\d+>")
_SCALAR = re.compile(r"[su]?i\d+|index|none|bf16|tf32|f(?:16|32|64|80|128|\d+E\d+M\d+\w*)")
_BRACKET = re.compile(rf"->|(?<=\s)[<>]=|[<>(){{}}\[\]]|{STRING.pattern}")
_SHAPE = re.compile(r"!tosa[.<]shape<(\d{1,9})>>?", re.ASCII)
_SCALE = re.compile(r"\b(\d+\.\d*(?:[eE][-+]?\d+)?)(?::0\b)?", re.ASCII)
_STORAGE = re.compile(r"<\s*(?:([iu])(\d+)|(\w+))")
_ENUMERATOR = re.compile(r"<\s*(?:\w+[\s<]+)?(\w+)[\s>]+")
"""What follows the name in `#tosa.nan_mode<IGNORE>` or `#tosa<nan_mode<IGNORE>>`."""
_FLOAT_FORMATS = {"f16": ("<e", 2, 0), "bf16": ("<f", 4, 16), "f32": ("<f", 4, 0), "f64": ("<d", 8, 0)}
"""How to read a float that is written as its bits: format, bytes, shift."""


class MlirSyntaxError(InputError):
    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(f"{location}: {cause}")
        self.location, self.cause = location, cause


class Reader:
    """`position` is always at the start of a token."""

    def __init__(self, source: Source) -> None:
        self.source, self.text = source, source.text
        self.position = self.token_end = self.depth = 0
        self.aliases: dict[str, Any] = {}
        self._plain_types: dict[str, Type] = {}
        self.move_to(0)

    def move_to(self, end: int) -> None:
        self.token_end = end
        self.position = _SPACE.match(self.text, end).end()  # type: ignore[union-attr]

    def fail(self, cause: str, offset: int | None = None) -> NoReturn:
        raise MlirSyntaxError(self.source.location(self.position if offset is None else offset), cause)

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
        if not self.accept(token):
            self.expected(f"'{token}'")

    def take(self, pattern: re.Pattern[str]) -> str | None:
        match = pattern.match(self.text, self.position)
        if match is None:
            return None
        self.move_to(match.end())
        return match[0]

    def keyword(self, word: str) -> bool:
        match = WORD.match(self.text, self.position)
        return match is not None and match[0] == word and self.accept(word)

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
        if self.at("loc") and self.keyword("loc"):
            self.bracketed()

    # Types

    def type(self) -> Type:
        match = _PLAIN_TYPE.match(self.text, self.position)
        if match is None:
            return self.nested(self._type)
        if match[0] in self._plain_types:
            self.move_to(match.end())
        else:
            self._plain_types[match[0]] = self._type()
        return self._plain_types[match[0]]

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
        return TensorType(
            None if sizes == ["*"] else tuple(None if size == "?" else int(size) for size in sizes), element
        )

    def function_type(self) -> FunctionType:
        self.expect("(")
        inputs = self.listed(self.type, ")")
        self.expect("->")
        return FunctionType(tuple(inputs), tuple(self.result_types()))

    def result_types(self) -> list[Type]:
        return self.listed(self.type, ")") if self.accept("(") else [self.type()]

    # Attributes

    def dictionary(self) -> dict[str, Any]:
        def entry() -> tuple[str, Any]:
            key = self.take(WORD) or self.take(STRING) or self.expected("an attribute's name")
            return key.strip('"'), self.attribute() if self.accept("=") else True

        start = self.position
        self.expect("{")
        entries = self.listed(entry, "}")
        if len(dict(entries)) < len(entries):
            self.fail("an attribute is given twice", start)
        return dict(entries)

    def symbol(self) -> str:
        return (self.take(SYMBOL) or self.expected("a name that starts with '@'"))[1:].strip('"')

    def attribute(self) -> Any:
        return self.nested(self._attribute)

    def _attribute(self) -> Any:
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
        if word in ("dense", "dense_resource") and self.at("<"):
            return self._dense(word == "dense_resource")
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
        if not (isinstance(of, Element) and of.name in _FLOAT_FORMATS):
            return int(text, 16)
        layout, size, shift = _FLOAT_FORMATS[of.name]
        bits = int(text, 16) << shift
        if not 0 <= bits < 1 << 8 * size:
            self.fail(f"{text} is no {of}")
        return float(struct.unpack(layout, bits.to_bytes(size, "little"))[0])

    def _dialect_attribute(self) -> Any:
        start = self.position
        name = self.take(_NAMED) or self.expected("an attribute")
        if self.at("<"):
            body = self.bracketed()
            enumerator = _ENUMERATOR.fullmatch(body)
            return enumerator[1] if enumerator else name + body
        if "." in name:
            return name
        return self.aliases[name] if name in self.aliases else self.fail(f"the attribute {name} is not defined", start)

    def _dense(self, is_resource: bool) -> Dense:
        # Weights can be most of the file, and no element has a '>' in it.
        start, end = self.position + 1, self.text.find(">", self.position)
        if end < 0:
            self.fail("this '<' is never closed")
        self.move_to(end + 1)
        self.expect(":")
        return Dense(self.type(), start, end, is_resource)
