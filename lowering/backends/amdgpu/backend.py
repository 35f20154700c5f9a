"""From an `IrModule` to a loadable code object."""

import re
from dataclasses import KW_ONLY, dataclass

from hsamd.lowering.backends.amdgpu.module_writer import write_module
from hsamd.lowering.backends.amdgpu.signatures import signatures_of
from hsamd.lowering.backends.amdgpu.support import refusal
from hsamd.lowering.backends.file_names import file_stem
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.llvm.compiler import compile_ir
from hsamd.lowering.signature.layout import choose_version, lay_out
from hsamd.schemas.errors import CompileError
from hsamd.schemas.gpu.target import Target

_OVER_A_LIMIT = re.compile(r"([a-z][a-z ]+ \(\d+\) exceeds limit \(\d+\)) in (?:function )?'(\w+)")


@dataclass(frozen=True)
class AmdgpuBackend:
    """One code object with a kernel for each shader. It needs the extra `compile`."""

    target: str | Target
    _: KW_ONLY
    optimization: int = 2
    code_object_version: int | None = None

    def __post_init__(self) -> None:
        _ = Target.parse(self.target).gpu  # An unknown GPU is refused before there is a module to blame.

    def translate(self, module: IrModule) -> dict[str, bytes]:
        code = self.compile(module)
        return {f"{file_stem(module.name)}.co": code}

    def compile(self, module: IrModule) -> bytes:
        target, signatures = Target.parse(self.target), signatures_of(module)
        version = choose_version(self.code_object_version, None, target)
        ir = write_module(module, signatures, target, version)
        arguments = {kernel.name: lay_out(kernel, target, version)[".args"] for kernel in signatures.kernels}
        try:
            return compile_ir(ir, target, optimization=self.optimization, arguments=arguments)
        except CompileError as error:
            # Padding and spills count too, and only LLVM knows them.
            excess = _OVER_A_LIMIT.search(str(error))
            for shader in module.shaders:
                if excess and shader.name == excess[2]:
                    raise refusal(shader, f"on {target.processor} its {excess[1]}") from None
            raise
