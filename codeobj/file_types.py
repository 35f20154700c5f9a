"""Saying what a file is, by its contents."""

import re
from enum import Enum

from hsamd.codeobj.elf import records as r
from hsamd.schemas.encodings import MSGPACK_MAP_TAGS
from hsamd.schemas.errors import InputError

HEAD_SIZE = 512
"""Enough to tell code and containers."""
_BINARY_WINDOW, _TEXT_WINDOW = 4096, 1 << 20


class FileType(Enum):
    """Each value fits after "is"."""

    CODE_OBJECT = "an AMDGPU code object"
    BITCODE = "LLVM bitcode"
    SPIRV = "SPIR-V"
    ELF = "an ELF file"
    COFF = "a Windows DLL, executable or object"
    BUNDLE = "an offload bundle"
    COMPRESSED_BUNDLE = "a compressed offload bundle"
    OFFLOAD_BINARY = "an offload binary"
    KPACK = "a kpack archive"
    KPACK_REFERENCE = "a reference to a kpack archive"
    EMPTY_BUNDLE = "a bundle without code"
    ZIP = "a zip archive or wheel"
    STATIC_LIBRARY = "a static library"
    DEBIAN_PACKAGE = "a Debian package"
    RPM_PACKAGE = "an RPM package"
    TAR = "a tar archive"
    CPIO = "a cpio archive"
    THIN_ARCHIVE = "a thin archive"
    COMPRESSED = "a compressed file"
    OTHER_ARCHIVE = "an archive or compressed file of a kind that hsamd cannot open; unpack it first"
    AOTRITON_ARCHIVE = "an AOTriton kernel archive"
    SQLITE = "an SQLite database"
    CUDA_BINARY = "a CUDA fat binary"
    MACH_O = "a macOS binary"
    MLIR_BYTECODE = "MLIR bytecode (turn it into text with 'mlir-opt m.mlirbc -o m.mlir', or Arm's tosa-opt)"
    TOSA = "a TOSA flatbuffer"
    TFLITE = "a TensorFlow Lite model (convert it with 'tosa-converter-for-tflite m.tflite --text -o m.mlir')"
    LFS_POINTER = "a Git LFS pointer (fetch the real file with 'git lfs pull')"
    MSGPACK = "metadata as msgpack ('hsamd convert' reads it)"
    BINARY = "binary data"
    EMPTY = "empty"

    TEXT = "text"
    MLIR = "MLIR text"
    LLVM_IR = "LLVM IR ('hsamd generate' reads it)"
    ASSEMBLY = "AMDGPU assembly ('hsamd convert' reads its metadata)"
    METADATA = "metadata as text ('hsamd convert' reads it)"
    SIGNATURES = "a signature YAML ('hsamd generate' reads it)"
    SNAPSHOT = "a snapshot of kernels ('hsamd diff' reads it)"
    WEB_PAGE = "a web page"
    SOURCE_CODE = "source code (compile it with clang first)"
    PTX = "CUDA PTX"

    __hash__ = object.__hash__  # Enum's own is Python code, and a scan looks up every member's type.


COMPRESSIONS = {
    "gzip": (b"\x1f\x8b\x08",),
    "xz": (b"\xfd7zXZ",),
    "lzma": tuple(b"\x5d" + (1 << bits).to_bytes(4, "little") + b"\xff" * 8 for bits in range(18, 27)),
    "zstd": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),  # pzstd starts with a frame to skip.
    "bzip2": tuple(b"BZh%d1AY" % level for level in range(1, 10)),
}
MAGICS = {
    FileType.ELF: (r.MAGIC,),
    FileType.BUNDLE: (b"__CLANG_OFFLOAD_BUNDLE__",),
    FileType.COMPRESSED_BUNDLE: (b"CCOB",),
    FileType.OFFLOAD_BINARY: (b"\x10\xff\x10\xad",),
    FileType.BITCODE: (b"BC\xc0\xde", b"\xde\xc0\x17\x0b"),
    FileType.SPIRV: (b"\x03\x02\x23\x07",),
    FileType.COFF: (b"MZ",),
    FileType.KPACK: (b"KPAK",),
    FileType.ZIP: (b"PK\x03\x04", b"PK\x05\x06"),
    FileType.DEBIAN_PACKAGE: (b"!<arch>\ndebian-binary",),
    FileType.STATIC_LIBRARY: (b"!<arch>\n",),
    FileType.THIN_ARCHIVE: (b"!<thin>",),
    FileType.COMPRESSED: tuple(magic for magics in COMPRESSIONS.values() for magic in magics),
    FileType.RPM_PACKAGE: (b"\xed\xab\xee\xdb",),
    FileType.CPIO: (b"070701", b"070702", b"07070X"),
    FileType.AOTRITON_ARCHIVE: (b"AKS2",),
    FileType.SQLITE: (b"SQLite format 3\0",),
    # 7z, RAR, LZ4, lzip, compress, SquashFS, Cabinet, and cpio's older form
    FileType.OTHER_ARCHIVE: (
        *(b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"\x04\x22\x4d\x18", b"LZIP\x01", b"\x1f\x9d\x90", b"hsqs"),
        *(b"MSCF\0\0\0\0", b"070707"),
    ),
    FileType.CUDA_BINARY: (b"\x50\xed\x55\xba",),
    FileType.MACH_O: (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"),
    FileType.MLIR_BYTECODE: (b"ML\xefR",),
    FileType.LFS_POINTER: (b"version https://git-lfs",),
}
_FLATBUFFER_IDS = {b"TOSA": FileType.TOSA, b"TFL3": FileType.TFLITE}
BIG_COFF_ID = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_ANY_MAGIC = tuple(magic for magics in MAGICS.values() for magic in magics)
_TAR_MAGICS = (b"ustar\0", b"ustar  \0")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_COULD_BE_WORDS = (b"CCOB", b"MZ", b"KPAK", b"AKS2", b"hsqs", b"0707")
_COFF_MACHINES = (b"\x64\x86", b"\x64\xaa")  # x86-64, ARM64
_CUT_MAGICS = {
    magic[:end]: file_type
    for file_type, magics in MAGICS.items()
    for magic in magics
    for end in range(3, len(magic) + 1)  # Two bytes could be anything.
    if file_type not in (FileType.CPIO, FileType.SQLITE, FileType.OTHER_ARCHIVE)  # These start like text.
}

# The first that matches wins. They start at a line break, which keeps comments out and lets a search skip ahead.
_TEXT_PATTERNS = {
    FileType.MLIR: rb"""(?x)\A(?:\s|//.*+)*+(?:
        \{-\# | \#[\w$.-]+\s*= | "?[a-z_]+\.[a-z_][\w.]*+(?!"?\s*:) | module\b(?!\s+asm)
        | ![\w.]+\s*=\s*(?:tensor<|!\w+\.|[fi]\d) | %\w+\s*=\s*"?tosa\.)""",
    FileType.LLVM_IR: rb"""(?x)\n(?:[ \t]*+(?:
        (?:define|declare)\b[^:\n][^@\n]*@ | (?:source_filename|target\s+\w+|attributes\s+\#\d+|[@%!$][^\s=]+)\s*=
        | ;\ ModuleID)
        | (?<=\A\n)(?:\s|;.*+|/\*(?s:.*?)\*/)*+(?:  # A first statement is enough, however it is laid out.
        (?:define|declare|source_filename|module\s+asm|target\s+(?:triple|datalayout))\b(?!\s*:)
        | [@%!$^](?:"[^"]*+"|[^\s=]++)\s*=))""",
    FileType.ASSEMBLY: rb"\n[ \t]*+\.(?:amdgcn_target|amdhsa_kernel|amdgpu_metadata|amd_amdgpu_hsa_metadata)\b",
    FileType.SNAPSHOT: rb'"hsamd_snapshot"\s*:',
    FileType.METADATA: rb"""\n[ \t{"']*+(?:amdhsa\.\w+|SymbolName)["']?[ \t]*:""",
    FileType.SIGNATURES: rb"""(?i)[\n{,][ \t]*+["']?(?:kernels?|parameters|name)["']?[ \t]*:""",
    FileType.WEB_PAGE: rb"(?i)<!DOCTYPE html|<html",
    FileType.SOURCE_CODE: rb"__global__\b|kernel\s+void\b",
    FileType.PTX: rb"\.visible \.entry|\.target sm_",
}
_STARTS_AS_YAML = rb"""(?x)(?:\s|\#.*+)*+(?:--- | %YAML | %TAG | \{(?!-\#) | ["']?\w++["']?[ \t]*:\s)"""
_HOLD_YAML = (FileType.ASSEMBLY, FileType.SNAPSHOT, FileType.METADATA, FileType.SIGNATURES)
"""Tried first then, since YAML's comment `#a = b` looks like MLIR, and a line `%d = x` in a block of text like IR."""

_MACHINES = {3: "an x86", 21: "a PowerPC", 40: "an Arm", 62: "an x86-64", 183: "an AArch64", 243: "a RISC-V"}
_EM_CUDA = 190
_ELF_TYPES = {r.ET_REL: "object", r.ET_EXEC: "executable", r.ET_DYN: "library or executable"}
_AMDGPU = r.EM_AMDGPU.to_bytes(2, "little")


def identify(data: memoryview | bytes, *, read_text: bool = False) -> FileType:
    """All text is `TEXT`, unless `read_text` asks for its language. A file that ends within a magic has that type."""
    head = bytes(data[:HEAD_SIZE])
    if head.startswith(r.MAGIC_64_LITTLE) and head[18:20] == _AMDGPU:
        return FileType.CODE_OBJECT
    if head.startswith(_TAR_MAGICS, 257):
        return FileType.TAR
    could_be_text = head.startswith(_COULD_BE_WORDS) and b"\0" not in head and head[-1] >= ord("\t")
    if head.startswith(_ANY_MAGIC) and not could_be_text:
        return next(file_type for file_type, magics in MAGICS.items() if head.startswith(magics))
    if cut := _CUT_MAGICS.get(head):
        return cut
    if head[4:8] in _FLATBUFFER_IDS and b"\0" in head[:4]:  # After the offset of the root, which no text resembles.
        return _FLATBUFFER_IDS[head[4:8]]
    if head[12:28] == BIG_COFF_ID or (head.startswith(_COFF_MACHINES) and len(head) > 2 and not any(head[16:18])):
        return FileType.COFF
    if not head:
        return FileType.EMPTY
    if head[0] in MSGPACK_MAP_TAGS and b"amd" in bytes(data[: 1 << 16]):
        return FileType.MSGPACK
    is_wide = head.startswith(_UTF16_MARKS)
    if b"\0" in bytes(data[:_BINARY_WINDOW]) and not is_wide:
        return FileType.BINARY
    if not read_text:
        return FileType.TEXT
    language = _language_of(data[:_TEXT_WINDOW])
    return _language_of(data) if language is FileType.TEXT and len(data) > _TEXT_WINDOW else language


def _language_of(data: memoryview | bytes) -> FileType:
    text = b"\n" + str(data, encoding_of(data), "replace").encode().replace(b"\r", b"\n")
    languages = [*(_HOLD_YAML if re.match(_STARTS_AS_YAML, text) else ()), *_TEXT_PATTERNS]
    return next((language for language in languages if re.search(_TEXT_PATTERNS[language], text)), FileType.TEXT)


def encoding_of(text: memoryview | bytes) -> str:
    """Windows PowerShell redirects output as UTF-16."""
    from json import detect_encoding

    return detect_encoding(bytes(text[:4]))


def decode_text(data: memoryview) -> str:
    try:
        return str(data, encoding_of(data), "surrogateescape")
    except UnicodeError as error:
        raise InputError(f"cut short or damaged: {error}") from None


def describe(data: memoryview) -> str:
    """Words that fit after "is"."""
    file_type, head = identify(data[:_TEXT_WINDOW], read_text=True), bytes(data[:HEAD_SIZE])
    if file_type is FileType.ELF or (head and r.MAGIC.startswith(head)):
        return _describe_elf(head)
    return f"binary data that starts with {head[:4].hex(' ')}" if file_type is FileType.BINARY else file_type.value


def _describe_elf(head: bytes) -> str:
    if len(head) < 20:
        return f"an ELF file cut short after {len(head)} bytes"
    kind, machine = (int.from_bytes(head[at : at + 2], "big" if head[5] == 2 else "little") for at in (16, 18))
    if machine == _EM_CUDA:
        return "a CUDA cubin, for NVIDIA GPUs"
    if machine == r.EM_AMDGPU:
        return "a 32-bit ELF file for an R600 GPU"
    if machine in _MACHINES:
        return f"{_MACHINES[machine]} {_ELF_TYPES.get(kind, 'ELF file')}"
    return f"an ELF file for machine {machine}"
