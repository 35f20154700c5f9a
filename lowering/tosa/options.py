"""What a graph is validated against."""

from collections.abc import Iterable
from typing import Self

from hsamd.schemas.errors import InputError

LEVELS = ("8k", "none")
PROFILES = ("pro_int", "pro_fp")
EXTENSIONS = (
    *("int16", "int4", "bf16", "fp8e4m3", "fp8e5m2", "fft"),
    *("variable", "controlflow", "doubleround", "inexactround", "dynamic"),
)
_OLDER_NAMES = {"bi": "pro_int", "mi": "pro_fp"}

Names = str | Iterable[str] | None
"""Several names, or one string with commas between them."""


class ValidationOptions:
    """With no profile and no extension named, a graph may use all that TOSA 1.0 has. The methods chain."""

    def __init__(
        self,
        profile: Names = None,
        strict_operation_spec_alignment: bool = False,
        level: str = "8k",
        extensions: Names = None,
    ) -> None:
        self.set_profile(profile).set_extensions(extensions).set_level(level)
        self.enable_strict_operation_spec_alignment(strict_operation_spec_alignment)

    def set_profile(self, profile: Names) -> Self:
        """`pro_int`, `pro_fp` or both. None leaves it undefined, and so not checked."""
        self.profile = _chosen("profile", profile, PROFILES) or None
        return self

    def set_extensions(self, extensions: Names) -> Self:
        self.extensions = _chosen("extension", extensions, EXTENSIONS)
        return self

    def set_level(self, level: str) -> Self:
        self.level = _known("level", level, LEVELS)
        return self

    def enable_strict_operation_spec_alignment(self, enable: bool = True) -> Self:
        self.strict_operation_spec_alignment = enable
        return self

    @property
    def follows_mlir(self) -> bool:
        """Whether the verdict must be mlir-opt's even where that refuses more than the level's limits call for."""
        return self.strict_operation_spec_alignment and self.profile is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ValidationOptions) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"ValidationOptions({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def _chosen(what: str, names: Names, known: tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(names, str) or not isinstance(names, Iterable | None):
        names = str(names).split(",")
    given = {_known(what, name, known) for name in names or ()}
    return tuple(name for name in known if name in given)


def _known(what: str, given: str, known: tuple[str, ...]) -> str:
    name = str(given).strip().lower()
    name = _OLDER_NAMES.get(name, name)
    if name not in known:
        raise InputError(f"TOSA 1.0 has no {what} '{given}'; choose from {', '.join(known)}")
    return name
