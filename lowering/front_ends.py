"""Signatures from text. The content decides which front end reads it."""

import re

from hsamd.lowering.llvm.statements import starts_like_ir
from hsamd.lowering.signature.model import SignatureSet
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.target import Target

_SIGNATURE_KEY = re.compile(r"""(?:^|[{,])[ \t]*["']?(?:kernels?|parameters|name)["']?[ \t]*:""", re.I | re.M)
_DEFINITION = re.compile(r"^[ \t]*define\b.*@", re.M)
_LOOKALIKES = {
    r"\A\x7fELF": "an ELF file; `dump` prints the metadata of a code object",
    r"amdhsa\.kernels|^Kernels:\s*- Name:": "metadata, which `convert` reads",
    r"\.amdgcn_target|\.amdhsa_kernel": "assembly, which states no parameters; write a signature YAML beside it",
    r"\b__global__\b|\b(?:__)?kernel\s+void\b": "source code; compile it with clang -S -emit-llvm first",
    r"\A\s*\Z": "nothing",
}


def read_signatures(text: str, target: Target) -> SignatureSet:
    """The kernels in LLVM IR or in a signature YAML."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not starts_like_ir(text):
        if _SIGNATURE_KEY.search(text) and not _DEFINITION.search(text) and "SymbolName:" not in text:
            from hsamd.lowering.signature.yaml_reader import SignatureFile

            return SignatureFile(text).signatures()
        if not _DEFINITION.search(text):
            found = next((what for pattern, what in _LOOKALIKES.items() if re.search(pattern, text, re.M)), "neither")
            raise InputError(f"expected LLVM IR, or a signature YAML with a 'kernels' key; found {found}")
    from hsamd.lowering.llvm.reader import read_ir

    return read_ir(text, target)
