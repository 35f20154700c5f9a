"""Target IDs: a processor, and the xnack and sramecc settings that code was built for."""

from functools import cache, lru_cache
from typing import NamedTuple

from hsamd.schemas.errors import TargetError, did_you_mean
from hsamd.schemas.gpu.table import PROCESSORS, Gpu, Processor

TRIPLE = "amdgcn-amd-amdhsa"
FEATURES = ("sramecc", "xnack")


class Target(NamedTuple):
    """`str()` gives the short ID, such as `gfx90a:xnack-`. A feature that is None fits either setting."""

    processor: str
    sramecc: bool | None = None
    xnack: bool | None = None

    def __str__(self) -> str:
        return self.processor + "".join(f":{name}{'+' if on else '-'}" for name, on in self.features.items())

    @property
    def features(self) -> dict[str, bool]:
        """The features that the ID states."""
        return {name: on for name, on in (("sramecc", self.sramecc), ("xnack", self.xnack)) if on is not None}

    @property
    def full_name(self) -> str:
        return f"{TRIPLE}--{self}"

    @property
    def table_row(self) -> Processor:
        """The processor's row in the GPU table. Raises `TargetError` if it has none, or lacks a stated feature."""
        row = PROCESSORS.get(self.processor)
        if row is None:
            hint = did_you_mean(self.processor, list(PROCESSORS)) or "; expected a name such as gfx90a or gfx1100"
            raise TargetError(f"unknown GPU '{self.processor}'{hint}")
        if self.xnack is not None and not row.has_xnack:
            raise TargetError(f"{row.name} has no xnack setting")
        if self.sramecc is not None and not row.has_sramecc:
            raise TargetError(f"{row.name} has no sramecc setting")
        return row

    @property
    def gpu(self) -> Gpu:
        """As `table_row`, but it also raises if the processor's figures are not known."""
        return _gpu_of(self)

    def describes(self, other: "Target") -> bool:
        """Whether `other` has this processor and every feature that this ID states."""
        return (
            self.processor == other.processor
            and self.sramecc in (None, other.sramecc)
            and self.xnack in (None, other.xnack)
        )

    @staticmethod
    def parse(text: "str | Target") -> "Target":
        """Read a product name, a short ID, or a full one with any triple. The processor need not be a known one."""
        return text if isinstance(text, Target) else _parse(str(text))


@cache
def _gpu_of(target: Target) -> Gpu:
    row = target.table_row
    if not isinstance(row, Gpu):
        raise TargetError(
            f"hsamd opens code for {row.name}, but does not know its registers, limits or descriptor fields"
        )
    return row


@lru_cache(maxsize=256)
def _parse(text: str) -> Target:
    spelling = text.strip().lower()
    if "gfx" not in spelling and "amdgcn" not in spelling:
        from hsamd.schemas.gpu.products import target_id_of

        spelling = target_id_of(spelling)
    name, *features = spelling.split(":")
    start = max(name.rfind("gfx"), name.rfind("amdgcnspirv"))
    # Code object V3 wrote features that are on as "+xnack+sram-ecc".
    processor, *old_features = name[start:].split("+")
    if start < 0 or not processor.replace("-", "").isalnum():
        raise TargetError(f"'{text}' is not a target ID; expected something like gfx942, gfx90a:xnack- or MI300X")
    settings: dict[str, bool] = {}
    for feature in features + [f"{old.replace('-', '')}+" for old in old_features]:
        if feature[:-1] not in FEATURES or feature[-1] not in "+-" or feature[:-1] in settings:
            raise TargetError(f"'{text}': expected xnack+, xnack-, sramecc+ or sramecc-, each once; found '{feature}'")
        settings[feature[:-1]] = feature[-1] == "+"
    row = PROCESSORS.get(processor)
    return Target(processor) if row and row.has_fixed_modes else Target(processor, **settings)


def parse_gpu(text: str | Target) -> Target:
    """A real GPU, from a target ID or a product name."""
    from hsamd.schemas.gpu.products import target_id_of

    spelling = target_id_of(text) if isinstance(text, str) else text
    try:
        target = Target.parse(spelling)
    except TargetError:
        if "gfx" in str(text).lower() or ":" in str(text):
            raise
        raise TargetError(
            f"unknown GPU '{text}'; give a name such as MI300X, or the gfx ID that rocminfo prints"
        ) from None
    if target.table_row.is_generic:
        raise TargetError(f"{target.processor} is a family of GPUs; name one of them")
    return target
