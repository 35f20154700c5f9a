"""What other LLVMs and JITs write, in the spelling that LLVM 22 reads. Every line keeps its number."""

import math
import re
import struct
from fractions import Fraction
from typing import NamedTuple

from hsamd.lowering.llvm.statements import without_comments
from hsamd.lowering.llvm.tokens import NAME, STRING
from hsamd.schemas.errors import remark


class _Format(NamedTuple):
    fraction_bits: int
    lowest_exponent: int
    hex_prefix: str | None
    """Of a literal that states the bits. A `float` is always spelt as the equal `double`."""


_FORMATS = {
    "half": _Format(10, -14, "0xH"),
    "bfloat": _Format(7, -126, "0xR"),
    "float": _Format(23, -126, None),
    "double": _Format(52, -1022, "0x"),
}
_FLOAT_TOKEN = re.compile(
    rf"""(?x){STRING} | (?<![-\w.$%@!\#])(?:
        (?P<type>half|bfloat|float|double|fp128|x86_fp80|ppc_fp128)
        | f0x(?P<bits>[0-9A-Fa-f]{{1,16}})
        | (?P<decimal>[-+]?[0-9]{{1,400}}\.[0-9]{{0,400}}(?:[eE][-+]?[0-9]+)?)
        | (?P<sign>[-+])(?:(?P<infinity>inf)|qnan|(?P<signalling>s)?nan\(0x(?P<payload>[0-9A-Fa-f]+)\))
    )(?![-\w.$:])"""
)
_DENORMALS = re.compile(rf"{STRING}|\bdenormal_fpenv\(([a-z|, :]+)\)")
_GENERIC_ALLOCA = re.compile(
    rf"^([ \t]*)(%{NAME})[ \t]*=[ \t]*(alloca\b(?:(?!,[ \t]*(?:addrspace\b|!))[^\r\n])*+)"
    r"(?:,[ \t]*addrspace\(0\))?(,[ \t]*![^\r\n]*)?(?=[ \t]*\r?$)",
    re.M,
)
_LIFETIME_MARKER = re.compile(rf"^.*\bcall void @llvm\.lifetime\.(?:start|end)[\w.]*\([^%\n]*(%{NAME})\).*", re.M)
_FUNCTION_START = re.compile(r"^(?=[ \t]*define\b)", re.M)
_ASYNC_DECLARATION = re.compile(r"^[ \t]*declare\b.*@llvm\.amdgcn\.[\w.]*(?:asyncmark|load\.async\.lds)\(.*", re.M)
_ASYNC_MARK = re.compile(r"^.*\bcall void @llvm\.amdgcn\.asyncmark\(\).*", re.M)
_ASYNC_WAIT = re.compile(r"@llvm\.amdgcn\.wait\.asyncmark\(i16 \d+\)")
_ASYNC_LOAD = re.compile(r"(@llvm\.amdgcn\.[\w.]*load)\.async(\.lds\()")
_WAIT_FOR_VECTOR_MEMORY = f"@llvm.amdgcn.s.waitcnt(i32 {0x0F70})"  # vmcnt(0), on gfx9


def for_llvm_22(text: str) -> str:
    text = _DENORMALS.sub(_as_attributes, _with_older_floats(without_comments(text)))
    return "".join(map(_with_private_allocas, _FUNCTION_START.split(text)))


def without_async_marks(source: str) -> str:
    """Newer LLVMs can wait for only the older of gfx9's copies to LDS (AMDGPUAsyncOperations). We wait for all."""
    source = _ASYNC_LOAD.sub(r"\1\2", _ASYNC_MARK.sub("", _ASYNC_DECLARATION.sub("", source)))
    source, waits = _ASYNC_WAIT.subn(_WAIT_FOR_VECTOR_MEMORY, source)
    if waits:
        remark("LLVM 22 has no asyncmark, so the code waits for every copy to LDS; that is right, but may be slower")
    return source


def _with_older_floats(text: str) -> str:
    """Newer LLVMs round a decimal to its type, and have `f0x` bits, `+inf`, `+qnan`, `+nan(0x1)` and `+snan(0x1)`."""
    latest: _Format | None = None  # No other type stands between a literal and its own.

    def respelt(token: re.Match[str]) -> str:
        nonlocal latest
        if token["type"]:
            latest = _FORMATS.get(token["type"])
        elif latest and token["bits"]:
            return latest.hex_prefix + token["bits"] if latest.hex_prefix else _float_from(token)
        elif latest and token["decimal"]:
            return _rounded(token["decimal"], latest)
        elif latest and token["sign"]:
            quiet = 0 if token["infinity"] or token["signalling"] else 1 << latest.fraction_bits - 1
            fraction = quiet | int(token["payload"] or "0", 16)
            return token[0] if fraction >> latest.fraction_bits else _not_finite(token["sign"] == "-", fraction, latest)
        return token[0]

    return _FLOAT_TOKEN.sub(respelt, text)


def _float_from(token: re.Match[str]) -> str:
    bits = int(token["bits"], 16)
    if bits >> 32:
        return token[0]
    (value,) = struct.unpack(">f", bits.to_bytes(4))
    # Python's own conversion would make a signalling NaN quiet.
    return _as_double(value) if math.isfinite(value) else _not_finite(bits >> 31, bits & 0x7FFFFF, _FORMATS["float"])


def _rounded(decimal: str, to: _Format) -> str:
    """From the exact value, since rounding to a double first gives another float for 7.038531e-26."""
    nearest = float(decimal)
    if not nearest or math.isinf(nearest) or to is _FORMATS["double"]:
        return decimal
    step = Fraction(2) ** (max(math.frexp(nearest)[1] - 1, to.lowest_exponent) - to.fraction_bits)
    return _as_double(math.copysign(round(Fraction(decimal) / step) * float(step), nearest))


def _as_double(value: float) -> str:
    return f"0x{struct.pack('>d', value).hex().upper()}"


def _not_finite(is_negative: int, fraction: int, of: _Format) -> str:
    return f"0x{is_negative << 63 | 0x7FF << 52 | fraction << 52 - of.fraction_bits:X}"


def _as_attributes(found: re.Match[str]) -> str:
    """`denormal_fpenv(ieee, float: preservesign|ieee)` was two attributes."""
    if not found[1]:
        return found[0]
    attributes = []
    for part in found[1].replace(" ", "").split(","):
        type_name, _, modes = part.rpartition(":")
        modes = (
            modes.replace("|", ",").replace("preservesign", "preserve-sign").replace("positivezero", "positive-zero")
        )
        attributes.append(f'"denormal-fp-math{"-f32" if type_name else ""}"="{modes}"')
    return " ".join(attributes)


def _with_private_allocas(function: str) -> str:
    """The stack is address space 5. An `alloca` that names none moves there, and its users get a generic pointer."""
    moved: set[str] = set()

    def in_private_memory(found: re.Match[str]) -> str:
        indent, name, alloca, attachments = found.groups("")
        moved.add(name)
        slot = f"%private.alloca.{len(moved)}"
        cast = f"{name} = addrspacecast ptr addrspace(5) {slot} to ptr"
        return f"{indent}{slot} = {alloca}, addrspace(5){attachments} {cast}"

    function = _GENERIC_ALLOCA.sub(in_private_memory, function)
    # These are only hints, and take nothing but the `alloca` itself.
    return _LIFETIME_MARKER.sub(lambda marker: "" if marker[1] in moved else marker[0], function) if moved else function
