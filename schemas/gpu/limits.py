"""What a GPU cannot do. Each rule takes figures, and says what is wrong with them or returns None."""

from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.metadata.document import round_up

MAX_WORKGROUP_SIZE = 1024
MAX_COUNTED_SGPRS = 112
"""The most that shipped kernels count, reserved registers included."""
_MAX_NAMED_REGISTERS = 256


# These need only what metadata or a descriptor states.


def vgprs(gpu: Gpu, count: int) -> str | None:
    """`count` includes the AGPRs, as `.vgpr_count` does."""
    if count <= gpu.max_vgprs:
        return None
    return f"{count} VGPRs, but a wave on {gpu.name} has at most {gpu.max_vgprs}; use fewer, or spill to scratch"


def sgprs(count: int) -> str | None:
    """`count` includes the reserved registers, as `.sgpr_count` does."""
    if count <= MAX_COUNTED_SGPRS:
        return None
    return f"{count} SGPRs, but a wave has at most {MAX_COUNTED_SGPRS} with the reserved ones; use fewer"


def lds(gpu: Gpu, size: int) -> str | None:
    if size <= gpu.max_lds:
        return None
    return f"{size:,} bytes of LDS, but a workgroup on {gpu.name} has at most {gpu.max_lds:,}; use less"


def wavefront_size(gpu: Gpu, size: int) -> str | None:
    if size in gpu.wave_sizes:
        return None
    sizes = " or ".join(map(str, gpu.wave_sizes))
    return f"{gpu.name} has waves of {sizes}, not {size}; build the code for waves of {sizes}"


def max_workgroup_size(size: int) -> str | None:
    if 1 <= size <= MAX_WORKGROUP_SIZE:
        return None
    return f"a maximum workgroup size of {size}; state one from 1 to {MAX_WORKGROUP_SIZE}"


def required_workgroup_size(work_items: int, maximum: int) -> str | None:
    """`work_items` is the product of the three required dimensions."""
    if work_items <= maximum:
        return None
    mend = "require fewer" if work_items > MAX_WORKGROUP_SIZE else "require fewer, or raise max_flat_workgroup_size"
    return f"reqd_workgroup_size makes {work_items} work-items; the limit is {maximum}, so {mend}"


# These need what the code itself uses, which a finished code object no longer tells exactly.


def addressable_vgprs(gpu: Gpu, count: int) -> str | None:
    """`count` is without the AGPRs."""
    limit = _MAX_NAMED_REGISTERS if gpu.has_agprs else gpu.max_vgprs
    if count <= limit:
        return None
    mend = "keep the rest in AGPRs" if gpu.has_agprs else "spill the rest to scratch"
    return f"{count} VGPRs, but code for {gpu.name} can name at most {limit}; {mend}"


def addressable_agprs(gpu: Gpu, count: int) -> str | None:
    if count and not gpu.has_agprs:
        return f"{count} AGPRs, but {gpu.name} has none; use VGPRs"
    if count <= _MAX_NAMED_REGISTERS:
        return None
    return f"{count} AGPRs, but code for {gpu.name} can name at most {_MAX_NAMED_REGISTERS}; use fewer"


def addressable_sgprs(gpu: Gpu, count: int, reserved: int) -> str | None:
    """`count` is without the `reserved` registers, which some GPUs take out of the same range."""
    limit = gpu.addressable_sgprs - (reserved if gpu.addresses_reserved_sgprs else 0)
    if count <= limit:
        return None
    return f"{count} SGPRs, but code for {gpu.name} can name at most {limit}; use fewer"


def user_sgprs(gpu: Gpu, count: int) -> str | None:
    if count <= gpu.max_user_sgprs:
        return None
    return (
        f"pointers and preloaded arguments take {count} user SGPRs, but {gpu.name} fills at most "
        f"{gpu.max_user_sgprs}; ask for fewer"
    )


def scratch(gpu: Gpu, size: int, wave_size: int) -> str | None:
    """`size` is for one work-item. The hardware's field counts a whole wave's scratch, in blocks."""
    bits, block = (18, 256) if gpu.major >= 12 else (15, 256) if gpu.major == 11 else (13, 1024)
    limit = ((1 << bits) - 1) * block // wave_size
    if size <= limit:
        return None
    return f"{size:,} bytes of scratch, but a work-item on {gpu.name} has at most {limit:,}; use less"


def largest_workgroup(gpu: Gpu, vgpr_count: int, wave_size: int, wgp_mode: bool) -> int:
    """The most work-items whose VGPRs fit at once, as those of one workgroup must."""
    file_size, granule = gpu.vgpr_file(wave_size)
    simds = 2 if gpu.has_wgp_mode and not wgp_mode else 4
    waves = simds * (file_size // round_up(max(vgpr_count, 1), granule))
    return min(waves * wave_size, MAX_WORKGROUP_SIZE)


def workgroup_vgprs(gpu: Gpu, work_items: int, vgpr_count: int, wave_size: int, wgp_mode: bool) -> str | None:
    limit = largest_workgroup(gpu, vgpr_count, wave_size, wgp_mode)
    if work_items <= limit:
        return None
    return (
        f"a workgroup of {work_items}, but {gpu.name} holds at most {limit} work-items with {vgpr_count} VGPRs each; "
        "use a smaller workgroup or fewer VGPRs"
    )
