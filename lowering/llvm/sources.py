"""Source code that was given in place of IR, and how to get IR from it."""

import os

from hsamd.codeobj.file_types import FileType
from hsamd.schemas.errors import InputError

_HIP = "HIP", "clang -x hip --offload-arch={gpu} --offload-device-only -O2 -S -emit-llvm"
_CLANG = "--target=amdgcn-amd-amdhsa -mcpu={gpu} -nogpulib -O2 -S -emit-llvm"
_OPENCL = "OpenCL C", f"clang -x cl {_CLANG}"
_C = "C or C++", f"clang {_CLANG}"
_PYTHON = "Python", "its compiler: Triton keeps a .llir file in its cache, and in kernel.asm['llir']"
_BY_SUFFIX = {".hip": _HIP, ".cu": _HIP, ".cl": _OPENCL, ".c": _C, ".cc": _C, ".cpp": _C, ".py": _PYTHON}


def refuse_source_code(name: str, data: memoryview, file_type: FileType, gpu: str) -> None:
    found = _BY_SUFFIX.get(os.path.splitext(name)[1].lower())
    if file_type is FileType.SOURCE_CODE:
        found = _HIP if b"__global__" in bytes(data) else found or _OPENCL
    if found and file_type is not FileType.BITCODE:
        language, command = found
        raise InputError(f"is source code in {language}, not LLVM IR; get IR from {command.format(gpu=gpu)}")
