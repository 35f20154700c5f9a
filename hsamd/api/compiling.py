"""`compile`: LLVM IR or an `IrModule` to a loadable code object."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from hsamd.api import files
from hsamd.api.checking import refuse_errors
from hsamd.codeobj.identify import BITCODE_MAGICS
from hsamd.lowering.llvm.compiler import compile_ir
from hsamd.lowering.llvm.parsing import Ir
from hsamd.schemas.errors import InputError, NotSupportedError
from hsamd.schemas.target import Target

if TYPE_CHECKING:
    from hsamd.lowering.ir.module import IrModule


def compile(
    source: "files.Source | IrModule",
    target: str | Target,
    *,
    libraries: files.Source | Iterable[files.Source] = (),
    optimization: int = 2,
    code_object_version: int | None = None,
    allow_undefined: bool = False,
    check: bool = True,
) -> bytes:
    """A loadable code object from LLVM IR text or bitcode, or from an `IrModule`. It needs the extra `compile`.

    What the module uses of `libraries`, such as ROCm's `ocml.bc`, is linked in before it is optimised. LLVM runs in a
    child process, which is kept for the next call. Its errors raise `CompileError`, and its warnings are `Remark`s.

    An `IrModule` takes no libraries. Its target may also be `spirv`, or with one shader `glsl`, `hlsl` or `metal`.
    """
    if not isinstance(source, files.SOURCE_TYPES):
        if libraries:
            raise NotSupportedError("only LLVM IR can be linked with libraries")
        return _compile_module(source, target, optimization, code_object_version, check)
    target = Target.parse(target)
    _ = target.gpu  # An unknown GPU is not the input's fault, so it is refused before the input is named.
    name, ir = _read_ir(source)
    linked = [
        _read_ir(library) for library in ([libraries] if isinstance(libraries, files.SOURCE_TYPES) else libraries)
    ]
    with files.located(name):
        compiled = compile_ir(
            ir,
            target,
            libraries=linked,
            optimization=optimization,
            code_object_version=code_object_version,
            allow_undefined=allow_undefined,
        )
        if check:
            refuse_errors(compiled)
        return compiled


def _compile_module(
    module: "IrModule", target: str | Target, optimization: int, version: int | None, check: bool
) -> bytes:
    from hsamd.lowering.backends import SHADING_LANGUAGES, backend_for
    from hsamd.lowering.backends.amdgpu import AmdgpuBackend
    from hsamd.lowering.ir.module import IrModule

    if not isinstance(module, IrModule):
        raise InputError(f"expected LLVM IR, its path, or an IrModule; found {type(module).__name__}")
    if str(target).lower() in ("spirv", *SHADING_LANGUAGES):
        outputs = list(backend_for(target).translate(module).values())
        if len(outputs) != 1:
            raise NotSupportedError(
                f"{target} has a file for each shader, and '{module.name}' has {len(outputs)}; "
                f"use backend_for('{target}').translate(module)"
            )
        return outputs[0]
    compiled = AmdgpuBackend(target, optimization=optimization, code_object_version=version).compile(module)
    if check:
        refuse_errors(compiled)
    return compiled


def _read_ir(source: files.Source) -> tuple[str, Ir]:
    given = files.read(source)
    with files.located(given.name):
        is_bitcode = given.data[:4] in BITCODE_MAGICS
        return given.name, bytes(given.data) if is_bitcode else given.text("LLVM IR text or bitcode")
