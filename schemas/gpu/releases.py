"""Which ROCm releases load what. The bounds were read in the sources of ROCr, clr and TheRock, release by release."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hsamd.schemas.errors import InputError

Release = tuple[int, int]
OLDEST: Release = (3, 3)
NEWEST: Release = (10, 0)
"""Nothing is known beyond these two."""
_BEFORE_ALL: Release = (0, 0)
_AFTER_ALL: Release = (999, 0)
_LAST_MINOR = {3: 10, 4: 5, 5: 7, 6: 4, 7: 15}


class Bound(NamedTuple):
    """The releases from `first` to `last` load it. Those up to `earliest` and `latest` may. No other does."""

    what: str
    first: Release
    earliest: Release
    last: Release = NEWEST
    latest: Release = _AFTER_ALL

    def admits(self, release: Release) -> bool | None:
        """None if that is not known."""
        return (
            True if self.first <= release <= self.last else None if self.earliest <= release <= self.latest else False
        )

    @property
    def is_impossible(self) -> bool:
        return self.earliest > self.latest

    @property
    def releases(self) -> str | None:
        """Such as `6.2 to 6.4`. None if none is known."""
        if self.first > self.last:
            return None
        first, last = spell(self.first), spell(self.last)
        return f"{first} or later" if self.last == NEWEST else first if first == last else f"{first} to {last}"

    def __str__(self) -> str:
        if self.releases is None:
            return f"no ROCm release is known to load {self.what}"
        if self.last < NEWEST and self.first == OLDEST:
            return f"ROCm up to {spell(self.last)} loads {self.what}"
        return f"ROCm {self.releases} loads {self.what}"


def _since(what: str, release: Release) -> Bound:
    return Bound(what, release, release)


def _unknown(what: str, earliest: Release = _BEFORE_ALL) -> Bound:
    return Bound(what, _AFTER_ALL, earliest)


DYNAMIC_LDS_SIZE = _since("kernels that read hidden_dynamic_lds_size", (6, 1))
GENERIC = _since("generic targets", (6, 4))
COMPRESSED_GENERIC = _since("generic targets in a compressed bundle", (7, 0))
SPIRV = _since("SPIR-V", (6, 4))
KPACK = _since("kpack archives", (7, 13))
ONE_DASH = Bound("entry IDs with one dash before the GPU", OLDEST, _BEFORE_ALL, (5, 7), (5, 7))
BUNDLE_HEADERS = {
    2: _since("compressed bundles", (6, 2)),
    3: Bound("compressed bundles with header 3", (7, 1), (6, 4)),
}
BRING_THE_RUNTIME = {"libhipblas.so.2": 6, "libhipblas.so.3": 7, "librocblas.so.4": 6, "librocblas.so.5": 7}
"""Some libraries name only one of these, which ties them to its major release."""
_VERSIONS = {
    2: Bound("code object V2", OLDEST, _BEFORE_ALL, (7, 0)),
    3: Bound("code object V3", OLDEST, _BEFORE_ALL, (7, 0)),
    4: _since("code object V4", (4, 1)),
    5: _since("code object V5", (5, 2)),
    6: _since("code object V6", (6, 2)),
}
_FIRST_LISTED = {
    OLDEST: "700 701 702 801 802 803 810 900 902 904 906 908 1010 1011 1012",
    (3, 9): "1030 1031",
    (4, 1): "805 1032",
    (4, 2): "1033",
    (4, 3): "909 90a 90c",
    (4, 5): "1034 1035",
    (5, 0): "1013",
    (5, 3): "1036 1100 1102 1103",
    (5, 5): "1101",
    (5, 7): "942",
    (6, 1): "1150 1151",
    (6, 2): "1200 1201",
    (6, 3): "1152",
    (7, 14): "1250",
}
_GPUS = {
    f"gfx{number}": Bound(f"code on gfx{number}", first, _BEFORE_ALL if first == OLDEST else first)
    for first, numbers in _FIRST_LISTED.items()
    for number in numbers.split()
}
_GPUS |= {gpu: Bound(f"code on {gpu}", (5, 7), (5, 7), (6, 3), (6, 4)) for gpu in ("gfx940", "gfx941")}
_GPUS |= {gpu: Bound(f"code on {gpu}", (7, 0), (6, 4)) for gpu in ("gfx950", "gfx1153")}


def for_version(version: int) -> Bound:
    return _VERSIONS.get(version) or _unknown(f"code object V{version}")


def for_gpu(processor: str) -> Bound:
    """When ROCr first lists it, which is not the same as support."""
    return _GPUS.get(processor) or _unknown(f"code on {processor}")


def for_runtime(name: str, *, even_if_bundled: bool = False) -> Bound | None:
    """For the HIP library that a file is linked against, if its name has a major version.

    A name with a hash is a copy that a wheel brings with it, whichever ROCm is installed.
    """
    stated = re.fullmatch(r"libamdhip64(-\w+)?\.so\.(\d{1,2})(?:\.\d+)*|amdhip64_(\d{1,2})(-\w+)?\.dll", name.lower())
    if stated and (even_if_bundled or not (stated[1] or stated[4])):
        major = int(stated[2] or stated[3])
    elif name in BRING_THE_RUNTIME:
        major = BRING_THE_RUNTIME[name]
    else:
        return None
    what = f"libraries that are linked against {name}"
    if major not in _LAST_MINOR:
        return _unknown(what, (major, 0) if major > max(_LAST_MINOR) else _BEFORE_ALL)
    last = (major, _LAST_MINOR[major])
    # The release after 7.15 is 10.0, and its library may still have the number 7.
    return Bound(what, (major, 0), (major, 0), last, _AFTER_ALL if major == max(_LAST_MINOR) else last)


def together(bounds: Iterable[Bound]) -> Bound:
    _, firsts, earliests, lasts, latests = zip(Bound("", OLDEST, _BEFORE_ALL), *bounds, strict=True)
    return Bound("it", max(firsts), max(earliests), min(lasts), min(latests))


def spell(release: Release) -> str:
    return f"{release[0]}.{release[1]}"


def parse_release(text: str) -> Release:
    """`6.2`, `6.2.4` or `rocm-6.2.4`. A patch release loads what its minor release does."""
    stated = isinstance(text, str) and re.fullmatch(
        r"(?:rocm)?[ -]?v?(\d{1,2})\.(\d{1,2})([.-][\w.-]+)?", text.strip().lower()
    )
    if not stated:
        raise InputError(f"{text!r} is not a ROCm release; expected a string such as '6.2' or '7.1.1'")
    release = int(stated[1]), int(stated[2])
    if release < NEWEST and (release[0] in (8, 9) or release[1] > _LAST_MINOR.get(release[0], 99)):
        raise InputError(f"there is no ROCm {spell(release)}")
    return release
