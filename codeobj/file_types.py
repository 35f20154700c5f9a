"""Saying what a file is, when it is not what was asked for."""

from hsamd.codeobj.elf import records as r

BITCODE_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
SPIRV_MAGIC = b"\x03\x02\x23\x07"
SOURCE_CODE = "source code (compile it with clang first)"
_MACHINES = {3: "an x86", 21: "a PowerPC", 40: "an Arm", 62: "an x86-64", 183: "an AArch64", 243: "a RISC-V"}
_EM_CUDA = 190
_ELF_TYPES = {r.ET_REL: "object", r.ET_EXEC: "executable", r.ET_DYN: "library or executable"}
_BY_MAGIC = [
    (b"version https://git-lfs", "a Git LFS pointer (fetch the real file with 'git lfs pull')"),
    (b"\x50\xed\x55\xba", "a CUDA fat binary"),
    (BITCODE_MAGICS, "LLVM bitcode"),
    (b"ML\xefR", "MLIR bytecode (mlir-opt turns it into text)"),
    (SPIRV_MAGIC, "a SPIR-V module"),
    (b"MZ", "a Windows DLL or executable"),
    ((b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"), "a macOS binary"),
    (b"PK", "a zip archive or wheel"),
    (b"!<arch>\ndebian-binary", "a Debian package (unpack it with 'dpkg -x')"),
    (b"!<arch>", "a static library"),
    (b"!<thin>", "a thin archive (give the objects that it names)"),
    ((b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"), "an offload bundle"),
    (b"\x10\xff\x10\xad", "an offload binary"),
    (b"KPAK", "a kpack archive"),
    ((b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh"), "a compressed file (unpack it first)"),
    ((b"\xff\xfe", b"\xfe\xff"), "UTF-16 text (save it as UTF-8)"),
]
_BY_WORD = [
    ((b"<!DOCTYPE html", b"<!doctype html", b"<html"), "a web page"),
    (
        (b".amdgcn_target", b".amdhsa_kernel", b".amdgpu_metadata"),
        "AMDGPU assembly ('hsamd convert' reads its metadata)",
    ),
    ((b"amdhsa.kernels", b"amdhsa.version"), "metadata as text ('hsamd convert' reads it)"),
    ((b"target triple", b"; ModuleID", b"amdgpu_kernel"), "LLVM IR ('hsamd generate' reads it)"),
    ((b"__global__", b"kernel void"), SOURCE_CODE),
    ((b".visible .entry", b".target sm_"), "CUDA PTX"),
]


def is_text(data: memoryview) -> bool:
    head = bytes(data[:4096])
    return b"\0" not in head and not head.startswith((r.MAGIC, b"!<arch>", b"ML\xefR", *BITCODE_MAGICS))


def describe(data: memoryview) -> str:
    """Words that fit after "is"."""
    head = bytes(data[:4096])
    if not head:
        return "empty"
    if head.startswith(r.MAGIC) or r.MAGIC.startswith(head):
        return _describe_elf(head)
    for magic, description in _BY_MAGIC:
        if head.startswith(magic):  # type: ignore[arg-type]
            return description
    if not is_text(data):
        return f"binary data that starts with {head[:4].hex(' ')}"
    return next((description for words, description in _BY_WORD if any(word in head for word in words)), "text")


def _describe_elf(head: bytes) -> str:
    if len(head) < 20:
        return f"an ELF file cut short after {len(head)} bytes"
    kind, machine = (int.from_bytes(head[at : at + 2], "big" if head[5] == 2 else "little") for at in (16, 18))
    if machine == _EM_CUDA:
        return "a CUDA cubin, for NVIDIA GPUs"
    if machine == r.EM_AMDGPU:
        return "an AMDGPU code object" if head.startswith(r.MAGIC_64_LITTLE) else "a 32-bit ELF file for an R600 GPU"
    if machine in _MACHINES:
        return f"{_MACHINES[machine]} {_ELF_TYPES.get(kind, 'ELF file')}"
    return f"an ELF file for machine {machine}"
