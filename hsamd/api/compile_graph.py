"""`compile_graph`: a TOSA graph to kernels, and the plan that launches them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from hsamd.codeobj.file_types import FileType, identify
from hsamd.io import files, inputs
from hsamd.lowering.backends import SHADING_LANGUAGES, backend_for
from hsamd.lowering.tosa.plan import LaunchPlan, require_extra
from hsamd.schemas.errors import InputError, OutputError
from hsamd.schemas.gpu.target import Target

if TYPE_CHECKING:
    from hsamd.lowering.ir.module import IrModule

InputShapes = str | Iterable[str | Sequence[int]]
"""Each as sizes or as text, such as `(1, 8, 8, 3)` or `"1x8x8x3"`."""
_GRAPH_TYPES = (FileType.MLIR, FileType.TOSA, FileType.MLIR_BYTECODE, FileType.TFLITE)
_MLIR_FUNCTION = re.compile(rb'\n *+(?:func\.func @|"func\.func"\()')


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

    def save(self, output: inputs.Path, plan: inputs.Path | None = None, weights: inputs.Path | None = None) -> None:
        """Write the code to a file or directory, the plan as JSON and its constants as safetensors: all, or nothing."""
        for path in (output, "" if plan is None else plan, "" if weights is None else weights):
            if not isinstance(path, str | os.PathLike):
                raise OutputError(f"expected a path, found {type(path).__name__}")
        saved = self.named(os.path.basename(output))
        code = {os.path.join(output, name) if self.is_directory else output: one for name, one in saved.files.items()}
        with files.directory(output) if self.is_directory else nullcontext(), staged(code, saved.plan, plan, weights):
            pass


@contextmanager
def staged(
    code: dict[inputs.Path, bytes], launch_plan: LaunchPlan, plan: inputs.Path | None, weights: inputs.Path | None
) -> Iterator[None]:
    """The files take their places only if the block ends well."""
    contents = list(code.items())
    if plan is not None:
        contents.append((plan, launch_plan.to_json(weights).encode()))
    if weights is not None:
        contents.append((weights, launch_plan.to_safetensors()))
    taken = set()
    with ExitStack() as stack:
        for path, data in contents:
            if os.path.realpath(path) in taken:
                raise OutputError(f"{os.fspath(path)}: the code, the plan and the weights cannot share a file")
            taken.add(os.path.realpath(path))
            stack.enter_context(files.staged(path, data))
        yield


def is_graph(given: inputs.Input) -> bool:
    """Also with a log's lines above it, which make it look like LLVM IR: MLIR's parser then points to them."""
    return identify(given.data, read_text=True) in _GRAPH_TYPES or bool(_MLIR_FUNCTION.search(given.data))


def lower_graph(source: inputs.Source, *, input_shapes: InputShapes = ()) -> LoweredGraph:
    """A TOSA flatbuffer or MLIR text as an `IrModule` with a shader for each kernel. It needs the extra `tosa`.

    `input_shapes` has a shape for each input, or for each that has dynamic dimensions. An invalid graph raises
    `InputError`, and a valid one that hsamd cannot lower `NotSupportedError`.
    """
    require_extra("numpy")
    from hsamd.lowering.tosa.codegen import lower
    from hsamd.lowering.tosa.reading import read_graph

    shapes = list(map(_shape, input_shapes if isinstance(input_shapes, list | tuple | Iterator) else [input_shapes]))
    given = inputs.read(source)
    return LoweredGraph(*lower(read_graph(given.name, given.data), shapes))


def _shape(given: object) -> tuple[int, ...]:
    text = "x".join(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else given
    if not isinstance(text, str) or not re.fullmatch(r"([1-9][0-9]{0,9}([xX,][1-9][0-9]{0,9})*)?", text):
        raise InputError(f"expected an input's shape, such as 1x8x8x3, with no size of 0; found {given!r}")
    return tuple(map(int, re.findall(r"\d+", text)))


def compile_graph(
    source: inputs.Source,
    target: str | Target,
    *,
    input_shapes: InputShapes = (),
    optimization: int = 2,
    code_object_version: int | None = None,
    check: bool = True,
) -> CompiledGraph:
    """A TOSA graph for an AMDGPU target ID, `spirv`, `glsl`, `hlsl` or `metal`.

    `input_shapes` is as for `lower_graph`. The other options are for AMDGPU.
    """
    from hsamd.checks.refusal import refuse_errors
    from hsamd.lowering.backends.amdgpu import AmdgpuBackend
    from hsamd.lowering.backends.shading import entry_point_name

    backend = backend_for(target)
    module, plan = lower_graph(source, input_shapes=input_shapes)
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
