"""Which entry of a bundle HIP takes for a GPU (its hip_fatbin.cpp, and comgr's lookUpCodeObject)."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from hsamd.checks.fit.code import SPIRV, Code
from hsamd.schemas.gpu.table import PROCESSORS
from hsamd.schemas.gpu.target import Target

GFX1250_A0 = "gfx1250-strict"
_ID = re.compile(r"(?:hip|hipv4|hcc)-amdgcn-amd-amdhsa-(-?)gfx[0-9a-z-]+(?::(?:sramecc|xnack)[+-])*")
_SPIRV_ID = re.compile(rf"(?:hip|hipv4|hcc)-spirv64-amd-amdhsa-(?:unknown)?-{SPIRV}")


@lru_cache(maxsize=256)
def devices(asked: Target) -> list[Target]:
    """A real device has each feature on or off, so an ID that leaves one out stands for several."""
    gpu = PROCESSORS.get(asked.processor)
    sramecc = [False, True] if gpu and gpu.has_sramecc and asked.sramecc is None else [asked.sramecc]
    xnack = [False, True] if gpu and gpu.has_xnack and asked.xnack is None else [asked.xnack]
    return [Target(asked.processor, *settings) for settings in product(sramecc, xnack)]


@lru_cache(maxsize=1 << 14)
def rank(built_for: Target | None, device: Target) -> int | None:
    """HIP prefers the GPU's own code (0), then its generic family's (1), then SPIR-V (2). None if it does not fit."""
    gpu = PROCESSORS.get(device.processor)
    choices = (device.processor, gpu and gpu.family, SPIRV)
    if (
        built_for
        and built_for.processor in choices
        and built_for._replace(processor=device.processor).describes(device)
    ):
        return choices.index(built_for.processor)
    return None


def is_seen(code: Code) -> bool:
    """Whether any release of HIP understands its ID."""
    if code.id is None or _SPIRV_ID.fullmatch(code.id):
        return True
    gpu = code.label and PROCESSORS.get(code.label.processor)
    # Parsing drops the features of such a GPU.
    return bool(_ID.fullmatch(code.id)) and not (gpu and gpu.has_fixed_modes and ":" in code.id)


def has_one_dash(code: Code) -> bool:
    return bool(code.id and (stated := _ID.fullmatch(code.id)) and not stated[1])


def choose(bundle: Sequence[Code], device: Target, *, prefers_one_dash: bool = False) -> Code | None:
    """By ID alone: if the code under that ID is wrong, HIP tries no other.

    An ID with one dash is passed over from ROCm 6.0 on, so it comes last unless the release is an older one.
    """
    ranked = [
        (has_one_dash(code) and not prefers_one_dash, order, code.position, index)
        for index, code in enumerate(bundle)
        if (order := rank(code.label, device)) is not None and is_seen(code)
    ]
    return bundle[min(ranked)[-1]] if ranked else None


def why_not(code: Code, device: Target) -> str | None:
    """Why the code that was chosen does not run. It fits after "it"."""
    if code.fault:
        return code.fault
    if rank(code.target, device) is None:
        return f"is code for {code.target} under the ID of {code.label}"
    if code.needs_b0 and device.processor == GFX1250_A0:
        return "is built for revision B0, and does not run on A0"
    return None
