"""GLSL, HLSL and Metal, which the `spirv-cross` program makes of our SPIR-V."""

import shutil
import subprocess
from typing import NamedTuple

from hsamd.lowering.backends.spirv.entry_points import write_module
from hsamd.lowering.backends.spirv.options import Dialect, SerializationOptions
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.module import IrModule, Shader
from hsamd.lowering.ir.verifier import verify
from hsamd.schemas.errors import NotSupportedError, TargetError


class _Language(NamedTuple):
    dialect: Dialect
    flags: tuple[str, ...]


_LANGUAGES = {
    "glsl": _Language(Dialect("GLSL", name_suffix="_"), ("--vulkan-semantics", "--version", "450")),
    "hlsl": _Language(
        Dialect(
            "HLSL",
            # spirv-cross would write min16int and the like, whose width is only a lower bound.
            lacks=(t.I8, t.U8, t.I16, t.U16, t.F16, t.I64, t.U64, t.F64),
            data_in_uniform_buffer=True,
            bools_in_words=True,
            name_suffix="_",
        ),
        ("--hlsl", "--shader-model", "50"),
    ),
    "metal": _Language(
        Dialect(
            "Metal",
            lacks=(t.F64,),
            has_64_bit_atomics=False,
            max_bindings=31,
            data_in_uniform_buffer=True,
            name_suffix="_",
        ),
        ("--msl", "--msl-version", "20300", "--msl-decoration-binding"),
    ),
}


class ShadingBackend:
    def __init__(self, language: str, options: SerializationOptions | None = None) -> None:
        if language not in _LANGUAGES:
            raise TargetError(f"'{language}' is no shading language; expected one of {', '.join(_LANGUAGES)}")
        self.language, self.options = language, options or SerializationOptions()

    def translate(self, module: IrModule) -> dict[str, bytes]:
        verify(module)
        return {f"{shader.name}.{self.language}": self._source(shader) for shader in module.shaders}

    def _source(self, shader: Shader) -> bytes:
        dialect, flags = _LANGUAGES[self.language]
        program = shutil.which("spirv-cross")
        if program is None:
            raise NotSupportedError(
                f"{dialect.name} needs the program spirv-cross on the PATH; install it with "
                "'apt install spirv-cross', 'brew install spirv-cross' or the Vulkan SDK"
            )
        binary = write_module([shader], self.options, dialect)
        command = [program, "-", *flags, *["--emit-line-directives"] * self.options.emit_debug_info]
        try:
            result = subprocess.run(command, input=binary, capture_output=True)
        except OSError as error:
            raise NotSupportedError(f"{program} cannot be run: {error.strerror}") from error
        if result.returncode:
            reason = " ".join(result.stderr.decode(errors="replace").split()) or f"exit status {result.returncode}"
            raise NotSupportedError(
                f"{shader.location}: '{shader.name}' is not supported in {dialect.name}; spirv-cross says: {reason}"
            )
        return result.stdout
