"""Rules on a kernel's figures: against each other, against the GPU and against its descriptor.

They see only values, and not which kernel has them, so that equal values are checked once.
"""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from hsamd.codeobj.descriptor.fields import PRELOADED, Descriptor
from hsamd.codeobj.descriptor.settings import input_sgprs, scratch_switch, settings_of
from hsamd.schemas.findings import Registry
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.metadata.enums import Language
from hsamd.schemas.metadata.models import Kernel


class Context(NamedTuple):
    """What is known beside the kernel. Metadata alone has no descriptor, and may name no GPU or version."""

    gpu: Gpu | None
    version: int | None
    descriptor: Descriptor | None
    has_arguments: bool


rule: Registry[Callable[[Kernel, Context], str | None]] = Registry()
descriptor_rule: Registry[Callable[[Kernel, Descriptor, Context], str | None]] = Registry()


@rule("vgpr-limit", "error", ".vgpr_count")
def _vgpr_limit(kernel: Kernel, context: Context) -> str | None:
    gpu, descriptor = context.gpu, context.descriptor
    if gpu is None:
        return None
    counted = limits.vgprs(gpu, kernel.vgpr_count or 0) or limits.vgprs(gpu, kernel.agpr_count or 0)
    return counted or _in_descriptor(descriptor and limits.vgprs(gpu, descriptor.allocated_vgprs(gpu)))


@rule("sgpr-limit", "error", ".sgpr_count")
def _sgpr_limit(kernel: Kernel, context: Context) -> str | None:
    return limits.sgprs(kernel.sgpr_count or 0)


@rule("lds-limit", "error", ".group_segment_fixed_size")
def _lds_limit(kernel: Kernel, context: Context) -> str | None:
    gpu, descriptor = context.gpu, context.descriptor
    if gpu is None:
        return None
    stated = limits.lds(gpu, kernel.group_segment_fixed_size or 0)
    return stated or _in_descriptor(descriptor and limits.lds(gpu, descriptor.group_segment_fixed_size))


@rule("wave-size", "error", ".wavefront_size")
def _wave_size(kernel: Kernel, context: Context) -> str | None:
    gpu, descriptor, size = context.gpu, context.descriptor, kernel.wavefront_size
    if gpu is None:
        return None if size in (None, 32, 64) else f"no GPU has waves of {size}; state 32 or 64"
    stated = None if size is None else limits.wavefront_size(gpu, size)
    return stated or _in_descriptor(descriptor and limits.wavefront_size(gpu, descriptor.wavefront_size))


def _in_descriptor(message: object) -> str | None:
    return f"in the descriptor: {message}" if message else None


@rule("workgroup-size", "error", ".max_flat_workgroup_size")
def _workgroup_size(kernel: Kernel, context: Context) -> str | None:
    size = kernel.max_flat_workgroup_size
    return None if size is None else limits.max_workgroup_size(size)


@rule("required-workgroup-size", "error", ".reqd_workgroup_size")
def _required_workgroup_size(kernel: Kernel, context: Context) -> str | None:
    if not kernel.reqd_workgroup_size:
        return None
    if any(kernel.reqd_workgroup_size) and not all(kernel.reqd_workgroup_size):
        return f"is {kernel.reqd_workgroup_size}, which no launch matches; make each dimension 1 or more"
    maximum = kernel.max_flat_workgroup_size or limits.MAX_WORKGROUP_SIZE
    return limits.required_workgroup_size(prod(kernel.reqd_workgroup_size), maximum)


@rule("kernarg-alignment", "warning", ".kernarg_segment_align")
def _kernarg_alignment(kernel: Kernel, context: Context) -> str | None:
    alignment = kernel.kernarg_segment_align
    if alignment is None or alignment.bit_count() == 1:
        return None
    return f"is {alignment}, which is no power of two; state the largest alignment of an argument, such as 8"


@rule("absent-agprs", "warning", ".agpr_count")
def _absent_agprs(kernel: Kernel, context: Context) -> str | None:
    gpu = context.gpu
    return limits.addressable_agprs(gpu, kernel.agpr_count or 0) if gpu and not gpu.has_agprs else None


@rule("unknown-language", "warning", ".language")
def _unknown_language(kernel: Kernel, context: Context) -> str | None:
    if type(kernel.language) is not str or context.version == 2:
        return None
    return f"is '{kernel.language}', which LLVM's tools reject; use one of {', '.join(Language)}, or leave it out"


def _unlike(stated: int | None, allocated: int, directive: str) -> str | None:
    if stated is None or stated == allocated:
        return None
    return f"is {stated}, but the descriptor has {allocated}; make it agree with .amdhsa_{directive}"


@descriptor_rule("descriptor-lds", "error", ".group_segment_fixed_size")
def _lds(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    return _unlike(kernel.group_segment_fixed_size, descriptor.group_segment_fixed_size, "group_segment_fixed_size")


@descriptor_rule("descriptor-scratch", "error", ".private_segment_fixed_size")
def _scratch(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    return _unlike(
        kernel.private_segment_fixed_size, descriptor.private_segment_fixed_size, "private_segment_fixed_size"
    )


@descriptor_rule("descriptor-kernarg-size", "error", ".kernarg_segment_size")
def _kernarg_size(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    return (
        _unlike(kernel.kernarg_segment_size, descriptor.kernarg_size, "kernarg_size")
        if descriptor.kernarg_size
        else None
    )


@descriptor_rule("descriptor-wave-size", "error", ".wavefront_size")
def _descriptor_wave_size(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    built_for = descriptor.wavefront_size
    if kernel.wavefront_size in (None, built_for):
        return None
    return f"is {kernel.wavefront_size}, but the machine code was built for {built_for}; state {built_for}, or rebuild"


@descriptor_rule("descriptor-vgprs", "error", ".vgpr_count")
def _vgprs(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    if context.gpu is None or (kernel.vgpr_count or 0) <= (allocated := descriptor.allocated_vgprs(context.gpu)):
        return None
    return f"is {kernel.vgpr_count}, but the descriptor allocates only {allocated}; raise .amdhsa_next_free_vgpr"


@descriptor_rule("entry-sgprs", "error")
def _entry_sgprs(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    """Only preloading overruns: compilers leave other unused inputs uncounted, and any wave has room for its VGPRs."""
    gpu = context.gpu
    if not (descriptor.kernarg_preload & PRELOADED.mask and gpu and gpu.has_kernarg_preload):
        return None
    values = {name: setting.bits.read(descriptor) for name, setting in settings_of(gpu).items() if setting.bits}
    if values["user_sgpr_count"] <= (allocated := descriptor.allocated_sgprs(gpu)):
        return None
    filled = values["user_sgpr_count"] + sum(input_sgprs(values, gpu, "system").values())
    return (
        f"{filled} SGPRs are filled at entry, but the descriptor allocates only {allocated}, so preloading can "
        f"overwrite another wave's; raise .amdhsa_next_free_sgpr to {filled}"
    )


@descriptor_rule("unreachable-arguments", "error", ".args")
def _unreachable_arguments(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    if descriptor.can_reach_arguments or not context.has_arguments:
        return None
    return (
        "the code gets neither the kernarg pointer nor preloaded arguments; set .amdhsa_user_sgpr_kernarg_segment_ptr 1"
    )


@descriptor_rule("descriptor-sgprs", "warning", ".sgpr_count")
def _sgprs(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    gpu = context.gpu
    if gpu is None or gpu.major >= 10 or (kernel.sgpr_count or 0) <= (allocated := descriptor.allocated_sgprs(gpu)):
        return None
    return f"is {kernel.sgpr_count}, but the descriptor allocates only {allocated}; raise .amdhsa_next_free_sgpr"


@descriptor_rule("workgroup-vgprs", "warning", ".max_flat_workgroup_size")
def _workgroup_vgprs(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    gpu, vgprs = context.gpu, kernel.vgpr_count or 0
    size = prod(kernel.reqd_workgroup_size or [0]) or kernel.max_flat_workgroup_size or 0
    if gpu is None or size > limits.MAX_WORKGROUP_SIZE or vgprs > gpu.max_vgprs:  # Those are errors of their own.
        return None
    return limits.workgroup_vgprs(
        gpu, size, vgprs, descriptor.wavefront_size, bool(descriptor.workgroup_processor_mode)
    )


@descriptor_rule("scratch-disabled", "warning", ".private_segment_fixed_size")
def _scratch_disabled(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    if not kernel.private_segment_fixed_size or descriptor.enables_scratch:
        return None
    directive = scratch_switch(context.gpu) if context.gpu else "enable_private_segment"
    return (
        f"is {kernel.private_segment_fixed_size}, but the descriptor does not enable scratch; set .amdhsa_{directive} 1"
    )


@descriptor_rule("dynamic-stack", "warning", ".uses_dynamic_stack")
def _dynamic_stack(kernel: Kernel, descriptor: Descriptor, context: Context) -> str | None:
    if (context.version or 0) < 5 or bool(kernel.uses_dynamic_stack) == descriptor.uses_dynamic_stack:
        return None
    side = "metadata" if kernel.uses_dynamic_stack else "descriptor"
    return f"only the {side} states a dynamic stack; make it agree with .amdhsa_uses_dynamic_stack"
