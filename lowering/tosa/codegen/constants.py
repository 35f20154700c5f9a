"""The elements of `dense<...>` and `dense_resource<...>`, in every way that MLIR writes them."""

import re
from math import prod
from typing import Any

from hsamd.lowering.tosa.codegen.tensors import Shape
from hsamd.lowering.tosa.graph import Dense, Graph
from hsamd.schemas.errors import NotSupportedError

try:
    import numpy as np
except ImportError:
    raise NotSupportedError(
        "compiling a TOSA graph needs NumPy: pip install 'hsamd[tosa]', or for AMD GPUs 'hsamd[all]'"
    ) from None

Elements = np.ndarray[Any, np.dtype[Any]]
_DTYPES = {"f32": "<f4", "i32": "<i4", "i8": "i1", "i1": "?", "index": "<i8"}
_ALIGNMENT_DIGITS = 8
_PUNCTUATION = str.maketrans("[],", "   ")
_BOOLS = {"true": "1", "false": "0"}


def decode(graph: Graph, dense: Dense, element: str, shape: Shape) -> Elements:
    """All elements in a row, or just one if they are all alike. Raises `ValueError`, with the reason."""
    text, dtype, count = graph.source.text[dense.start : dense.end].strip(), np.dtype(_DTYPES[element]), prod(shape)
    if dense.is_resource:
        elements = _from_resource(graph, text.strip('"'), dtype)
    elif text.startswith('"'):
        elements = _from_blob(bytes.fromhex(text.strip('"').removeprefix("0x")), dtype, count)
    else:
        elements = _from_words(text.translate(_PUNCTUATION).split(), dtype)
    may_be_splat = not (dense.is_resource or text.startswith("["))
    if len(elements) != count and not (may_be_splat and len(elements) == 1):
        raise ValueError(f"it has {len(elements)} elements, and its type has {count}")
    bits = elements.view(f"u{dtype.itemsize}")
    return elements[:1] if (bits == bits[:1]).all() else elements


def _from_resource(graph: Graph, name: str, dtype: np.dtype[Any]) -> Elements:
    """Unlike a blob, a resource has a byte for each bool."""
    if name not in graph.resources:
        raise ValueError(f"the file does not hold the resource '{name}'")
    start, end = graph.resources[name]
    data = bytes.fromhex(graph.source.text[start + _ALIGNMENT_DIGITS : end])
    return np.frombuffer(data, np.uint8).astype(bool) if dtype.kind == "b" else np.frombuffer(data, dtype)


def _from_blob(data: bytes, dtype: np.dtype[Any], count: int) -> Elements:
    if dtype.kind != "b":
        return np.frombuffer(data, dtype)
    if data in (b"\x00", b"\xff"):
        return np.array([data != b"\x00"])
    if len(data) != -(-count // 8):
        raise ValueError(f"it has {len(data)} bytes for {count} bits")
    return np.unpackbits(np.frombuffer(data, np.uint8), count=count, bitorder="little").astype(bool)


def _from_words(words: list[str], dtype: np.dtype[Any]) -> Elements:
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            floats = np.array([0.0 if "x" in word else float(word) for word in words]).astype(dtype)
        # MLIR writes a float's bits where no short decimal is exact, as for infinities and NaNs.
        for index, word in enumerate(words):
            if "x" in word:
                floats.view("<u4")[index] = _integer(word, 32)
        return floats
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    return np.array([_integer(_BOOLS.get(word, word), bits) for word in words], f"<u{dtype.itemsize}").view(dtype)


def _integer(word: str, bits: int) -> int:
    """The bits of a signless integer, which may be written as signed or as unsigned."""
    if re.fullmatch(r"-?(?:0x[\da-fA-F]{1,32}|\d{1,32})", word):
        number = int(word, 16 if "x" in word else 10)
        if -(1 << bits - 1) <= number < 1 << bits:
            return number % (1 << bits)
    raise ValueError(f"'{word[:40]}' is no value of {bits} bits")
