"""LLVM's target features, as `--features` takes them."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from hsamd.lowering.llvm import process
from hsamd.schemas.errors import TargetError
from hsamd.schemas.gpu.target import FEATURES as IN_TARGET_ID, Target

Features = Mapping[str, bool]
"""Whether each is on, by its name."""


def parse_features(given: str | Iterable[str], target: Target) -> tuple[Target, Features]:
    """The target with the settings that belong in its ID, and the other features. Of two the last counts."""
    features = {}
    for word in ",".join([given] if isinstance(given, str) else given).lower().replace(",", " ").split():
        if not re.fullmatch(r"[+-]\w[\w.-]*", word):
            raise TargetError(f"expected a feature with its sign, such as +cumode or -real-true16; found '{word}'")
        features[word[1:]] = word[0] == "+"
    for name in features.keys() & IN_TARGET_ID:
        is_on = features.pop(name)
        if getattr(target, name) not in (None, is_on):
            raise TargetError(f"the feature {spelt({name: is_on})[0]} contradicts {target}")
        target = target._replace(**{name: is_on})  # type: ignore[arg-type]
    gpu, sizes = target.gpu, wave_sizes(features)
    if len(sizes) > 1:
        raise TargetError("the features ask for both wavefrontsize32 and wavefrontsize64")
    if sizes and sizes[0] not in gpu.wave_sizes:
        raise TargetError(f"{gpu.name} has no waves of {sizes[0]}")
    if unknown := [name for name in features if not _is_known(name)]:
        raise TargetError(f"LLVM 22 has no AMDGPU feature called '{unknown[0]}'")
    return target, features


@cache
def _is_known(name: str) -> bool:
    return not process.complaints("try_feature", name)


def spelt(features: Features) -> list[str]:
    return [f"{'+' if on else '-'}{name}" for name, on in features.items()]


def wave_sizes(features: Features) -> list[int]:
    return [size for size in (32, 64) if features.get(f"wavefrontsize{size}")]
