"""Having LLVM itself read IR, which is the only way to read bitcode."""

import re

from hsamd.lowering.llvm import process
from hsamd.schemas.errors import CompileError

Ir = str | bytes
"""Text, or bitcode."""

_LLVM_VERSION = 22
_NEWER_TRIPLE = re.compile(r'^target triple = "amdgpu', re.M)
_PRODUCER = re.compile(r"(?:clang version |Producer: 'LLVM)(\d{1,4})")
_SYNTAX_ERROR = re.compile(r"line \d+, column")


def as_printed(source: Ir) -> str:
    """The verified module, in the text that LLVM prints for it."""
    try:
        printed: str = process.call("read", source)
    except CompileError as error:
        if _is_from_newer_llvm(source, str(error)):
            error.args = (f"{error}; this IR is from an LLVM newer than {_LLVM_VERSION}, which hsamd uses",)
        raise
    return printed


def _is_from_newer_llvm(source: Ir, message: str) -> bool:
    """Text may name its producer. For bitcode, LLVM's message does."""
    evidence = source if isinstance(source, str) and _SYNTAX_ERROR.match(message) else message
    producer = _PRODUCER.search(evidence)
    return bool(_NEWER_TRIPLE.search(evidence) or (producer and int(producer[1]) > _LLVM_VERSION))
