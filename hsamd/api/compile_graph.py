"""`compile_graph`: a TOSA graph to kernels, and the plan that launches them."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from hsamd.codeobj.file_types import FileType, identify
from hsamd.io import files, inputs
from hsamd.lowering.backends import SHADING_LANGUAGES, backend_for
from hsamd.lowering.tosa.plan import LaunchPlan
from hsamd.schemas.errors import InputError, OutputError, located
from hsamd.schemas.gpu.target import Target

if TYPE_CHECKING:
    from hsamd.lowering.ir.module import IrModule

_FINDINGS_SHOWN = 5


class LoweredGraph(NamedTuple):
    module: "IrModule"
    plan: LaunchPlan
    """Its `target` and each kernel's `file` are empty."""


@dataclass(frozen=True)
class CompiledGraph:
    files: dict[str, bytes] = field(repr=False)
    """By the names that the plan gives them."""
    plan: LaunchPlan

    @property
    def is_directory(self) -> bool:
        """Whether the target has a file for each kernel."""
        return self.plan.target in SHADING_LANGUAGES

    def named(self, name: str) -> "CompiledGraph":
        """With another name for the one file of AMDGPU or SPIR-V. Files in a directory keep theirs."""
        if self.is_directory:
            return self
        (code,) = self.files.values()
        kernels = tuple(replace(kernel, file=name) for kernel in self.plan.kernels)
        return CompiledGraph({name: code}, replace(self.plan, kernels=kernels))

    def save(self, output: "str | os.PathLike[str]", plan: "str | os.PathLike[str] | None" = None) -> None:
        """Write the code to a file or directory, and the plan as JSON: all of that, or nothing."""
        for path in (output, "" if plan is None else plan):
            if not isinstance(path, str | os.PathLike):
                raise OutputError(f"expected a path, found {type(path).__name__}")
        saved = self.named(os.path.basename(output))
        contents = {
            os.path.join(output, name) if self.is_directory else output: code for name, code in saved.files.items()
        }
        with ExitStack() as stack:
            if self.is_directory:
                stack.enter_context(files.directory(output))
            if plan is not None:
                if os.path.realpath(plan) in map(os.path.realpath, contents):
                    raise OutputError(f"{os.fspath(plan)}: the plan and the code cannot share a file")
                stack.enter_context(files.staged(plan, saved.plan.to_json().encode()))
            for path, code in contents.items():
                stack.enter_context(files.staged(path, code))


def is_graph(given: inputs.Input) -> bool:
    return identify(given.data, read_text=True) in (FileType.MLIR, FileType.MLIR_BYTECODE)


def lower_graph(source: inputs.Source) -> LoweredGraph:
    """A TOSA graph in MLIR text as an `IrModule` with a shader for each kernel. It needs the extra `tosa`.

    An invalid graph raises `InputError`, and a valid one that hsamd cannot lower `NotSupportedError`.
    """
    from hsamd.lowering.tosa.codegen import lower
    from hsamd.lowering.tosa.mlir.parser import parse
    from hsamd.lowering.tosa.options import EXTENSIONS, ValidationOptions
    from hsamd.lowering.tosa.validation import validate

    given = inputs.read(source)
    with located(given.name):
        text = given.text("a TOSA graph in MLIR text")
    graph = parse(given.name, text)
    # With a profile named, MLIR 22 holds the length of a padding to the limit on ranks, which no image passes.
    options = ValidationOptions(strict_operation_spec_alignment=True, extensions=EXTENSIONS)
    if findings := validate(graph, options):
        shown = [f"{finding.source}: {finding.message}" for finding in findings[:_FINDINGS_SHOWN]]
        more = len(findings) - len(shown)
        raise InputError("; ".join(shown) + (f"; and {more} more, which tosa-validate lists" if more else ""))
    return LoweredGraph(*lower(graph))


def compile_graph(
    source: inputs.Source,
    target: str | Target,
    *,
    optimization: int = 2,
    code_object_version: int | None = None,
    check: bool = True,
) -> CompiledGraph:
    """A TOSA graph for an AMDGPU target ID, `spirv`, `glsl`, `hlsl` or `metal`. The options are for AMDGPU."""
    from hsamd.checks.refusal import refuse_errors
    from hsamd.lowering.backends.amdgpu import AmdgpuBackend
    from hsamd.lowering.backends.shading import entry_point_name

    backend = backend_for(target)
    module, plan = lower_graph(source)
    if isinstance(backend, AmdgpuBackend):
        backend = replace(backend, optimization=optimization, code_object_version=code_object_version)
        name = str(Target.parse(target))
    else:
        name = str(target).lower()
    outputs = backend.translate(module)
    if check and isinstance(backend, AmdgpuBackend):
        refuse_errors(*outputs.values())
    names = list(outputs) * len(plan.kernels) if len(outputs) == 1 else list(outputs)
    kernels = tuple(
        replace(
            kernel,
            file=file,
            entry_point=entry_point_name(name, kernel.name) if name in SHADING_LANGUAGES else kernel.name,
        )
        for kernel, file in zip(plan.kernels, names, strict=True)
    )
    return CompiledGraph(outputs, replace(plan, target=name, kernels=kernels))
