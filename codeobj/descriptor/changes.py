"""Changing a descriptor's settings: which values a GPU takes, and which changes the machine code would notice."""

from collections.abc import Iterator

from hsamd.codeobj.descriptor import settings as table
from hsamd.codeobj.descriptor.decoding import acceptable, entry_registers, implied_user_sgprs
from hsamd.codeobj.descriptor.fields import ACCUM_GRANULE, Descriptor
from hsamd.codeobj.descriptor.settings import PREFIX, Values
from hsamd.schemas.errors import MetadataError
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import round_up

KERNARG_PADDING = 16
"""HIP sends the arguments up to a multiple of this, so a segment may end anywhere in its last such piece."""
_FIXED = ("wavefront_size32", "workgroup_processor_mode", table.PRELOAD_LENGTH)
_NEVER_HIGHER = ("tg_split",)
_NEVER_LOWER = (
    *("group_segment_fixed_size", "private_segment_fixed_size", "uses_dynamic_stack", "enable_private_segment"),
    *("next_free_vgpr", "accum_offset", "shared_vgpr_count", "named_barrier_count", "memory_ordered"),
)
GUARDED = frozenset([*_FIXED, *_NEVER_HIGHER, *_NEVER_LOWER, "kernarg_size", "next_free_sgpr"])
"""With the inputs, these are the settings whose old value decides whether a change is safe."""


def with_settings(old: Values, asked: Values, target: Target) -> Values:
    """All settings after the change. Raises `MetadataError` for values that the assembler would refuse."""
    gpu = target.gpu
    for name, value in asked.items():
        if name not in table.settings_of(gpu):
            raise MetadataError(f"{gpu.name} has no {PREFIX}{name}")
        if value not in (allowed := _range_of(name, gpu)):
            steps = f" in steps of {allowed.step}" if allowed.step > 1 else ""
            raise MetadataError(f"{PREFIX}{name}: {gpu.name} takes {allowed[0]} to {allowed[-1]}{steps}, not {value}")
    new = {**old, **asked}
    if "user_sgpr_count" not in asked:
        new["user_sgpr_count"] += implied_user_sgprs(new, gpu) - implied_user_sgprs(old, gpu)
        new["user_sgpr_count"] = max(new["user_sgpr_count"], 0)
    if new["user_sgpr_count"] > max(gpu.max_user_sgprs, old["user_sgpr_count"]):
        raise MetadataError(f"that takes {new['user_sgpr_count']} user SGPRs, but {gpu.name} has {gpu.max_user_sgprs}")
    accepted_before = acceptable(old, target)
    for name, nearest in acceptable(new, target).items():
        if nearest != new[name] and (name in asked or accepted_before[name] == old[name]):
            raise MetadataError(
                f"{PREFIX}{name}: {new[name]} does not go with the other settings on {gpu.name}; {nearest} does"
            )
    return new


def _range_of(name: str, gpu: Gpu) -> range:
    if name == "accum_offset":
        return range(ACCUM_GRANULE, 256 + 1, ACCUM_GRANULE)
    highest = {
        "group_segment_fixed_size": gpu.max_lds,
        "next_free_vgpr": gpu.max_vgprs,
        "next_free_sgpr": gpu.addressable_sgprs,
        "user_sgpr_count": gpu.max_user_sgprs,
        "system_vgpr_workitem_id": 2,
    }
    return range(highest.get(name, table.settings_of(gpu)[name].highest) + 1)


def rewritten(descriptor: Descriptor, old: Values, new: Values, target: Target) -> Descriptor:
    """Bits of settings that stay, and bits that no setting expresses, are left as they are."""
    before, after = table.build_descriptor(old, target), table.build_descriptor(new, target)
    words = descriptor._asdict()
    for setting in table.settings_of(target.gpu).values():
        if (bits := setting.bits) and bits.read(before) != bits.read(after):
            words[bits.word] = words[bits.word] & ~bits.mask | bits.read(after) << bits.shift
    return Descriptor(**words)


def unsafe_changes(old: Values, new: Values, target: Target) -> Iterator[str]:
    """Why code that was built for `old` may go wrong with `new`."""
    for name, before in old.items():
        after = new[name]
        if (
            (name in _FIXED and after != before)
            or (name in _NEVER_LOWER and after < before)
            or (name in _NEVER_HIGHER and after > before)
            or (name == "kernarg_size" and 0 < round_up(after, KERNARG_PADDING) < before)
        ):
            yield f"{PREFIX}{name}: is {after}, but the machine code was built for {before}"
    if (after := table.counted_sgprs(new, target)) < (before := table.counted_sgprs(old, target)):
        yield f"that leaves {after} SGPRs, but the machine code was built for {before}"
    if (after := agprs(new)) < (before := agprs(old)):
        yield f"that leaves {after} AGPRs, but the machine code was built for {before}; raise {PREFIX}next_free_vgpr"
    expected, given = entry_registers(old, target.gpu), entry_registers(new, target.gpu)
    for register, content in expected.items():
        if given.get(register) != content:
            yield f"the machine code expects {content} in {register} at entry, where it would no longer be"
    # Code need not mask off the rest of a register that holds only one value.
    shared = {register.partition("[")[0] for register in expected} - {"s"}
    for register, content in given.items():
        if register not in expected and register.partition("[")[0] in shared:
            yield f"{content} would come in {register}, which the machine code may take for zero"


def agprs(values: Values) -> int:
    """Those that follow the VGPRs in one file."""
    return max(values["next_free_vgpr"] - values["accum_offset"], 0) if "accum_offset" in values else 0
