"""The `.amdhsa_*` settings of a kernel descriptor: their bits, defaults and GPUs (AMDGPUUsage, and llvm-mc 22)."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from hsamd.codeobj.descriptor import fields as d
from hsamd.codeobj.descriptor.fields import (
    ACCUM_GRANULE,
    FIRST_PRELOADED,
    SGPR_GRANULE,
    Bits,
    Descriptor,
    vgpr_encoding_granule,
)
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.gpu.target import Target

PREFIX = ".amdhsa_"
PRELOAD_LENGTH, PRELOAD_OFFSET = "user_sgpr_kernarg_preload_length", "user_sgpr_kernarg_preload_offset"

Values = Mapping[str, int]
"""A value for each setting that a GPU has, by name, as an `.amdhsa_kernel` block would state it."""


def _majors(first: int, last: int | None = None) -> Callable[[Gpu], bool]:
    return lambda gpu: first <= gpu.major and (last is None or gpu.major <= last)


def _sets_up_scratch_itself(gpu: Gpu) -> bool:
    return not gpu.has_architected_scratch


class Setting(NamedTuple):
    name: str
    """The directive without `PREFIX`. A name has several rows where GPUs differ."""
    bits: Bits | None
    """None if it only adds to the count of SGPRs."""
    default: int = 0
    on: Callable[[Gpu], bool] = _majors(0)
    sgprs: int = 0
    """The SGPRs that each unit of its value fills when a wave starts. They are filled in the order of the rows."""

    @property
    def highest(self) -> int:
        return self.bits.highest if self.bits else 1


SETTINGS = (
    Setting("group_segment_fixed_size", Bits("group_segment_fixed_size", 0, 32)),
    Setting("private_segment_fixed_size", Bits("private_segment_fixed_size", 0, 32)),
    Setting("kernarg_size", Bits("kernarg_size", 0, 32)),
    Setting("user_sgpr_count", Bits("rsrc2", 1, 5), on=lambda gpu: not gpu.is_gfx125),
    Setting("user_sgpr_count", Bits("rsrc2", 1, 6), on=lambda gpu: gpu.is_gfx125),
    Setting("user_sgpr_private_segment_buffer", Bits("properties", 0), on=_sets_up_scratch_itself, sgprs=4),
    Setting("user_sgpr_dispatch_ptr", Bits("properties", 1), sgprs=2),
    Setting("user_sgpr_queue_ptr", Bits("properties", 2), sgprs=2),
    Setting("user_sgpr_kernarg_segment_ptr", d.KERNARG_POINTER, sgprs=2),
    Setting("user_sgpr_dispatch_id", Bits("properties", 4), sgprs=2),
    Setting("user_sgpr_flat_scratch_init", Bits("properties", 5), on=_sets_up_scratch_itself, sgprs=2),
    Setting("user_sgpr_private_segment_size", Bits("properties", 6), sgprs=1),
    Setting("user_sgpr_kernarg_preload_length", d.PRELOADED, on=lambda g: g.has_kernarg_preload, sgprs=1),
    Setting("user_sgpr_kernarg_preload_offset", FIRST_PRELOADED, on=lambda gpu: gpu.has_kernarg_preload),
    Setting("wavefront_size32", d.WAVE32, default=1, on=_majors(10)),
    Setting("uses_dynamic_stack", d.DYNAMIC_STACK),
    # From gfx12 on, the workgroup IDs come in trap temporaries.
    Setting("system_sgpr_workgroup_id_x", Bits("rsrc2", 7), default=1, on=_majors(0, 11), sgprs=1),
    Setting("system_sgpr_workgroup_id_y", Bits("rsrc2", 8), on=_majors(0, 11), sgprs=1),
    Setting("system_sgpr_workgroup_id_z", Bits("rsrc2", 9), on=_majors(0, 11), sgprs=1),
    Setting("system_sgpr_workgroup_id_x", Bits("rsrc2", 7), default=1, on=_majors(12)),
    Setting("system_sgpr_workgroup_id_y", Bits("rsrc2", 8), on=_majors(12)),
    Setting("system_sgpr_workgroup_id_z", Bits("rsrc2", 9), on=_majors(12)),
    Setting("system_sgpr_workgroup_info", Bits("rsrc2", 10), sgprs=1),
    Setting("system_sgpr_private_segment_wavefront_offset", d.SCRATCH, on=_sets_up_scratch_itself, sgprs=1),
    Setting("enable_private_segment", d.SCRATCH, on=lambda gpu: gpu.has_architected_scratch),
    Setting("system_vgpr_workitem_id", Bits("rsrc2", 11, 2)),
    # These three are stored as a number of granules, less one.
    Setting("next_free_vgpr", d.VGPR_BLOCKS),
    Setting("next_free_sgpr", d.SGPR_BLOCKS),
    Setting("accum_offset", d.ACCUM_BLOCKS, on=lambda gpu: gpu.has_unified_agprs),
    Setting("reserve_vcc", None, default=1),
    Setting("reserve_flat_scratch", None, default=1, on=lambda g: g.major >= 7 and _sets_up_scratch_itself(g)),
    Setting("float_round_mode_32", Bits("rsrc1", 12, 2)),
    Setting("float_round_mode_16_64", Bits("rsrc1", 14, 2)),
    Setting("float_denorm_mode_32", Bits("rsrc1", 16, 2)),
    Setting("float_denorm_mode_16_64", Bits("rsrc1", 18, 2), default=3),
    Setting("dx10_clamp", Bits("rsrc1", 21), default=1, on=_majors(0, 11)),
    Setting("round_robin_scheduling", Bits("rsrc1", 21), on=_majors(12)),
    Setting("ieee_mode", Bits("rsrc1", 23), default=1, on=_majors(0, 11)),
    Setting("fp16_overflow", Bits("rsrc1", 26), on=_majors(9)),
    Setting("workgroup_processor_mode", d.WGP_MODE, default=1, on=lambda gpu: gpu.has_wgp_mode),
    Setting("memory_ordered", Bits("rsrc1", 30), default=1, on=_majors(10)),
    Setting("forward_progress", Bits("rsrc1", 31), default=1, on=_majors(10)),
    Setting("shared_vgpr_count", Bits("rsrc3", 0, 4), on=_majors(10, 11)),
    Setting("inst_pref_size", Bits("rsrc3", 4, 6), on=_majors(11, 11)),
    Setting("inst_pref_size", Bits("rsrc3", 4, 8), on=_majors(12)),
    Setting("named_barrier_count", Bits("rsrc3", 14, 3), on=lambda gpu: gpu.is_gfx125),
    Setting("tg_split", d.TG_SPLIT, on=lambda gpu: gpu.has_unified_agprs),
    Setting("exception_fp_ieee_invalid_op", Bits("rsrc2", 24)),
    Setting("exception_fp_denorm_src", Bits("rsrc2", 25)),
    Setting("exception_fp_ieee_div_zero", Bits("rsrc2", 26)),
    Setting("exception_fp_ieee_overflow", Bits("rsrc2", 27)),
    Setting("exception_fp_ieee_underflow", Bits("rsrc2", 28)),
    Setting("exception_fp_ieee_inexact", Bits("rsrc2", 29)),
    Setting("exception_int_div_zero", Bits("rsrc2", 30)),
)


@cache
def settings_of(gpu: Gpu) -> Mapping[str, Setting]:
    return {setting.name: setting for setting in SETTINGS if setting.on(gpu)}


@cache
def defaults_of(gpu: Gpu) -> Values:
    """What llvm-mc assumes, but for `user_sgpr_count`, which it takes from `input_sgprs`."""
    return {name: setting.default for name, setting in settings_of(gpu).items()}


def input_sgprs(values: Values, gpu: Gpu, kind: str) -> dict[str, int]:
    """How many SGPRs each enabled input fills, in order. The `user` ones come first, and then the `system` ones."""
    return {
        setting.name: setting.sgprs * values[setting.name] for setting in _inputs(gpu, kind) if values[setting.name]
    }


@cache
def _inputs(gpu: Gpu, kind: str) -> tuple[Setting, ...]:
    return tuple(setting for setting in settings_of(gpu).values() if setting.sgprs and setting.name.startswith(kind))


def reserved_sgprs(values: Values, target: Target) -> int:
    """SGPRs above the code's own. VCC, the xnack mask and flat scratch have fixed places, so the furthest counts."""
    gpu = target.gpu
    if gpu.major < 10:
        if values.get("reserve_flat_scratch", 1):
            return 6 if gpu.major >= 8 else 4
        if gpu.has_xnack and target.xnack is not False:
            return 4
    return 2 * values["reserve_vcc"]


def counted_sgprs(values: Values, target: Target) -> int:
    """`.sgpr_count`. A GPU with the SGPR init bug must always be given the same number."""
    gpu = target.gpu
    return gpu.addressable_sgprs if gpu.has_sgpr_init_bug else values["next_free_sgpr"] + reserved_sgprs(values, target)


def scratch_switch(gpu: Gpu) -> str:
    return "enable_private_segment" if gpu.has_architected_scratch else "system_sgpr_private_segment_wavefront_offset"


def wavefront_size(values: Values) -> int:
    return 32 if values.get("wavefront_size32") else 64


def build_descriptor(values: Values, target: Target) -> Descriptor:
    """The descriptor for values that fit their bits. Its entry offset is 0."""
    gpu = target.gpu
    stored = {
        **values,
        "next_free_vgpr": _granules(values["next_free_vgpr"], vgpr_encoding_granule(gpu, wavefront_size(values))),
        "next_free_sgpr": 0 if gpu.major >= 10 else _granules(counted_sgprs(values, target), SGPR_GRANULE),
        "accum_offset": _granules(values.get("accum_offset", 0), ACCUM_GRANULE),
    }
    words = dict.fromkeys(Descriptor._fields, 0)
    for name, word, shift in _places(gpu):
        if stored[name]:
            words[word] |= stored[name] << shift
    return Descriptor._make(words.values())


@cache
def _places(gpu: Gpu) -> list[tuple[str, str, int]]:
    return [(name, bits.word, bits.shift) for name, setting in settings_of(gpu).items() if (bits := setting.bits)]


def _granules(registers: int, granule: int) -> int:
    return max(registers - 1, 0) // granule
