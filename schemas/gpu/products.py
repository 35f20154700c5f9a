"""The names that GPUs are sold under."""

import re

_PRODUCTS = {
    "gfx803": "MI6, MI8, RX 460, RX 470, RX 480, RX 560, RX 570, RX 580, RX 590",
    "gfx900": "MI25, RX Vega 56, RX Vega 64, Vega 56, Vega 64",
    "gfx906": "MI50, MI60, VII",
    "gfx908": "MI100",
    "gfx90a": "MI200, MI210, MI250, MI250X",
    "gfx942": "MI300, MI300A, MI300X, MI308X, MI325, MI325X",
    "gfx950": "MI350, MI350X, MI355, MI355X",
    "gfx1010": "RX 5600, RX 5600 XT, RX 5700, RX 5700 XT, RX 5600M, W5700, Navi 10",
    "gfx1011": "V520, Navi 12",
    "gfx1012": "RX 5500, RX 5500 XT, W5500, Navi 14",
    "gfx1030": "RX 6800, RX 6800 XT, RX 6900 XT, RX 6950 XT, V620, W6800, Navi 21",
    "gfx1031": "RX 6700, RX 6700 XT, RX 6750 XT, RX 6700M, RX 6800M, RX 6850M XT, Navi 22",
    "gfx1032": "RX 6600, RX 6600 XT, RX 6650 XT, RX 6600M, RX 6700S, RX 6800S, W6600, Navi 23",
    "gfx1034": "RX 6400, RX 6500 XT, Navi 24",
    "gfx1035": "660M, 680M",
    "gfx1100": "RX 7900 GRE, RX 7900 XT, RX 7900 XTX, RX 7900M, W7800, W7900, Navi 31",
    "gfx1101": "RX 7700, RX 7700 XT, RX 7800 XT, V710, W7700, Navi 32",
    "gfx1102": "RX 7600, RX 7600 XT, RX 7600M, RX 7600M XT, RX 7600S, RX 7700S, W7500, W7600, Navi 33",
    "gfx1103": "740M, 760M, 780M",
    "gfx1150": "880M, 890M",
    "gfx1151": "8050S, 8060S",
    "gfx1152": "860M",
    "gfx1200": "RX 9060, RX 9060 XT, Navi 44",
    "gfx1201": "RX 9070, RX 9070 GRE, RX 9070 XT, R9700, Navi 48",
}


def _key(name: str) -> str:
    return re.sub(r"amd|radeon|instinct|graphics|pro|ai|rx|\(tm\)|[\W_]", "", name.lower())


def target_id_of(text: str) -> str:
    """The target ID for a product name, which features may follow: `MI250X:xnack+`. Any other text as it is."""
    name, colon, features = text.partition(":")
    sold_as = {_key(product): gpu for gpu, products in _PRODUCTS.items() for product in products.split(",")}
    return sold_as[_key(name)] + colon + features if _key(name) in sold_as else text
