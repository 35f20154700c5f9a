"""GLSL, HLSL and Metal, which the `spirv-cross` program makes of our SPIR-V."""

import re
import shutil
import subprocess
from typing import NamedTuple

from hsamd.lowering.backends.spirv.entry_points import write_module
from hsamd.lowering.backends.spirv.options import Dialect, SerializationOptions, or_defaults
from hsamd.lowering.backends.spirv.spec import Capability
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.functions import Shader
from hsamd.lowering.ir.module import IrModule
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
            unsigned_memory=True,
            has_workgroup_count=False,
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
_RESERVED_IN_METAL = re.compile(
    r"""(u?(char|short|int|long)|bool|half|float|double)([234](x[234])?)? | (u?int(8|16|32|64)|size|ptrdiff|wchar)_t
    | alignas|alignof|and|and_eq|asm|assert|auto|bitand|bitor|break|case|catch|class|compl|const|const_cast|constexpr
    | continue|decltype|default|delete|do|dynamic_cast|else|enum|explicit|export|extern|false|for|friend|goto|if|inline
    | main|mutable|namespace|new|noexcept|not|not_eq|nullptr|operator|or|or_eq|private|protected|public|register
    | reinterpret_cast|return|signed|sizeof|static|static_assert|static_cast|struct|switch|template|this|thread_local
    | throw|true|try|typedef|typeid|typename|union|unsigned|using|virtual|void|volatile|while|xor|xor_eq
    | compute|constant|device|fragment|kernel|metal|saturate|thread|threadgroup|vertex""",
    re.VERBOSE,
)


def entry_point_name(language: str, shader_name: str) -> str:
    """What a host asks the language's compiler for."""
    if language != "metal":
        return "main"
    return f"{shader_name}_" if _RESERVED_IN_METAL.fullmatch(shader_name) else shader_name


class ShadingBackend:
    def __init__(self, language: str, options: SerializationOptions | None = None) -> None:
        if language not in _LANGUAGES:
            raise TargetError(f"'{language}' is no shading language; expected one of {', '.join(_LANGUAGES)}")
        self.language, self.options = language, or_defaults(options)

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
        binary, capabilities = write_module([shader], self.options, dialect)
        command = [program, "-", *flags]
        if self.options.emit_debug_info:
            command.append("--emit-line-directives")
        command += ["--rename-entry-point", shader.name, entry_point_name(self.language, shader.name), "comp"]
        if Capability.Int64Atomics in capabilities:  # Only GLSL has them, and spirv-cross forgets to ask for them.
            command += ["--extension", "GL_EXT_shader_atomic_int64"]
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
