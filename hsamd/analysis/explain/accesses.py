"""What an instruction does to memory: where, which way, and how wide."""

import re
from typing import Literal

from hsamd.analysis.explain.origins import Origins
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.forms import Kind

Space = Literal["global", "buffer", "flat", "image", "scratch", "scalar", "lds"]
SPACES: dict[Kind, Space] = {
    Kind.GLOBAL: "global",
    Kind.BUFFER: "buffer",
    Kind.FLAT: "flat",
    Kind.IMAGE: "image",
    Kind.SCRATCH: "scratch",
    Kind.SMEM: "scalar",
    Kind.LDS: "lds",
}
_NAMED_WIDTH = re.compile(r"_(?:[us]?(byte|short)|(dword)(?:x(\d+))?|[biu](8|16|32|64|96|128|256|512))(?=_|$)")
_BYTES = {"byte": 1, "short": 2, "dword": 4}
_LOADS = re.compile(r"_(load|read|sample|gather)")
_PAIRED = re.compile(r"ds_(read2|load_2addr)")


def space_of(operation: Operation, origins: Origins) -> Space | None:
    """Before gfx940 and gfx11, scratch is mostly reached through a buffer resource that the kernel is given."""
    if operation.form.kind is Kind.BUFFER:
        resource = operation.registers("srsrc")
        if any(origin.source == "scratch" and resource >> origin.register & 1 for origin in origins):
            return "scratch"
    return SPACES.get(operation.form.kind)


def loads_of(operation: Operation) -> list[int]:
    """The bytes of each load that it makes for one work-item; a scalar load is for the whole wave."""
    mnemonic = operation.form.mnemonic
    if operation.form.kind not in SPACES or not _LOADS.search(mnemonic):
        return []
    if not (named := _NAMED_WIDTH.search(mnemonic)):
        return [4 * operation.writes.bit_count()] if operation.writes else []
    narrow, dword, times, bits = named.groups()
    width = int(bits) // 8 if bits else _BYTES[narrow or dword] * int(times or 1)
    return [width] * (2 if _PAIRED.match(mnemonic) else 1)
