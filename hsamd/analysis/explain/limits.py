"""How many waves each of a kernel's resources would allow."""

from functools import lru_cache

from hsamd.analysis.explain.results import OccupancyLimit, Resource
from hsamd.schemas.gpu.occupancy import Usage


def limits_of(usage: Usage) -> tuple[OccupancyLimit, ...]:
    idle = Usage(usage.gpu, 0, 0, 0, usage.workgroup_size, usage.wavefront_size, usage.wgp_mode)
    amounts: dict[Resource, int] = {"vgprs": usage.vgprs, "sgprs": usage.sgprs, "lds": usage.lds}
    amounts["workgroup"] = usage.workgroup_size
    alone = {resource: _waves_by(idle, resource, amount) for resource, amount in amounts.items()}
    fewest = min(alone.values())
    return tuple(
        OccupancyLimit(name, amounts[name], waves, waves == fewest < usage.gpu.max_waves, name in usage.from_descriptor)
        for name, waves in alone.items()
    )


def causes_among(limits: tuple[OccupancyLimit, ...]) -> list[OccupancyLimit]:
    """Where something else sets the limit, LLVM allocates idle registers up to it. Those are no cause."""
    limiting = [limit for limit in limits if limit.is_limiting]
    return [limit for limit in limiting if not limit.from_descriptor] or limiting


@lru_cache(maxsize=1 << 14)
def _waves_by(idle: Usage, resource: Resource, amount: int) -> int:
    """`idle` takes no registers and no LDS."""
    if resource == "workgroup":
        return idle.occupancy()[0]
    if resource == "lds":
        waves, limiter = idle._replace(lds=amount).occupancy()
        return waves if limiter == "lds" else idle.gpu.max_waves
    # Workgroups of a single wave can fill every slot.
    free = idle._replace(workgroup_size=idle.wavefront_size)
    return (free._replace(vgprs=amount) if resource == "vgprs" else free._replace(sgprs=amount)).occupancy()[0]
