"""From a kernel spec to descriptor settings, refusing what the GPU cannot do."""

from hsamd.codeobj.descriptor import settings as table
from hsamd.codeobj.descriptor.fields import ACCUM_GRANULE
from hsamd.codeobj.descriptor.settings import Values
from hsamd.codeobj.isa.registers import RegisterCounts
from hsamd.lowering.emit.spec import SETTING_OF_FIELD, KernelSpec, Resources
from hsamd.schemas.errors import NotSupportedError, remark
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import KeyPath, round_up

_PRELOAD_PROLOGUE = 256
_MAX_NAMED_BARRIER_GROUPS = 4


class Refusal(NotSupportedError):
    """`path` leads from a kernel's entry in a spec to the key at fault."""

    def __init__(self, message: str, path: KeyPath) -> None:
        super().__init__(f"{path[-1]}: {message}")
        self.path = path


def refuse(problem: str | None, *path: str) -> None:
    if problem:
        raise Refusal(problem, path)


def settings_for(spec: KernelSpec, counts: RegisterCounts, kernarg_size: int, target: Target) -> Values:
    gpu = target.gpu
    values = _derived_settings(spec, counts, kernarg_size, gpu)
    for name, value in spec.resources.settings.items():
        refuse(_unfit_setting(name, value, gpu), "resources", "settings", name)
        values[name] = value
    user_sgprs = sum(table.input_sgprs(values, gpu, "user").values())
    if "user_sgpr_count" not in spec.resources.settings:
        values["user_sgpr_count"] = user_sgprs
    elif values["user_sgpr_count"] < user_sgprs:
        problem = f"{values['user_sgpr_count']}, but the enabled inputs take {user_sgprs}; leave it out"
        refuse(problem, "resources", "settings", "user_sgpr_count")
    if spec.resources.sgprs is None:
        values["next_free_sgpr"] = max(counts.sgprs, _input_sgprs(values, gpu))
    _require_within_the_gpu(spec.resources, counts, values, target)
    _require_room_for_inputs(spec.resources, values, gpu)
    _require_reachable_arguments(spec, values, gpu)
    _require_reachable_scratch(spec, values, gpu)
    return values


def _derived_settings(spec: KernelSpec, counts: RegisterCounts, kernarg_size: int, gpu: Gpu) -> dict[str, int]:
    resources, signature = spec.resources, spec.signature
    values = dict(table.defaults_of(gpu))
    for key, name in SETTING_OF_FIELD.items():
        if value := getattr(resources, key):
            if name not in values:
                refuse(f"{gpu.name} sets scratch up in hardware and has no such input; leave it out", "resources", key)
            values[name] = int(value)
    values["kernarg_size"] = kernarg_size
    if resources.kernarg_ptr is None:
        values["user_sgpr_kernarg_segment_ptr"] = int(kernarg_size > 0)
    for axis in "xyz":
        values[f"system_sgpr_workgroup_id_{axis}"] = int(axis in resources.workgroup_ids)
    values["system_vgpr_workitem_id"] = len(resources.workitem_ids) - 1
    values[table.scratch_switch(gpu)] = int(bool(resources.scratch or resources.dynamic_stack))
    values["next_free_vgpr"] = gpu.total_vgprs(counts.vgprs, counts.agprs)
    if gpu.has_unified_agprs:
        values["accum_offset"] = round_up(counts.vgprs, ACCUM_GRANULE)
    if resources.wavefront_size is not None:
        refuse(limits.wavefront_size(gpu, resources.wavefront_size), "resources", "wavefront_size")
    if "wavefront_size32" in values and 64 in (resources.wavefront_size, signature.wavefront_size):
        values["wavefront_size32"] = 0
    if gpu.has_wgp_mode and signature.workgroup_processor_mode is not None:
        values["workgroup_processor_mode"] = int(signature.workgroup_processor_mode)
    return values


def _unfit_setting(name: str, value: int, gpu: Gpu) -> str | None:
    setting = table.settings_of(gpu).get(name)
    if setting is None:
        return f"{gpu.name} has no such setting; leave it out"
    highest = _MAX_NAMED_BARRIER_GROUPS if name == "named_barrier_count" else setting.highest
    return f"{value}, but {gpu.name} takes 0 to {highest}" if value > highest else None


def _require_within_the_gpu(resources: Resources, counts: RegisterCounts, values: Values, target: Target) -> None:
    gpu, wave_size = target.gpu, table.wavefront_size(values)
    refuse(limits.addressable_agprs(gpu, counts.agprs), "resources", "agprs")
    refuse(limits.addressable_vgprs(gpu, counts.vgprs), "resources", "vgprs")
    refuse(
        limits.addressable_sgprs(gpu, values["next_free_sgpr"], table.reserved_sgprs(values, target)),
        "resources",
        "sgprs",
    )
    refuse(limits.lds(gpu, resources.lds), "resources", "lds")
    refuse(limits.scratch(gpu, resources.scratch, wave_size), "resources", "scratch")
    refuse(limits.user_sgprs(gpu, values["user_sgpr_count"]), "resources")
    if blocks := values.get("shared_vgpr_count"):
        total = round_up(counts.vgprs, 4) + 8 * blocks
        problem = limits.vgprs(gpu, total) if wave_size == 64 else "only waves of 64 share VGPRs; leave it out"
        refuse(problem, "resources", "settings", "shared_vgpr_count")


def _input_sgprs(values: Values, gpu: Gpu) -> int:
    return values["user_sgpr_count"] + sum(table.input_sgprs(values, gpu, "system").values())


def workitem_vgprs(resources: Resources, gpu: Gpu) -> int:
    return 1 if gpu.has_packed_workitem_ids else len(resources.workitem_ids)


def _require_room_for_inputs(resources: Resources, values: Values, gpu: Gpu) -> None:
    if resources.sgprs is not None and resources.sgprs < (needed := _input_sgprs(values, gpu)):
        enabled = table.input_sgprs(values, gpu, "user") | table.input_sgprs(values, gpu, "system")
        inputs = ", ".join(name.partition("_sgpr_")[2] for name in enabled)
        problem = f"{resources.sgprs}, but a wave starts with {needed} filled ({inputs}); state at least {needed}"
        refuse(problem, "resources", "sgprs")
    if resources.vgprs is not None and resources.vgprs < (needed := workitem_vgprs(resources, gpu)):
        refuse(f"{resources.vgprs}, but the work-item IDs fill {needed}; state at least {needed}", "resources", "vgprs")


def _require_reachable_arguments(spec: KernelSpec, values: Values, gpu: Gpu) -> None:
    size, length = values["kernarg_size"], values.get(table.PRELOAD_LENGTH)
    if not length:
        if size and not values["user_sgpr_kernarg_segment_ptr"]:
            refuse("false, but the kernel has arguments and preloads none; leave it out", "resources", "kernarg_ptr")
        return
    if (end := 4 * (values[table.PRELOAD_OFFSET] + length)) > size:
        problem = f"preloading ends at byte {end}, but the arguments take {size}; preload fewer"
        refuse(problem, "resources", "settings", table.PRELOAD_LENGTH)
    if len(spec.code) <= _PRELOAD_PROLOGUE and not gpu.is_gfx125:
        problem = (
            f"{len(spec.code)} bytes, but firmware that preloads arguments enters at byte {_PRELOAD_PROLOGUE}; "
            "put a prologue of that size first, which loads them for firmware that does not"
        )
        refuse(problem, "code")


def _require_reachable_scratch(spec: KernelSpec, values: Values, gpu: Gpu) -> None:
    resources, switch = spec.resources, table.scratch_switch(gpu)
    if not (resources.scratch or resources.dynamic_stack):
        return
    if not values[switch]:
        refuse("0, but the kernel has scratch; leave it out", "resources", "settings", switch)
    # Neither is a safe default: each moves the inputs after it to other SGPRs.
    if not (gpu.has_architected_scratch or resources.private_segment_buffer or resources.flat_scratch_init):
        remark(
            f"kernel '{spec.signature.name}' has scratch, which code for {gpu.name} reaches through "
            "private_segment_buffer or flat_scratch_init, and asks for neither"
        )
