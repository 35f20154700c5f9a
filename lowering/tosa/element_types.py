"""The element types that a TOSA graph can have, by MLIR's names."""

import struct
from typing import Literal, NamedTuple


class ElementInfo(NamedTuple):
    bits: int
    status: Literal["released", "draft", "unsigned", "other"] = "released"
    """In TOSA 1.0; in the draft of 1.1; only taken by MLIR's `tosa.rescale`; or no type of a TOSA tensor."""
    float_format: str = ""
    """The `struct` format whose upper bits it is."""
    precision: tuple[int, int] | None = None
    """A float's binary digits, and the exponent that `math.frexp` gives for its least normal number."""
    dtype: str = ""
    """NumPy's name for what holds it in a buffer, if it is compiled."""

    @property
    def size(self) -> int:
        return -(-self.bits // 8)


ELEMENT_TYPES = {
    "i1": ElementInfo(1, dtype="bool"),
    **{f"i{bits}": ElementInfo(bits, dtype=f"int{bits}") for bits in (8, 16, 32)},
    "i4": ElementInfo(4, dtype="int8"),
    "i48": ElementInfo(48, dtype="int64"),
    **dict.fromkeys(["f8E4M3FN", "f8E5M2"], ElementInfo(8)),
    "f16": ElementInfo(16, float_format="<e", precision=(11, -13), dtype="float16"),
    "bf16": ElementInfo(16, float_format="<f", precision=(8, -125)),
    "f32": ElementInfo(32, float_format="<f", precision=(24, -125), dtype="float32"),
    "i64": ElementInfo(64, "draft", dtype="int64"),
    "f4E2M1FN": ElementInfo(4, "draft"),
    **dict.fromkeys(["f6E2M3FN", "f6E3M2FN"], ElementInfo(6, "draft")),
    **dict.fromkeys(["f8E8M0FNU", "!tosa.mxint8"], ElementInfo(8, "draft")),
    **{f"ui{bits}": ElementInfo(bits, "unsigned", dtype=f"uint{bits}") for bits in (8, 16, 32)},
    "f64": ElementInfo(64, "other", float_format="<d", dtype="float64"),
    "index": ElementInfo(64, "other", dtype="int64"),
}
_UNKNOWN = ElementInfo(8, "other")


def element_info(name: str) -> ElementInfo:
    return ELEMENT_TYPES.get(name, _UNKNOWN)


def wrapped(number: int, bits: int) -> int:
    """The signed integer that has its lowest bits."""
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def float_from_bits(bits: int, info: ElementInfo) -> float:
    size = struct.calcsize(info.float_format)
    return float(struct.unpack(info.float_format, (bits << 8 * size - info.bits).to_bytes(size, "little"))[0])


def number_from(data: bytes | memoryview, info: ElementInfo) -> float:
    """The first element. For a float of 8 bits or fewer it has only the right sign and order."""
    bits = int.from_bytes(data[: info.size], "little")
    if info.float_format:
        return float_from_bits(bits, info)
    number = wrapped(bits, info.bits)
    return number if info.dtype or number >= 0 else -(bits % (1 << info.bits - 1))
