"""Back ends: each reads a verified `IrModule` and nothing else."""

from typing import TYPE_CHECKING, Protocol

from hsamd.schemas.errors import TargetError
from hsamd.schemas.gpu.products import target_id_of
from hsamd.schemas.gpu.target import Target

if TYPE_CHECKING:
    from hsamd.lowering.backends.spirv import SerializationOptions
    from hsamd.lowering.ir.module import IrModule

SHADING_LANGUAGES = ("glsl", "hlsl", "metal")
SHADER_TARGETS = ("spirv", *SHADING_LANGUAGES)


class Backend(Protocol):
    def translate(self, module: "IrModule") -> dict[str, bytes]:
        """Files by name: one for the module if the format holds several shaders, else one for each shader.

        A malformed module raises `IrError`, and what the target cannot express `NotSupportedError`.
        """


def backend_for(target: str | Target, options: "SerializationOptions | None" = None) -> Backend:
    """The back end for `spirv`, `glsl`, `hlsl`, `metal`, which take `options`, or for a target ID or product name."""
    target = target_id_of(target) if isinstance(target, str) else target
    name = str(target).lower()
    if name == "spirv":
        from hsamd.lowering.backends.spirv import SpirvBackend

        return SpirvBackend(options)
    if name in SHADING_LANGUAGES:
        from hsamd.lowering.backends.shading import ShadingBackend

        return ShadingBackend(name, options)
    if "gfx" not in name:
        raise TargetError(f"unknown target '{target}'; expected {', '.join(SHADER_TARGETS)} or an ID such as gfx942")
    from hsamd.lowering.backends.amdgpu import AmdgpuBackend

    return AmdgpuBackend(target)
