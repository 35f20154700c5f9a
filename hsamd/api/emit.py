"""`emit`: a loadable code object from signatures, resources and raw machine code."""

import os
from collections.abc import Iterable

from hsamd.checks.refusal import refuse_errors, refuse_errors_in_code
from hsamd.codeobj.elf.kernel_writer import write_kernels
from hsamd.io import inputs
from hsamd.lowering.emit.kernels import lower
from hsamd.lowering.emit.spec import KernelSpec, SpecSet
from hsamd.lowering.signature import validators
from hsamd.lowering.signature.layout import choose_version
from hsamd.schemas.errors import CheckError, InputError, TargetError, located
from hsamd.schemas.garbage_collection import gc_paused
from hsamd.schemas.gpu.table import same_instruction_set
from hsamd.schemas.gpu.target import Target


def emit(
    spec: inputs.Source | KernelSpec | Iterable[KernelSpec],
    target: str | Target | None = None,
    *,
    code_object_version: int | None = None,
    check: bool = True,
) -> bytes:
    """A loadable code object with the kernels of a spec YAML, or with `KernelSpec`s.

    `target` and `code_object_version` override what a YAML states. What the GPU cannot do is refused.
    """
    if target is not None:
        target = Target.parse(target)
        _ = target.gpu  # An unknown GPU is not the input's fault, so it is refused before the input is named.
    if not isinstance(spec, inputs.SOURCE_TYPES):
        return _emit(SpecSet(_kernels_in(spec)), target, code_object_version, check)
    from hsamd.lowering.emit.yaml_reader import read_specs

    given = inputs.read(spec)
    with located(given.name):
        specs = read_specs(given.text("a spec YAML"), os.path.dirname(given.name) or os.curdir)
        return _emit(specs, target, code_object_version, check)


def _kernels_in(spec: KernelSpec | Iterable[KernelSpec]) -> tuple[KernelSpec, ...]:
    kernels = tuple(spec) if isinstance(spec, Iterable) else (spec,)
    if not kernels:
        raise InputError("there is no kernel to emit")
    for kernel in kernels:
        if not isinstance(kernel, KernelSpec):
            raise validators.mismatch("a kernel", "a KernelSpec", kernel)
    return kernels


def _emit(specs: SpecSet, requested_target: Target | None, requested_version: int | None, check: bool) -> bytes:
    target = _choose_target(requested_target, specs.target, check)
    version = choose_version(requested_version, specs.code_object_version, target)
    with gc_paused():
        document, kernels = lower(specs, target, version, check)
        written = write_kernels(target, version, document, kernels)
        # Lowering has refused all else that the rules on metadata could find.
        if check and all(spec.signature.is_regular for spec in specs.kernels):
            refuse_errors_in_code(written, document)
        elif check:
            refuse_errors(written)
    return written


def _choose_target(requested: Target | None, stated: Target | None, check: bool) -> Target:
    target = requested or stated
    if target is None:
        raise TargetError("no target; name the GPU that the code is for, such as gfx942, in the spec or as an option")
    families = {gpu.family or gpu.name for gpu in (target.gpu, (stated or target).gpu)}
    if check and stated and len(families) > 1 and not same_instruction_set(stated.gpu, target.gpu):
        raise CheckError(f"the spec's code is for {stated}, and {target} has other instructions")
    return target
