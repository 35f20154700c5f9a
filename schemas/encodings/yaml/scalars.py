"""How LLVM's YAML dialect types and quotes a scalar (YAMLTraits.h, MsgPackDocumentYAML.cpp)."""

import re

from hsamd.schemas.errors import MetadataError

TRUE_WORDS = frozenset(["true", "True", "TRUE"])
FALSE_WORDS = frozenset(["false", "False", "FALSE"])
NULL_WORDS = frozenset(["null", "Null", "NULL", "~"])
OLD_TRUE_WORDS = frozenset(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"])
OLD_FALSE_WORDS = frozenset(["n", "N", "no", "No", "NO", "off", "Off", "OFF"])
"""Booleans to LLVM 14 to 19, and strings to LLVM 22."""

BOOLEAN_WORDS = TRUE_WORDS | FALSE_WORDS | OLD_TRUE_WORDS | OLD_FALSE_WORDS
_KEYWORDS = BOOLEAN_WORDS | NULL_WORDS

# Patterns are compiled on first use: nearly all strings are identifiers, which need none of them.
_INTEGER = r"-?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0o[0-7]+|0[0-7]*|[1-9][0-9]{0,24})"
_C_FLOAT = (
    r"(?ai)\s*[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
    r"|0x(?:[\da-f]+(?:\.[\da-f]*)?|\.[\da-f]+)(?:p[-+]?\d+)?|inf(?:inity)?|nan(?:\(\w*\))?)"
)
_YAML_NUMBER = (
    r"(?a)\.(?:nan|NaN|NAN)|[-+]?\.(?:inf|Inf|INF)|0o[0-7]+|0x[\da-fA-F]+"
    r"|[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
)
_IDENTIFIER_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_BARE = r"(?a)[\w^.](?:[-\w^., \t]*[-\w^.,])?"
_ESCAPES = dict(zip('"\\\0\a\b\t\n\v\f\r\x1b\x85\xa0\u2028\u2029', '"\\0abtnvfreN_LP', strict=True))


def parse_integer(text: str) -> int | None:
    """An integer as LLVM reads it, where a leading zero means octal."""
    if not re.fullmatch(_INTEGER, text):
        return None
    digits = text.removeprefix("-")
    value = int(text, 8 if digits[0] == "0" and digits.isdigit() else 0)
    return value if -(1 << 63) <= value < 1 << 64 else None


def parse_float(text: str) -> float | None:
    """A float as C's strtod reads it."""
    if not re.fullmatch(_C_FLOAT, text):
        return None
    try:
        return float.fromhex(text) if "x" in text.lower() and "(" not in text else float(text.partition("(")[0])
    except OverflowError:
        return None


def _is_identifier(text: str) -> bool:
    if not (text and text.isascii()) or text.encode().translate(None, _IDENTIFIER_BYTES):
        return False
    return text[0] not in "-0123456789" and not text[1:2].isdigit()


def reads_as_number(text: str) -> bool:
    return not text or bool(re.fullmatch(_INTEGER, text) or re.fullmatch(_C_FLOAT, text))


def format_string(text: str, tagged: bool, for_assembler: bool) -> str:
    """A string as LLVM prints it.

    With `tagged`, one that LLVM 14 to 22 would read as another type gets `!str`, which quotes cannot replace.
    With `for_assembler`, quotes are double: the assembler does not know single ones, and finds comments inside them.
    """
    if (
        _is_identifier(text)
        and text not in _KEYWORDS
        and text[:9].lower() not in ("inf", "infinity", "nan", ".inf", ".nan")
    ):
        return text
    if not text.replace("\t", " ").isprintable() and _is_undecodable(text):
        return "!rawstr " + format_bytes(text.encode(errors="surrogateescape"))
    is_number = reads_as_number(text)
    tag = "!str " if tagged and (is_number or text in BOOLEAN_WORDS) else ""
    is_keyword = text in TRUE_WORDS or text in FALSE_WORDS or text in NULL_WORDS
    if re.fullmatch(_BARE, text) and not (is_keyword or re.fullmatch(_YAML_NUMBER, text) or (is_number and not tagged)):
        return tag + text
    if text.isascii() and text.replace("\t", " ").isprintable() and not for_assembler:
        return tag + "'" + text.replace("'", "''") + "'"
    return tag + '"' + "".join(map(_escape, text)) + '"'


def format_bytes(data: bytes) -> str:
    from base64 import b64encode

    return f"'{b64encode(data).decode()}'"


def format_float(value: float) -> str:
    """LLVM's seven digits, or as many as it takes to lose nothing."""
    text = f"{value:e}".replace("inf", "INF")
    return text if float(text) == value else repr(value)


def _is_undecodable(text: str) -> bool:
    """Whether the string came from bytes that are not UTF-8, which YAML has no escape for."""
    surrogates = [ord(character) for character in text if "\ud800" <= character <= "\udfff"]
    if not all(0xDC80 <= code <= 0xDCFF for code in surrogates):
        raise MetadataError(f"{text!a} is not valid Unicode")
    return bool(surrogates)


def _escape(character: str) -> str:
    if character in _ESCAPES:
        return "\\" + _ESCAPES[character]
    if character.isprintable():
        return character
    code = ord(character)
    return f"\\x{code:02X}" if code < 0x100 else f"\\u{code:04X}" if code < 0x10000 else f"\\U{code:08X}"
