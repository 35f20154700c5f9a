"""Occupancy in waves per SIMD: LLVM 22's formula, with LDS and SGPRs as the hardware allocates them."""

from typing import Literal, NamedTuple

from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.metadata.document import round_up

Limiter = Literal["vgprs", "lds", "sgprs", "workgroup", "none"]
_SGPR_STEPS = (48, 56, 64, 72, 80)
"""On gfx6 and gfx7, the most SGPRs that allow 10 waves, 9 waves and so on."""
_SGPR_FILE, _TRAP_HANDLER_SGPRS = 800, 16
"""On gfx8 and gfx9. From gfx10 on, SGPRs set no limit."""
_BARRIERS = 16
_UNITS = {"vgprs": "VGPRs", "sgprs": "SGPRs", "lds": "bytes of LDS"}


class Usage(NamedTuple):
    gpu: Gpu
    vgprs: int
    """With the AGPRs."""
    sgprs: int
    lds: int
    workgroup_size: int
    wavefront_size: int
    wgp_mode: bool = True
    from_descriptor: tuple[str, ...] = ()
    """Which of `vgprs` and `sgprs` are the descriptor's, since it allocates more than the metadata counts."""
    launchable_size: int | None = None
    """The kernel's required or maximum size, if that forbids `workgroup_size`."""

    def occupancy(self) -> tuple[int, Limiter]:
        """The waves, and what keeps them from being more: `none` at the hardware's maximum."""
        # Of equal limits the first is named. LDS comes after the workgroup's size, whose limit it includes.
        limits: dict[Limiter, int] = {
            "none": self.gpu.max_waves,
            "vgprs": max(self._waves_by_vgprs(), 1),
            "sgprs": max(self._waves_by_sgprs(self.sgprs), 1),
            "workgroup": self._waves_of(self._groups_by_slots()),
            "lds": self._waves_of(self._groups_by_slots_and_lds()),
        }
        limiter = min(limits, key=limits.__getitem__)
        return limits[limiter], limiter

    def next_wave(self) -> str | None:
        """The least saving that buys more waves, such as "7 fewer VGPRs". None at the hardware's maximum."""
        waves = self.occupancy()[0]
        if waves == self.gpu.max_waves:
            return None
        # A workgroup starts whole or not at all, so room for a part of one buys nothing.
        by_registers = min(self._waves_by_vgprs(), self._waves_by_sgprs(self.sgprs)) * self._simds
        running = min(self._groups_by_slots_and_lds(), by_registers // self._group_waves) * self._group_waves
        beyond = max(running, waves * self._simds)
        if (savings := self._savings(beyond)) is not None:
            return " and ".join(savings)
        options = [
            [*savings, f"workgroups of {size}"]
            for size in self._other_sizes()
            if (savings := self._replace(workgroup_size=size, launchable_size=None)._savings(beyond)) is not None
        ]
        fewest_changes = min(options, key=len)
        return " and ".join(fewest_changes)

    def _other_sizes(self) -> list[int]:
        """Largest first. Workgroups of a single wave can fill every slot, so one of these always serves."""
        if self.launchable_size:
            return [self.launchable_size]
        return [size for size in (512, 256, 128, 64, 32) if self.wavefront_size <= size < self.workgroup_size]

    def _savings(self, beyond: int) -> list[str] | None:
        """What it takes to run more than so many waves on all SIMDs together. None if no saving does."""
        groups = beyond // self._group_waves + 1
        if groups > self._groups_by_slots():
            return None
        gpu, waves = self.gpu, self._waves_of(groups)
        file_size, granule = gpu.vgpr_file(self.wavefront_size)
        most = {
            "vgprs": file_size // waves // granule * granule,
            "sgprs": self._most_sgprs(waves),
            "lds": min(gpu.max_lds * self._units // groups // gpu.lds_granule * gpu.lds_granule, gpu.max_lds),
        }
        return [
            f"{getattr(self, name) - limit:,} fewer {_UNITS[name]}"
            + " in the descriptor" * (name in self.from_descriptor)
            for name, limit in most.items()
            if getattr(self, name) > limit
        ]

    def _most_sgprs(self, waves: int) -> int:
        if self._waves_by_sgprs(self.sgprs) >= waves:
            return self.sgprs
        counts = range(0, _SGPR_FILE, self.gpu.sgpr_granule)
        return max(count for count in counts if self._waves_by_sgprs(count) >= waves)

    @property
    def _units(self) -> int:
        """A WGP is two compute units of two SIMDs each."""
        return 2 if self.gpu.has_wgp_mode and self.wgp_mode else 1

    @property
    def _simds(self) -> int:
        return 2 * self._units if self.gpu.has_wgp_mode else 4

    @property
    def _group_waves(self) -> int:
        return -(-self.workgroup_size // self.wavefront_size)

    def _waves_of(self, groups: int) -> int:
        """On the fullest SIMD."""
        return -(-groups * self._group_waves // self._simds)

    def _waves_by_vgprs(self) -> int:
        file_size, granule = self.gpu.vgpr_file(self.wavefront_size)
        return file_size // round_up(max(self.vgprs, 1), granule)

    def _waves_by_sgprs(self, sgprs: int) -> int:
        if self.gpu.major >= 10:
            return self.gpu.max_waves
        if self.gpu.major >= 8:
            return _SGPR_FILE // (round_up(sgprs, self.gpu.sgpr_granule) + _TRAP_HANDLER_SGPRS)
        return 10 - sum(sgprs > step for step in _SGPR_STEPS)

    def _groups_by_slots(self) -> int:
        if self.launchable_size:
            return 0
        groups = self.gpu.max_waves * self._simds // self._group_waves
        # A workgroup of one wave takes no barrier.
        return min(groups, _BARRIERS * self._units) if self._group_waves > 1 else groups

    def _groups_by_slots_and_lds(self) -> int:
        gpu, groups = self.gpu, self._groups_by_slots()
        if self.lds > gpu.max_lds:
            return 0
        return min(groups, gpu.max_lds * self._units // round_up(self.lds, gpu.lds_granule)) if self.lds else groups
