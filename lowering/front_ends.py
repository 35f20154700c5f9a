"""Signatures from text. The content decides which front end reads it."""

from hsamd.codeobj.file_types import FileType, identify
from hsamd.lowering.signature.model import SignatureSet
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.target import Target

_INSTEAD = {
    FileType.METADATA: "metadata, which `convert` reads",
    FileType.ASSEMBLY: "assembly, which states no parameters; write a signature YAML beside it",
    FileType.SOURCE_CODE: "source code; compile it with clang -S -emit-llvm first",
    FileType.TEXT: "neither",
}


def read_signatures(text: str, target: Target) -> SignatureSet:
    """The kernels in LLVM IR or in a signature YAML."""
    file_type = identify(text.encode(errors="surrogateescape"), read_text=True)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if file_type is FileType.SIGNATURES:
        from hsamd.lowering.signature.yaml_reader import SignatureFile

        return SignatureFile(text).signatures()
    if file_type is FileType.LLVM_IR:
        from hsamd.lowering.llvm.reader import read_ir

        return read_ir(text, target)
    found = _INSTEAD.get(file_type, file_type.value) if text.strip() else "nothing"
    raise InputError(f"expected LLVM IR, or a signature YAML with a 'kernels' key; found {found}")
