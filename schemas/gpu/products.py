"""The names that GPUs are sold under, and that drivers print for them (libdrm's amdgpu.ids, AMDGPUUsage)."""

import re
from collections import defaultdict
from functools import cache

from hsamd.schemas.errors import TargetError

_PRODUCTS = {
    "gfx803": "MI6, MI8, RX 460, RX 470, RX 480, RX 560, RX 570, RX 580, RX 580 2048SP, RX 590",
    "gfx900": "MI25, RX Vega 56, RX Vega 64, Vega 56, Vega 64",
    "gfx906": "MI50, MI60, VII",
    "gfx908": "MI100",
    "gfx90a": "MI200, MI210, MI250, MI250X",
    "gfx942": "MI300, MI300A, MI300X, MI308X, MI325, MI325X",
    "gfx950": "MI350, MI350X, MI355, MI355X",
    "gfx1010": "RX 5600, RX 5600 XT, RX 5700, RX 5700 XT, RX 5600M, RX 5700M, RX 5700B, RX 5700XTB, W5700, Navi 10",
    "gfx1011": "Pro 5600M, V520, V540, Navi 12",
    "gfx1012": "RX 5300, RX 5300M, RX 5500, RX 5500 XT, RX 5500M, RX 5500XTB, W5500, W5500M, Navi 14",
    "gfx1030": "RX 6800, RX 6800 XT, RX 6900 XT, RX 6950 XT, V620, W6800, Navi 21",
    "gfx1031": "RX 6700, RX 6700 XT, RX 6750 XT, RX 6750 GRE 12GB, RX 6700M, RX 6800M, RX 6850M XT, Navi 22",
    "gfx1032": (
        "RX 6600, RX 6600 XT, RX 6650 XT, RX 6750 GRE 10GB, RX 6600M, RX 6650M, RX 6650M XT, RX 6600S, RX 6700S, "
        "RX 6800S, W6600, W6600M, Navi 23"
    ),
    "gfx1034": (
        "RX 6300, RX 6400, RX 6500, RX 6500 XT, RX 6300M, RX 6450M, RX 6500M, RX 6550M, "
        "W6300, W6300M, W6400, W6500M, Navi 24"
    ),
    "gfx1035": "660M, 680M",
    "gfx1100": "RX 7900 GRE, RX 7900 XT, RX 7900 XTX, RX 7900M, W7800, W7900, Navi 31",
    "gfx1101": "RX 7700, RX 7700 XT, RX 7800 XT, RX 7800M, V710, W7700, Navi 32",
    "gfx1102": "RX 7600, RX 7600 XT, RX 7650 GRE, RX 7600M, RX 7600M XT, RX 7600S, RX 7700S, W7500, W7600, Navi 33",
    "gfx1103": "740M, 760M, 780M",
    "gfx1150": "880M, 890M",
    "gfx1151": "8040S, 8050S, 8060S",
    "gfx1152": "840M, 860M",
    "gfx1153": "820M",
    "gfx1200": "RX 9060, RX 9060 XT, Navi 44",
    "gfx1201": "RX 9070, RX 9070 GRE, RX 9070 XT, R9600D, R9700, Navi 48",
    "gfx1250": "MI450, MI455X",
}
_BRANDS = r"amd|radeon|instinct|graphics|ai|\(tm\)|[\W_]"
_PRODUCT_LINES = r"pro|rx"
_MEMORY = r"\b\d+ ?gb\b"
_PROCESSOR_BEFORE = r".*\b(?:w/|with\b)"
_RX_SERIES = r"\b(rx ?\d+) series"
"""Without RX it is an older GPU: a "7800M Series" is no RX 7800M."""
_EDITIONS = r"\b(?:vf|oam|oem|dual slot|50th anniversary)\b"


def _spellings(name: str) -> list[str]:
    """The most exact first. Only the product line tells an RX 5600M from a Pro 5600M, and memory a 6750 GRE."""
    keys = [re.sub(_BRANDS, "", spelling) for spelling in (name, re.sub(_MEMORY, "", name))]
    return [spelling for key in keys for spelling in (key, re.sub(_PRODUCT_LINES, "", key))]


@cache
def _gpus_by_key() -> dict[str, set[str]]:
    gpus = defaultdict(set)
    for gpu, products in _PRODUCTS.items():
        for product in products.split(","):
            for key in _spellings(product.lower()):
                gpus[key].add(gpu)
    return dict(gpus)


def _gpus_sold_as(name: str) -> set[str]:
    return next(filter(None, map(_gpus_by_key().get, _spellings(name))), set())


def target_id_of(text: str) -> str:
    """The target ID for a product name, which features may follow: `MI250X:xnack+`. Any other text as it is.

    Raises `TargetError` for a name that several GPUs are sold under.
    """
    name, colon, features = text.partition(":")
    plain = re.sub(_RX_SERIES, r"\1", re.sub(f"^{_PROCESSOR_BEFORE}|{_EDITIONS}", "", name.lower()))
    # Products that share a device ID are printed together: "MI250X / MI250".
    found = [_gpus_sold_as(one) for one in plain.split("/")]
    if not all(found):
        return text
    gpus = sorted(set.union(*found))
    if len(gpus) > 1:
        raise TargetError(f"'{name}' can be {' or '.join(gpus)}; give the gfx ID that rocminfo prints")
    return gpus[0] + colon + features


def products_of(processor: str) -> list[str]:
    return [name for name in _PRODUCTS.get(processor, "").split(", ") if name and not name.startswith("Navi")]
