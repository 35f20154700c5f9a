"""Fitting IR to a target and a code object version. llvmlite cannot change attributes or flags, so we edit the text.

The text is as LLVM printed it: one statement a line, and no quote or line break inside a string.
"""

import re
from collections.abc import Collection, Sequence

from hsamd.schemas.errors import remark
from hsamd.schemas.gpu.table import Gpu

_DISCARDABLE_KERNEL = re.compile(r"^define linkonce(?=[^@\n]* amdgpu_kernel )", re.M)
_VERBATIM_KERNEL = re.compile(r' (?:amdgpu|spir)_kernel void @"\\01([^"]+)"')
_VERBATIM_NAME = re.compile(r'([@$])"\\01([^"]+)"')
_TRIPLE = re.compile(r'^target triple = ".*', re.M)
_VERSION_FLAG = re.compile(r'(!\{i32 \d+, !"amdhsa_code_object_version", i32 )\d+')
_ATTRIBUTE_GROUP = re.compile(r"^(attributes #\d+ = \{)(.*) \}$", re.M)
_CPU = re.compile(r' "target-cpu"="([^"]+)"')
_FEATURES = re.compile(r' "target-features"="([^"]*)"')
_INFERRED_FOR_THE_GPU = re.compile(r' "amdgpu-no-(?:queue-ptr|implicitarg-ptr|flat-scratch-init)"')
_UNIFORM_WITHOUT_VALUE = re.compile(r'"uniform-work-group-size"(?!=)')
_FREE_GRID = re.compile(r'^attributes (?=.*"amdgpu-no-workitem-id-z")(?!.*"amdgpu-no-workgroup-id-)', re.M)
_GLOBAL_TO_LDS = re.compile(r"^  [a-z ]*call void @llvm\.amdgcn\.(?:global\.load\.lds|load\.to\.lds\.p1)\(.*", re.M)
_WAIT_FOR_LDS = f"  call void @llvm.amdgcn.s.waitcnt(i32 {0xC07F})"  # lgkmcnt(0), on gfx9 and gfx10


def with_copies_to_lds_fenced(ir: str) -> str:
    """LLVM 22 counts `global_load_lds` in lgkmcnt, unlike the GPU, and so waits too briefly for earlier LDS reads.

    llvm-project's pull request 179305 mends that. Between two full waits, no read is in flight beside the copy.
    """
    return _GLOBAL_TO_LDS.sub(rf"{_WAIT_FOR_LDS}\n\g<0>\n{_WAIT_FOR_LDS}", ir) if ".lds" in ir else ir


def not_to_infer(ir: str, gpu: Gpu) -> str:
    """A pattern for the attributes that the front end took out after it optimised, or nothing.

    On gfx12 the workgroup IDs Y and Z share a register, and code that claims to have no Z does not mask Y. Triton
    takes that claim out, since a grid may have a dimension that its kernel never reads.
    """
    return r' "amdgpu-no-workgroup-id-[xyz]"' if gpu.major >= 12 and _FREE_GRID.search(ir) else ""


def with_kernels_kept(ir: str) -> str:
    """Nothing in the module refers to a kernel, so the optimiser would delete one that is `linkonce`."""
    return _DISCARDABLE_KERNEL.sub("define weak", ir)


def with_plain_kernel_names(ir: str) -> str:
    """A name that starts with byte 1 gives a symbol without it, but the back end leaves it in the note."""
    if names := set(_VERBATIM_KERNEL.findall(ir)):
        return _VERBATIM_NAME.sub(lambda found: f'{found[1]}"{found[2]}"' if found[2] in names else found[0], ir)
    return ir


def with_version(ir: str, version: int) -> str:
    """The module with our spelling of the triple, and with the flag that the back end takes the version from."""
    ir = _TRIPLE.sub("", ir, count=1)  # The worker supplies it.
    ir, found = _VERSION_FLAG.subn(rf"\g<1>{version}00", ir)
    if found:
        return ir
    node = f"!{ir.count(chr(10))}"  # Nodes are numbered from 0 and each has a line, so this number is free.
    flag = f'!{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}'
    return f"{ir}\n!llvm.module.flags = !{{{node}}}\n{node} = {flag}\n"


def for_gpu(ir: str, gpu: Gpu, features: Sequence[str], asked: Collection[str]) -> str:
    """The module with every function built for `gpu`, and with each of `features` that it says nothing about.

    What it says about the features named in `asked` is dropped.
    """
    others: set[str] = set()

    def fit(group: re.Match[str]) -> str:
        # LLVMs after 22 write this attribute without a value, which 22 would take for false.
        attributes = _UNIFORM_WITHOUT_VALUE.sub(r'\g<0>="true"', group[2])
        cpu = _CPU.search(attributes)
        is_for_another = bool(cpu and cpu[1] != gpu.name)
        if cpu and is_for_another:
            others.add(cpu[1])
            attributes = _INFERRED_FOR_THE_GPU.sub("", attributes.replace(cpu[0], f' "target-cpu"="{gpu.name}"'))
        # A function's own list replaces the target machine's, and does not add to it.
        if stated := _FEATURES.search(attributes):
            own = [feature for feature in stated[1].split(",") if feature and feature[1:] not in asked]
            if is_for_another:
                own = [feature for feature in own if feature[1:] in _modes_of(gpu)]
            settled = {_setting(feature) for feature in own if not feature.startswith("-wavefrontsize")}
            listed = ",".join([*own, *(feature for feature in features if _setting(feature) not in settled)])
            attributes = attributes.replace(stated[0], f' "target-features"="{listed}"')
        return f"{group[1]}{attributes} }}"

    fitted = _ATTRIBUTE_GROUP.sub(fit, ir)
    for other in sorted(others):
        remark(f"the IR was written for {other} and is compiled for {gpu.name}; what its front end assumed stays in it")
    return fitted


def _setting(feature: str) -> str:
    """What a feature decides: both wave sizes decide the same thing."""
    return feature[1:].removesuffix("32").removesuffix("64")


def _modes_of(gpu: Gpu) -> set[str]:
    """The features that choose how code runs. The others list one GPU's instructions, and do not carry over."""
    has = {"xnack": gpu.has_xnack, "sramecc": gpu.has_sramecc, "cumode": gpu.has_wgp_mode}
    return {*filter(has.get, has), *(f"wavefrontsize{size}" for size in gpu.wave_sizes)}
