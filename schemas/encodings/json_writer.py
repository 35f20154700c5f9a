"""Documents as JSON."""

import json
from typing import Any

from hsamd.schemas.errors import MetadataError, remark
from hsamd.schemas.metadata.document import TOO_DEEP, Document, once


def to_json(document: Document, *, one_line: bool = False) -> str:
    try:
        return (_one_line(document) if one_line else _indented(document)) + "\n"
    except RecursionError:
        raise MetadataError(TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        raise MetadataError(f"cannot encode as JSON: {error}") from error


def _binary_as_hex(value: Any) -> str:
    if not isinstance(value, bytes):
        raise TypeError(f"it has no {type(value).__name__}")
    remark("JSON has no binary values; one was written as a string of hex digits")
    return value.hex()


_indented = json.JSONEncoder(indent=2, allow_nan=False, default=_binary_as_hex).encode
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False, default=_binary_as_hex).encode


def _one_line(document: Document) -> str:
    """Put together by hand, so that each distinct argument list is encoded once."""
    kernels = document.get("amdhsa.kernels")
    if not isinstance(kernels, list):
        return _compact(document)
    return _with_member(document, "amdhsa.kernels", "[" + ",".join(map(_kernel, kernels)) + "]")


def _kernel(kernel: Any) -> str:
    if isinstance(kernel, dict) and ".args" in kernel:
        return _with_member(kernel, ".args", once(_compact, kernel[".args"]))
    return _compact(kernel)


def _with_member(node: Document, key: str, encoded: str) -> str:
    others = node.copy()
    del others[key]
    return f'{{"{key}":{encoded}{"," if others else ""}{_compact(others)[1:]}'
