"""From YAML nodes to plain values. A key's declared type decides what a scalar is; LLVM's rules decide the rest."""

import binascii
from typing import Any

from hsamd.schemas.encodings.yaml import scalars
from hsamd.schemas.encodings.yaml.tree import Alias, Collection, Node, resolved
from hsamd.schemas.errors import MetadataError

_STANDARD_TAG = "tag:yaml.org,2002:"
_TRUE = scalars.TRUE_WORDS | scalars.OLD_TRUE_WORDS
_FALSE = scalars.FALSE_WORDS | scalars.OLD_FALSE_WORDS


class ValueReader:
    """`shape` is a scalar type, a dict of shapes by key, or None. A list's shape is that of its items."""

    def __init__(self, first_line: int = 1, as_assembler: bool = False) -> None:
        self.first_line = first_line
        self.as_assembler = as_assembler
        """Type undeclared scalars exactly as llvm-mc does: quotes do not make a string; `null` and `True` are."""
        self.scalars: dict[tuple[Any, ...], Any] = {}

    def read(self, node: Node, shape: Any) -> Any:
        if type(node) is Alias:
            node = node.target
        if type(node) is Collection:
            if node.is_map:
                return self._read_map(node, shape if isinstance(shape, dict) else {})
            return [self.read(item, shape) for item in node.items]
        if node.tag is not None:
            return self._read_tagged(node)
        identity = (node.value, bool(node.style), shape if isinstance(shape, type) else None)
        if identity not in self.scalars:
            self.scalars[identity] = self._read_untagged(*identity)
        return self.scalars[identity]

    def _read_map(self, node: Collection, shape: dict[Any, Any]) -> dict[Any, Any]:
        stated: dict[Any, Any] = {}
        inherited: dict[Any, Any] = {}
        for key_node, value_node in node.pairs():
            text = getattr(resolved(key_node), "value", None)
            if text is None:
                raise self._error(key_node, "a key must be a scalar")
            if text == "<<" and not key_node.style:
                merged = self.read(value_node, shape)
                for source in merged if isinstance(merged, list) else [merged]:
                    if not isinstance(source, dict):
                        raise self._error(key_node, "'<<' takes a map or a list of maps")
                    inherited = source | inherited
                continue
            key = text if text in shape else self.read(key_node, None)
            if key in stated:
                raise self._error(key_node, f"the key '{text}' appears twice in one map")
            stated[key] = self.read(value_node, shape.get(key))
        return inherited | stated if inherited else stated

    def _read_untagged(self, text: str, quoted: bool, declared: type | None) -> Any:
        if not text and not quoted:
            return [] if self.as_assembler and declared is None else None
        if declared is str:
            return text
        if declared is bool and (text in _TRUE or text in _FALSE):
            return text in _TRUE
        if declared is int and text.isascii() and text.removeprefix("+").isdigit() and text[0] == "+":
            text = text[1:]
        if not self.as_assembler and declared is None:
            if quoted:
                return text
            if text in scalars.NULL_WORDS:
                return None
        if self.as_assembler and declared is None:
            if text in ("true", "false"):
                return text == "true"
            if not text:  # strtod reads all of an empty string.
                return 0.0
        elif text in scalars.TRUE_WORDS or text in scalars.FALSE_WORDS:
            return text in _TRUE
        number = scalars.parse_integer(text)
        if number is None and declared is None:
            return text if (real := scalars.parse_float(text)) is None else real
        return text if number is None else number

    def _read_tagged(self, node: Node) -> Any:
        tag, text = node.tag.removeprefix(_STANDARD_TAG).removeprefix("!"), node.value
        value: Any = None
        match tag:
            case "str" | "":
                return text
            case "nil" | "null":
                return None
            case "int":
                value = scalars.parse_integer(text)
            case "float":
                value = scalars.parse_float(text)
            case "bool":
                value = True if text in _TRUE else False if text in _FALSE else None
            case "binary" | "rawstr":
                try:
                    value = binascii.a2b_base64(text)
                except ValueError as error:
                    raise self._error(node, f"!{tag} takes base64: {error}") from error
                return value if tag == "binary" else value.decode(errors="surrogateescape")
            case _:
                raise self._error(node, f"unknown tag '!{tag}'")
        if value is None:
            raise self._error(node, f"'{text}' is not a valid !{tag}")
        return value

    def _error(self, node: Node, message: str) -> MetadataError:
        return MetadataError(f"line {self.first_line + node.start_mark.line}: {message}")
