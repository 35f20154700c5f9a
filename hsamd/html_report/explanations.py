"""An explanation as `explanation.js` draws it. Each is compressed on its own, and unpacked when it is selected."""

import json
import re
import zlib
from base64 import b64encode

from hsamd.analysis.explain import wording
from hsamd.analysis.explain.results import Explanation
from hsamd.schemas.display import printable

_MOST_KERNELS, _MOST_CODE = 500, 8_000_000
_INSTRUCTION = re.compile(r"\s+(0x[0-9a-f]+) +(?:[0-9a-f]{2,8} )+ +(.*)")


def why_too_many(code_sizes: list[int]) -> str | None:
    """Both the page and the time to write it grow with the code that is explained."""
    if len(code_sizes) <= _MOST_KERNELS and sum(code_sizes) <= _MOST_CODE:
        return None
    most = f"{_MOST_KERNELS} kernels and {_MOST_CODE // 10**6} MB of machine code"
    return f"Reports of up to {most} explain each kernel. Use --kernel or --target, or run hsamd explain."


def packed(explanation: Explanation, listing: str) -> str:
    """`listing` is what `disasm` shows for the kernel."""
    marked = set(wording.costliest(explanation))
    sites = [
        {
            "where": printable(wording.place_text(site.place, explanation)),
            "kind": wording.storage_text(site),
            "stores": site.stores,
            "loads": site.loads,
            "loop": site.loop,
            "is_marked": site in marked,
        }
        for site in wording.worst_first(explanation)
    ]
    loops = [
        {
            **{key: getattr(loop, key) for key in ("number", "depth", "start", "end")},
            "where": printable(wording.place_text(loop.place, explanation)),
            "address": loop.place.address,
            "mix": [getattr(loop, key) for key in wording.MIX],
            "loads": wording.loads_text(loop),
        }
        for loop in explanation.loops
    ]
    contents = {
        "address": explanation.address,
        "size": explanation.size,
        "live": [(one.address, one.total) for one in explanation.live],
        "top": wording.plot_top(explanation),
        "peak": explanation.peak.address,
        "peak_text": printable(wording.peak_text(explanation)),
        "scratch_heading": wording.scratch_heading(explanation),
        "scratch_text": wording.scratch_text(explanation),
        "sites": sites,
        "loops": loops,
        "arguments_text": printable(wording.arguments_text(explanation)),
        "caveats": list(map(printable, explanation.caveats)),
        "code": list(map(_line, listing.strip("\n").split("\n"))),
    }
    return b64encode(zlib.compress(json.dumps(contents, separators=(",", ":")).encode())).decode()


def _line(text: str) -> tuple[int | None, str]:
    """An instruction has its address, and loses its words."""
    found = _INSTRUCTION.fullmatch(text)
    return (int(found[1], 16), found[2]) if found else (None, text)
