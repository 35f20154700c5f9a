"""The element types that a TOSA graph can have, by MLIR's names."""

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
    """NumPy's name, if the compiler reads constants of it."""
    ir_type: str = ""
    """Its name in `ir.types`, if tensors of it are compiled."""


ELEMENT_TYPES = {
    "i1": ElementInfo(1, dtype="bool", ir_type="BOOL"),
    "i8": ElementInfo(8, dtype="int8"),
    "i32": ElementInfo(32, dtype="int32", ir_type="I32"),
    **{f"i{bits}": ElementInfo(bits) for bits in (4, 16, 48)},
    **dict.fromkeys(["f8E4M3FN", "f8E5M2"], ElementInfo(8)),
    "f16": ElementInfo(16, float_format="<e", precision=(11, -13)),
    "bf16": ElementInfo(16, float_format="<f", precision=(8, -125)),
    "f32": ElementInfo(32, float_format="<f", precision=(24, -125), dtype="float32", ir_type="F32"),
    "i64": ElementInfo(64, "draft"),
    "f4E2M1FN": ElementInfo(4, "draft"),
    **dict.fromkeys(["f6E2M3FN", "f6E3M2FN"], ElementInfo(6, "draft")),
    **dict.fromkeys(["f8E8M0FNU", "!tosa.mxint8"], ElementInfo(8, "draft")),
    **{f"ui{bits}": ElementInfo(bits, "unsigned") for bits in (8, 16, 32)},
    "f64": ElementInfo(64, "other", float_format="<d"),
    "index": ElementInfo(64, "other", dtype="int64"),
}
_UNKNOWN = ElementInfo(8, "other")


def element_info(name: str) -> ElementInfo:
    return ELEMENT_TYPES.get(name, _UNKNOWN)
