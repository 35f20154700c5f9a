"""The elements of `dense<...>` and `dense_resource<...>`, in every way that MLIR writes them."""

import re
import struct
from math import copysign, inf, prod

from hsamd.lowering.tosa.element_types import ElementInfo, element_info
from hsamd.lowering.tosa.graph import SMALL_CONSTANT, Constant, TensorType, Type

Resources = dict[str, tuple[int, int]]
"""The span of each resource's hex digits, which start with four bytes of alignment."""
_ALIGNMENT_DIGITS = 8
_DECIMAL = re.compile(r"[\s\[]*(-?\d+(?:\.\d*(?:[eE][-+]?\d+)?)?)", re.ASCII)
_PUNCTUATION = str.maketrans("[],", "   ")
_BOOLS = {"true": "1", "false": "0"}


class Dense(Constant):
    """The text between the brackets. Only a `dense_resource` has `resources`, which the end of the file fills in."""

    def __init__(self, of: Type, text: str, start: int, end: int, resources: Resources | None) -> None:
        self.type, self._text, self._start, self._end, self._resources = of, text, start, end, resources

    def integers(self, *, of_any_size: bool = False) -> list[int] | None:
        is_too_long = self._end - self._start > SMALL_CONSTANT and not of_any_size
        if self._resources is not None or is_too_long or not isinstance(self.type, TensorType):
            return None
        text, element = self._text[self._start : self._end].strip(), self.type.element.name
        try:
            if not text.startswith('"'):
                values = [int(_BOOLS.get(word, word), 16 if "x" in word else 10) for word in _words(text)]
                return None if any(value.bit_length() > 64 for value in values) else values
            width = 8 if element == "index" else -(-int(element.lstrip("sui")) // 8)
            data = bytes.fromhex(text[3:-1])
        except ValueError:
            return None
        if not 1 <= width <= 8:
            return None
        pieces = (data[start : start + width] for start in range(0, len(data), width))
        return [int.from_bytes(piece, "little", signed=not element.startswith("u")) for piece in pieces]

    def first_number(self) -> float | None:
        number = _DECIMAL.match(self._text, self._start, self._end)
        return float(number[1]) if number else None

    def to_bytes(self) -> bytes:
        if not isinstance(self.type, TensorType) or not (info := element_info(self.type.element.name)).dtype:
            raise ValueError(f"it is a {self.type}")
        text, count = self._text[self._start : self._end].strip(), prod(size or 0 for size in self.type.shape or ())
        width = info.size
        if self._resources is not None:
            if (name := text.strip('"')) not in self._resources:
                raise ValueError(f"the file does not hold the resource '{name}'")
            start, end = self._resources[name]
            data = bytes.fromhex(self._text[start + _ALIGNMENT_DIGITS : end])
        elif text.startswith('"'):
            data = bytes.fromhex(text.strip('"').removeprefix("0x"))
            # MLIR 22 packs eight bools into a byte, and later ones do not.
            data = _unpack_bits(data, count) if info.bits == 1 and len(data) != count else data
        elif info.float_format:
            data = b"".join([_float(word, info) for word in _words(text)])
        else:
            data = b"".join([_integer(_BOOLS.get(word, word), info.bits, width) for word in _words(text)])
        if len(data) % width:
            raise ValueError(f"it has {len(data)} bytes, and each element takes {width}")
        may_be_splat = self._resources is None and not text.startswith("[")
        if len(data) != count * width and not (may_be_splat and len(data) == width):
            raise ValueError(f"it has {len(data) // width} elements, and its type has {count}")
        return data


def _words(text: str) -> list[str]:
    return text.translate(_PUNCTUATION).split()


def _unpack_bits(data: bytes, count: int) -> bytes:
    if data in (b"\x00", b"\xff"):
        return bytes([data[0] & 1])
    if len(data) != -(-count // 8):
        raise ValueError(f"it has {len(data)} bytes for {count} bits")
    digits = f"{int.from_bytes(data, 'little'):0{count}b}"[::-1][:count]
    return digits.encode().translate(bytes.maketrans(b"01", b"\0\1"))


def _float(word: str, info: ElementInfo) -> bytes:
    if "x" in word:  # MLIR writes a float's bits where no short decimal is exact, as for infinities and NaNs.
        return _integer(word, info.bits, info.size)
    try:
        return struct.pack(info.float_format, float(word))
    except OverflowError:
        return struct.pack(info.float_format, copysign(inf, float(word)))


def _integer(word: str, bits: int, width: int) -> bytes:
    """A signless integer, which may be written as signed or as unsigned."""
    if re.fullmatch(r"-?(?:0x[\da-fA-F]{1,32}|\d{1,32})", word):
        number = int(word, 16 if "x" in word else 10)
        if -(1 << bits - 1) <= number < 1 << bits:
            return (number % (1 << bits)).to_bytes(width, "little")
    raise ValueError(f"'{word[:40]}' is no value of {bits} bits")
