"""Random kernels for `emit`, each with the `.amdhsa_*` directives that say the same to llvm-mc."""

import re
from functools import cache

import hsamd
from hsamd.schemas.gpu.table import GPUS
from tests.support import judges

POINTERS = {
    "private_segment_buffer": "user_sgpr_private_segment_buffer",
    "dispatch_ptr": "user_sgpr_dispatch_ptr",
    "queue_ptr": "user_sgpr_queue_ptr",
    "dispatch_id": "user_sgpr_dispatch_id",
    "flat_scratch_init": "user_sgpr_flat_scratch_init",
}
FREE = re.compile(
    r"float_|exception_|reserve_(vcc|flat)|.*_(clamp|overflow|split|ordered|progress|scheduling|info)$|ieee"
)
HIGHEST = {"inst_pref_size": 63, "named_barrier_count": 4, "user_sgpr_private_segment_size": 1}


def assembler_for(gpu):
    return 19 if gpu in ("gfx940", "gfx941") else 22


def block(name, directives):
    lines = "".join(f".amdhsa_{key} {int(value)}\n" for key, value in directives.items())
    return (
        f".text\n.p2align 8\n{name}: s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel {name}\n{lines}.end_amdhsa_kernel\n"
    )


@cache
def directives_known_for(gpu):
    """llvm-mc prints every directive that a GPU has, so this list owes nothing to hsamd's table."""
    required = {"next_free_vgpr": 4, "next_free_sgpr": 4} | ({"accum_offset": 4} if GPUS[gpu].has_unified_agprs else {})
    options = ("-triple=amdgcn-amd-amdhsa", f"-mcpu={gpu}")
    printed = judges.run(f"llvm-mc-{assembler_for(gpu)}", *options, input=block("k", required)).decode()
    return [name for name in re.findall(r"\.amdhsa_(\w+) \d", printed) if name != "code_object_version"]


def random_kernel(random, name, gpu_name):
    gpu, known = GPUS[gpu_name], directives_known_for(gpu_name)
    words = random.choice([0, 4, 9])
    vgprs = random.randint(3, 1024 if gpu.is_gfx125 else 256)
    agprs = random.choice([0, random.randint(1, 256)]) if gpu.has_agprs else 0
    resources = {
        "vgprs": vgprs,
        "agprs": agprs,
        "sgprs": random.randint(24, 90),
        "lds": random.choice([0, random.randint(1, 32768)]),
        "scratch": random.choice([0, random.randint(1, 100_000)]),
        "dynamic_stack": random.random() < 0.2,
        "workgroup_ids": random.choice(["none", "x", "y", "xz", "xyz"]),
        "workitem_ids": random.choice(["x", "xy", "xyz"]),
    }
    has_scratch = bool(resources["scratch"] or resources["dynamic_stack"])
    resources |= {key: random.random() < 0.5 for key, directive in POINTERS.items() if directive in known}
    if has_scratch and "flat_scratch_init" in resources:
        resources[random.choice(["flat_scratch_init", "private_segment_buffer"])] = True
    highest = {key: HIGHEST.get(key, 3 if "float_" in key else 1) for key in known if FREE.match(key) or key in HIGHEST}
    if gpu.major >= 12:
        highest["inst_pref_size"] = 255
    settings = {key: random.randint(0, limit) for key, limit in highest.items() if random.random() < 0.5}
    if words and "user_sgpr_kernarg_preload_length" in known and not resources.get("private_segment_buffer"):
        settings["user_sgpr_kernarg_preload_length"] = random.randint(0, 2)
        settings["user_sgpr_kernarg_preload_offset"] = random.randint(0, 2)
    if random.random() < 0.2:
        settings["user_sgpr_count"] = 16

    directives = {
        "group_segment_fixed_size": resources["lds"],
        "private_segment_fixed_size": resources["scratch"],
        "kernarg_size": 4 * words,
        "user_sgpr_kernarg_segment_ptr": words > 0,
        "uses_dynamic_stack": resources["dynamic_stack"],
        "system_vgpr_workitem_id": len(resources["workitem_ids"]) - 1,
        "next_free_sgpr": resources["sgprs"],
        "next_free_vgpr": max(vgprs, agprs),
        next(key for key in known if key.endswith(("enable_private_segment", "wavefront_offset"))): has_scratch,
        **{f"system_sgpr_workgroup_id_{axis}": axis in resources["workgroup_ids"] for axis in "xyz"},
        **{directive: resources[key] for key, directive in POINTERS.items() if key in resources},
    }
    if "accum_offset" in known:
        directives["accum_offset"] = -(-vgprs // 4) * 4
        directives["next_free_vgpr"] = directives["accum_offset"] + agprs if agprs else vgprs
    if len(gpu.wave_sizes) > 1 and random.random() < 0.7:
        resources["wavefront_size"] = random.choice([32, 64])
        directives["wavefront_size32"] = resources["wavefront_size"] == 32
    if "shared_vgpr_count" in known and resources.get("wavefront_size") == 64:
        settings["shared_vgpr_count"] = random.randint(0, min(15, (256 - vgprs) // 8))
    mode = None
    if "workgroup_processor_mode" in known and random.random() < 0.7:
        mode = directives["workgroup_processor_mode"] = random.random() < 0.5

    signature = hsamd.KernelSignature(name, ["uint"] * words, workgroup_processor_mode=mode)
    spec = hsamd.KernelSpec(signature, hsamd.Resources(**resources, settings=settings), random.randbytes(260))
    return spec, block(name, directives | settings)
