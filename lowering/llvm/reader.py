"""The signatures of an IR module's kernels, with what the module says about them all."""

import re
from collections.abc import Iterator, Mapping

from hsamd.lowering.llvm.kernels import IrKernel
from hsamd.lowering.llvm.module import Module
from hsamd.lowering.llvm.nodes import named_tuples, string, unsigned
from hsamd.lowering.llvm.statements import CUT_SHORT, line_at
from hsamd.lowering.llvm.uses import Uses
from hsamd.lowering.signature.model import SignatureSet
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.gpu.target import TRIPLE, Target

_VERSION_FLAGS = ("amdhsa_code_object_version", "amdgpu_code_object_version")
"""The second is the older name."""


def read_ir(
    text: str, target: Target, *, needs_kernels: bool = True, features: Mapping[str, bool] | None = None
) -> SignatureSet:
    """`features` hold for each kernel that does not state them."""
    gpu = target.gpu
    module = Module(text)
    _require_amdhsa(module.triple)
    uses = Uses(module)
    functions = [function for function in module.functions.values() if function.is_defined]
    defined = [IrKernel(module, uses, function, features or {}) for function in functions if function.is_kernel]
    kernels = [kernel for kernel in defined if kernel.is_compiled]
    if needs_kernels and not kernels:
        why = "each is local and unused, so llc drops it" if defined else "no function is defined as amdgpu_kernel"
        raise InputError(f"this LLVM IR has no kernels: {why}")
    opencl_version = _opencl_version(module)
    return SignatureSet(
        tuple(kernel.signature(gpu, opencl_version) for kernel in kernels),
        _printf_formats(module),
        _code_object_version(module),
        (*_undefined_groups(module, kernels), *_other_gpus(kernels, gpu), *_left_to_llc(module, uses, kernels)),
        xnack=_setting(kernels, "xnack") if gpu.has_xnack else None,
        sramecc=_setting(kernels, "sramecc") if gpu.has_sramecc else None,
        reads_v4_block=_reads_v4_block(module),
    )


def _require_amdhsa(triple: str) -> None:
    """A triple that names no system passes, as it would with llc's -mtriple."""
    architecture, *rest = triple.split("-")
    if triple and not architecture.startswith(("amdgcn", "amdgpu")):
        is_host = architecture in ("x86_64", "aarch64")
        hint = "; for HIP's device code, compile with --offload-device-only" if is_host else ""
        raise InputError(f"this LLVM IR is for {triple}, not {TRIPLE}{hint}")
    if "amdpal" in rest or "mesa3d" in rest:
        raise InputError(f"this LLVM IR is for {triple}, which has no HSA metadata; expected {TRIPLE}")


def _opencl_version(module: Module) -> list[int] | None:
    versions = named_tuples(module, "opencl.ocl.version")
    if not versions or len(versions[0]) < 2:
        return None
    with module.at_named("opencl.ocl.version"):
        return [unsigned(operand) for operand in versions[0][:2]]


def _printf_formats(module: Module) -> tuple[str, ...] | None:
    formats = named_tuples(module, "llvm.printf.fmts")
    if formats is None:
        return None
    with module.at_named("llvm.printf.fmts"):
        return tuple(string(operands[0]) for operands in formats if operands)


def _code_object_version(module: Module) -> int | None:
    for flag in named_tuples(module, "llvm.module.flags") or ():
        if len(flag) == 3 and flag[1] in _VERSION_FLAGS:
            with module.at_named("llvm.module.flags"):
                return unsigned(flag[2]) // 100
    return None


def _reads_v4_block(module: Module) -> bool:
    """V5 came with clang 15."""
    if "llvm.amdgcn.implicitarg.ptr" not in module.functions:
        return False
    releases = re.findall(r"clang version (\d{1,4})\.", str(named_tuples(module, "llvm.ident")))
    return bool(releases) and max(map(int, releases)) < 15


def _setting(kernels: list[IrKernel], feature: str) -> bool | None:
    by_setting = {kernel.features[feature]: kernel.name for kernel in kernels if feature in kernel.features}
    if len(by_setting) > 1:
        raise InputError(f"kernel '{by_setting[True]}' has {feature} on and kernel '{by_setting[False]}' has it off")
    return next(iter(by_setting), None)


def _undefined_groups(module: Module, kernels: list[IrKernel]) -> Iterator[str]:
    """LLVM takes an undefined attribute group as empty, and its tests rely on that, but it never prints one."""
    users = {group: kernel for kernel in reversed(kernels) for group in kernel.header.undefined_groups}
    for group, kernel in sorted(users.items()):
        problem = f"kernel '{kernel.name}': attributes {group} are not defined"
        if module.is_printed_by_llvm:
            raise InputError(
                f"{line_at(module.text, module.functions[kernel.name].after_name)}: {problem}; {CUT_SHORT}"
            )
        yield f"{problem}, and count as empty; {CUT_SHORT}"


def _other_gpus(kernels: list[IrKernel], gpu: Gpu) -> Iterator[str]:
    for other in sorted({kernel.attributes["target-cpu"] for kernel in kernels if kernel.is_for_another_gpu(gpu)}):
        yield f'the IR has "target-cpu"="{other}", which llc would follow; this metadata is for {gpu.name}'


def _left_to_llc(module: Module, uses: Uses, kernels: list[IrKernel]) -> Iterator[str]:
    printf = module.functions.get("printf")
    if printf and not printf.is_defined and "printf" in uses.mentioned:
        yield "the IR calls printf: llc would add the formats to amdhsa.printf, and hidden_printf_buffer to the kernels"
    for variable, kind in (("llvm.global_ctors", "init"), ("llvm.global_dtors", "fini")):
        if any(uses.in_initializer(variable)) and f"amdgcn.device.{kind}" not in module.functions:
            yield f"the IR has @{variable}: llc would add the kernel amdgcn.device.{kind}"
    if any("sanitize_address" in kernel.attributes for kernel in kernels):
        yield "the IR uses the address sanitizer: llc's instrumentation may add hidden arguments"
