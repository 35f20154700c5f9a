"""`compile`: LLVM IR to a loadable code object."""

from collections.abc import Iterable

from hsamd.api import files
from hsamd.api.checking import refuse_errors
from hsamd.codeobj.identify import BITCODE_MAGICS
from hsamd.lowering.llvm.compiler import compile_ir
from hsamd.lowering.llvm.parsing import Ir
from hsamd.schemas.target import Target


def compile(
    source: files.Source,
    target: str | Target,
    *,
    libraries: files.Source | Iterable[files.Source] = (),
    optimization: int = 2,
    code_object_version: int | None = None,
    allow_undefined: bool = False,
    check: bool = True,
) -> bytes:
    """A loadable code object from LLVM IR text or bitcode. It needs the extra `compile`.

    What the module uses of `libraries`, such as ROCm's `ocml.bc`, is linked in before it is optimised. LLVM runs in a
    child process, which is kept for the next call. Its errors raise `CompileError`, and its warnings are `Remark`s.
    """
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


def _read_ir(source: files.Source) -> tuple[str, Ir]:
    given = files.read(source)
    with files.located(given.name):
        is_bitcode = given.data[:4] in BITCODE_MAGICS
        return given.name, bytes(given.data) if is_bitcode else given.text("LLVM IR text or bitcode")
