"""One value as the bytes of one field. The field's type decides how; the value's never does."""

import ctypes
import struct
from typing import Any

from hsamd.launch.host_types import BOOL, POINTER, Scalar
from hsamd.launch.layout import Field
from hsamd.schemas.errors import InputError


def encode(field: Field, value: Any) -> bytes:
    if field.host_type is None or isinstance(value, bytes | bytearray | memoryview):
        return _raw(field, value)
    scalar, length = field.host_type
    if length == 1:
        return _scalar(scalar, value)
    try:
        elements = list(value) if len(value) == length else None
    except TypeError:
        elements = None
    if elements is None:
        raise InputError(f"expected {length} values for {field.host_type}, found {_shown(value)}")
    return b"".join(_scalar(scalar, element) for element in elements).ljust(field.size, b"\0")


def _raw(field: Field, value: Any) -> bytes:
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        raise InputError(
            f"has no known type, so {_shown(value)} could mean several things; name the type in `types`, "
            f"or pass {field.size} bytes, or a NumPy or ctypes value of that size"
        ) from None
    if view.nbytes != field.size:
        raise InputError(f"expected {field.size} bytes, found {view.nbytes}")
    if view.format.startswith((">", "!")):
        raise InputError("the value is big-endian, and the GPU is little-endian")
    return view.tobytes()


def _scalar(scalar: Scalar, value: Any) -> bytes:
    if isinstance(value, ctypes._SimpleCData):
        value = value.value
    elif scalar is BOOL and getattr(value, "shape", None) == ():  # NumPy's bool is no integer.
        value = value.item()
    if scalar is POINTER and value is None:
        value = 0
    try:
        packed = struct.pack(f"<{scalar.code}", value)
        if scalar is not BOOL or packed[0] <= 1:
            return packed
    except (struct.error, OverflowError, TypeError):
        pass
    raise InputError(f"{_shown(value)} does not fit {scalar.name}")


def _shown(value: object) -> str:
    is_short = isinstance(value, float) or (isinstance(value, int) and value.bit_length() <= 128)
    return repr(value) if is_short else f"a value of type {type(value).__name__}"
