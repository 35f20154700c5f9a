"""ROCm's device libraries: which files a module needs (clang's AMDGPU driver), and which contradict it."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from hsamd.codeobj.buffers import read_file
from hsamd.lowering.llvm.parsing import Ir
from hsamd.schemas.errors import InputError, LinkError, located
from hsamd.schemas.gpu.table import GPUS, Gpu

_BELOW_A_PREFIX = ("", "amdgcn/bitcode", "lib/amdgcn/bitcode")
_OPENCL_CALL = re.compile(r"^declare [^@\n]*@(?!llvm\.|__ocml_|__ockl_)", re.M)
_DECLARES_PRINTF = re.compile(r"^declare .*@printf\(", re.M)
_FLUSHES_DENORMALS = re.compile(r'"denormal-fp-math(?:-f32)?"="preserve-sign')
_CONSTANT = re.compile(r"^@__oclc_(\w+) = [^=\n]*\bconstant i\d+ (\d+)", re.M)
_UNDEFINED = {
    r"'__oclc_": "ROCm's oclc_*.bc libraries, one for each setting",
    r"'__ocml_": "ROCm's ocml.bc",
    r"'__ockl_": "ROCm's ockl.bc",
    r"'(?:_Z\d|__printf_alloc)": "ROCm's opencl.bc if it is a built-in function of OpenCL",
}


class Build(NamedTuple):
    """What the libraries must agree with."""

    gpu: Gpu
    wave_sizes: set[int]
    version: int


class Library(NamedTuple):
    name: str
    code: Ir
    is_linked_whole: bool = True
    """Or else only what has been asked for when its turn comes."""


def pick(folder: str, ir: str, build: Build, has_other_libraries: bool) -> list[Library]:
    """The libraries, in the order to link them. The maths settings are the exact ones."""
    folder = _bitcode_folder(folder)
    names = ["opencl"] if has_other_libraries or _OPENCL_CALL.search(ir) else []  # It is ten times as large as ocml.
    names += ["ocml", "ockl", "oclc_unsafe_math_off", "oclc_finite_only_off"]
    names.append(f"oclc_wavefrontsize64_{'on' if 64 in build.wave_sizes else 'off'}")
    for name, purpose in (
        (f"oclc_isa_version_{build.gpu.name.removeprefix('gfx')}", build.gpu.name),
        (f"oclc_abi_version_{build.version}00", f"code object V{build.version}"),
    ):
        if not os.path.exists(_path(folder, name)):
            raise InputError(f"{folder}: these device libraries do not support {purpose}: there is no {name}.bc")
        names.append(name)
    # Later releases no longer have these settings.
    retired = ["oclc_correctly_rounded_sqrt_on", f"oclc_daz_opt_{'on' if _FLUSHES_DENORMALS.search(ir) else 'off'}"]
    names += (name for name in retired if os.path.exists(_path(folder, name)))
    return [_read(folder, name) for name in names]


def _bitcode_folder(given: str) -> str:
    for below in _BELOW_A_PREFIX:
        if os.path.isfile(_path(folder := os.path.join(given, below) if below else given, "ocml")):
            return folder
    problem = "has no ocml.bc" if os.path.isdir(given) else "is no directory"
    raise InputError(f"{given}: {problem}; expected ROCm's device libraries, such as /opt/rocm/amdgcn/bitcode")


def _path(folder: str, name: str) -> str:
    return os.path.join(folder, f"{name}.bc")


def _read(folder: str, name: str) -> Library:
    with located(path := _path(folder, name)):
        return Library(path, bytes(read_file(path)), is_linked_whole=name != "opencl")  # None of the others calls it.


def with_printf_support(ir: str) -> str:
    """The optimiser turns OpenCL's `printf` into calls of a library function, after the libraries are linked."""
    if _DECLARES_PRINTF.search(ir) and "@__printf_alloc(" not in ir:
        return f"{ir}\ndeclare ptr addrspace(1) @__printf_alloc(i32)\n"
    return ir


def refuse_contradictions(definitions: Iterable[tuple[str, str]], build: Build) -> None:
    """Library code takes the `__oclc_*` constants on trust. Each text that defines some comes with its file's name."""
    for name, text in definitions:
        for constant, value in _CONSTANT.findall(text):
            if contradiction := _contradiction(constant, int(value), build):
                raise LinkError(f"{name} is for {contradiction}; --device-libs DIR picks the right libraries")


def _contradiction(constant: str, value: int, build: Build) -> str | None:
    gpu = build.gpu
    match constant:
        case "wavefrontsize64" if others := build.wave_sizes - {size := 64 if value else 32}:
            return f"waves of {size}, but a kernel has waves of {others.pop()}"
        case "ABI_version" if (value >= 500) != (build.version >= 5):  # V6 has the hidden arguments of V5.
            return f"code object V{value // 100}, but the kernels are V{build.version}"
        case "ISA_version":
            named = f"gfx{value // 1000}{value // 100 % 10}{value % 100:x}"
            # The library of a generic target has the number of one of its members.
            if named != gpu.name and not (named in GPUS and GPUS[named].family == gpu.name):
                return f"{named}, but the target is {gpu.name}"
    return None


def with_advice(error: LinkError) -> LinkError:
    """The error for undefined symbols, with the option that defines them."""
    if needed := [library for name, library in _UNDEFINED.items() if re.search(name, str(error))]:
        return LinkError(f"{error}; it needs {' and '.join(needed)}: add --device-libs DIR")
    return error
