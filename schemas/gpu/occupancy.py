"""Occupancy in waves per SIMD, as LLVM 22 works it out, but with LDS rounded up as the hardware allocates it."""

from bisect import bisect_left
from typing import Literal, NamedTuple

from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.metadata.document import round_up

Limiter = Literal["vgprs", "lds", "sgprs", "workgroup", "none"]
_SGPR_STEPS = {6: (48, 56, 64, 72, 80), 7: (48, 56, 64, 72, 80), 8: (80, 88, 100), 9: (80, 88, 100)}
"""By generation, the most SGPRs that allow 10 waves, 9 waves and so on. From gfx10 on they set no limit."""


class Usage(NamedTuple):
    gpu: Gpu
    vgprs: int
    """With the AGPRs."""
    sgprs: int
    lds: int
    workgroup_size: int
    wavefront_size: int
    wgp_mode: bool = True

    def occupancy(self) -> tuple[int, Limiter]:
        """The waves, and what keeps them from being more: `none` at the hardware's maximum."""
        limits = self._limits()
        limiter = min(limits, key=limits.__getitem__)
        return limits[limiter], limiter

    def _limits(self) -> dict[Limiter, int]:
        """Of equal limits the first is named. LDS comes after the workgroup's size, whose limit it includes."""
        file_size, granule = self.gpu.vgpr_file(self.wavefront_size)
        steps = _SGPR_STEPS.get(self.gpu.major)
        return {
            "none": self.gpu.max_waves,
            "vgprs": max(file_size // round_up(max(self.vgprs, 1), granule), 1),
            "sgprs": 10 - sum(self.sgprs > step for step in steps) if steps else self.gpu.max_waves,
            "workgroup": self._waves_of_whole_workgroups(0),
            "lds": self._waves_of_whole_workgroups(self.lds),
        }

    def _waves_of_whole_workgroups(self, lds: int) -> int:
        gpu = self.gpu
        if lds > gpu.max_lds:
            return 0
        # A WGP is two compute units of two SIMDs each.
        units = 2 if gpu.has_wgp_mode and self.wgp_mode else 1
        simds = 2 * units if gpu.has_wgp_mode else 4
        waves = -(-self.workgroup_size // self.wavefront_size)
        groups = gpu.max_waves * simds // waves
        if waves > 1:  # Only then does a workgroup take one of a compute unit's 16 barriers.
            groups = min(groups, 16 * units)
        if lds:
            groups = min(groups, gpu.max_lds * units // round_up(lds, gpu.lds_granule))
        return max(-(-groups * waves // simds), 1)

    def next_wave(self) -> str | None:
        """The least saving that buys more waves, such as "7 fewer VGPRs". None at the hardware's maximum."""
        limits = self._limits()
        waves = min(limits.values())
        if waves == self.gpu.max_waves:
            return None
        savings = []
        for limiter, unit in (("vgprs", "VGPRs"), ("sgprs", "SGPRs"), ("lds", "bytes of LDS")):
            if limits[limiter] == waves and (limiter != "lds" or limits["workgroup"] > waves):  # type: ignore[index]
                savings.append(f"{getattr(self, limiter) - self._most(limiter, waves + 1):,} fewer {unit}")
        return " and ".join(savings + ["another workgroup size"] * (limits["workgroup"] == waves))

    def _most(self, limiter: str, waves: int) -> int:
        """The most of one resource that still allows so many waves."""

        def is_too_much(amount: int) -> bool:
            return self._replace(**{limiter: amount})._limits()[limiter] < waves  # type: ignore[arg-type, index]

        return bisect_left(range(getattr(self, limiter)), True, key=is_too_much) - 1
