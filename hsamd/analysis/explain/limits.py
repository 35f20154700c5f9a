"""How many waves each of a kernel's resources would allow."""

from functools import lru_cache

from hsamd.analysis.explain.results import OccupancyLimit
from hsamd.schemas.gpu.occupancy import Usage


@lru_cache(maxsize=1 << 12)
def limits_of(usage: Usage) -> tuple[OccupancyLimit, ...]:
    idle = usage._replace(vgprs=0, sgprs=0, lds=0)
    # Workgroups of a single wave can fill every slot.
    free = idle._replace(workgroup_size=usage.wavefront_size)
    by_size, waves = idle.occupancy()[0], usage.occupancy()[0]
    by_lds = idle._replace(lds=usage.lds).occupancy()[0]
    alone = (
        ("vgprs", usage.vgprs, free._replace(vgprs=usage.vgprs).occupancy()[0]),
        ("sgprs", usage.sgprs, free._replace(sgprs=usage.sgprs).occupancy()[0]),
        ("lds", usage.lds, by_lds if by_lds < by_size else usage.gpu.max_waves),
        ("workgroup", usage.workgroup_size, by_size),
    )
    return tuple(
        OccupancyLimit(name, amount, most, most == waves < usage.gpu.max_waves, name in usage.from_descriptor)  # type: ignore[arg-type]
        for name, amount, most in alone
    )
