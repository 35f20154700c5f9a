"""`compile`: LLVM IR, a TOSA graph or an `IrModule` to a loadable code object."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from hsamd.api.compile_graph import compile_graph, is_graph
from hsamd.codeobj.file_types import FileType, identify
from hsamd.io import inputs
from hsamd.lowering.backends import SHADER_TARGETS, backend_for
from hsamd.lowering.llvm import process
from hsamd.lowering.llvm.features import parse_features
from hsamd.lowering.llvm.parsing import Ir, naming_newer_llvm
from hsamd.lowering.llvm.sources import refuse_source_code
from hsamd.schemas.errors import InputError, NotSupportedError, TargetError, located
from hsamd.schemas.gpu.target import Target

if TYPE_CHECKING:
    from hsamd.lowering.ir.module import IrModule


def compile(
    source: "inputs.Source | IrModule",
    target: str | Target,
    *,
    libraries: inputs.Source | Iterable[inputs.Source] = (),
    device_libs: inputs.Path | None = None,
    features: str | Iterable[str] = (),
    optimization: int = 2,
    code_object_version: int | None = None,
    allow_undefined: bool = False,
    check: bool = True,
) -> bytes:
    """A loadable code object from LLVM IR text or bitcode, a TOSA graph or an `IrModule`; with the extra `compile`.

    What the module uses of `libraries` is linked in before it is optimised, and then what it uses of ROCm's libraries
    in the directory `device_libs`. `features` are LLVM's, such as `"+cumode,+wavefrontsize64"`. LLVM runs in a
    child process, which is kept for the next call. Its errors raise `CompileError`, and its warnings are `Remark`s.

    A graph or an `IrModule` takes none of these. Its target may also be `spirv`, or with one kernel `glsl`, `hlsl` or
    `metal`. `compile_graph` also gives a graph's launch plan.
    """
    is_for_shaders = str(target).lower() in SHADER_TARGETS
    if not is_for_shaders:
        _ = Target.parse(target).gpu  # An unknown GPU is not the input's fault, so it is refused before that is named.
    if not isinstance(source, inputs.SOURCE_TYPES):
        refuse_libraries(libraries or device_libs, features)
        return _compile_module(source, target, optimization, code_object_version, check)
    if is_graph(given := inputs.read(source)):
        refuse_libraries(libraries or device_libs, features)
        graph = compile_graph(
            given, target, optimization=optimization, code_object_version=code_object_version, check=check
        )
        return _only_file(graph.files, graph.plan.name, target, f"compile_graph(source, '{target}')")
    name, ir = _read_ir(given, "GPU" if is_for_shaders else str(Target.parse(target)))
    if is_for_shaders:
        raise TargetError(f"{name}: only a TOSA graph compiles to {target}; LLVM IR needs an AMD GPU, such as gfx942")
    target, asked = parse_features(features, Target.parse(target))
    linked = [_read_ir(library, str(target)) for library in inputs.listed(libraries)]
    with located(name), naming_newer_llvm(ir):
        process.start()  # Before these imports, which take longer than its start.
        from hsamd.checks.refusal import refuse_errors
        from hsamd.lowering.llvm.compiler import compile_ir

        compiled = compile_ir(
            ir,
            target,
            libraries=linked,
            device_libs=None if device_libs is None else os.fspath(device_libs),
            features=asked,
            optimization=optimization,
            code_object_version=code_object_version,
            allow_undefined=allow_undefined,
        )
        if check:
            refuse_errors(compiled)
        return compiled


def refuse_libraries(libraries: object, features: object = None) -> None:
    if libraries:
        raise NotSupportedError("only LLVM IR can be linked with libraries")
    if features:
        raise NotSupportedError("only LLVM IR can be compiled with features")


def _only_file(outputs: dict[str, bytes], name: str, target: str | Target, instead: str) -> bytes:
    if len(outputs) != 1:
        raise NotSupportedError(f"{target} has a file for each shader, and '{name}' has {len(outputs)}; use {instead}")
    return next(iter(outputs.values()))


def _compile_module(
    module: "IrModule", target: str | Target, optimization: int, version: int | None, check: bool
) -> bytes:
    from hsamd.checks.refusal import refuse_errors
    from hsamd.lowering.backends.amdgpu import AmdgpuBackend
    from hsamd.lowering.ir.module import IrModule

    if not isinstance(module, IrModule):
        raise InputError(f"expected LLVM IR or a TOSA graph, its path, or an IrModule; found {type(module).__name__}")
    if str(target).lower() in SHADER_TARGETS:
        outputs = backend_for(target).translate(module)
        return _only_file(outputs, module.name, target, f"backend_for('{target}').translate(module)")
    compiled = AmdgpuBackend(target, optimization=optimization, code_object_version=version).compile(module)
    if check:
        refuse_errors(compiled)
    return compiled


def _read_ir(source: inputs.Source, target: str) -> tuple[str, Ir]:
    given = inputs.read(source)
    with located(given.name):
        file_type = identify(given.data, read_text=True)
        refuse_source_code(given.name, given.data, file_type, target)
        if file_type is FileType.ASSEMBLY:
            raise InputError("is AMDGPU assembly, not LLVM IR; 'hsamd link' makes a code object of it")
        if file_type in (FileType.METADATA, FileType.SIGNATURES, FileType.PTX):
            raise InputError(f"is {file_type.value}, not LLVM IR")
        return given.name, bytes(given.data) if file_type is FileType.BITCODE else given.text("LLVM IR text or bitcode")
