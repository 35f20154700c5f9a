"""Having LLVM itself read IR, which is the only way to read bitcode."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hsamd.lowering.llvm import process
from hsamd.lowering.llvm.respelling import for_llvm_22
from hsamd.schemas.errors import CompileError

Ir = str | bytes
"""Text, or bitcode."""

_LLVM_VERSION = 22
_NEWER_TRIPLE = re.compile(r'^target triple = "amdgpu', re.M)
_PRODUCER = re.compile(r"(?:clang version |Producer: 'LLVM)(\d{1,4})")
_UNKNOWN_TO_LLVM = re.compile(r"line \d+, column \d+: (?!expected top-level)|(?i:intrinsic)|llvm\.\w")


def as_printed(source: Ir) -> str:
    """The verified module, in the text that LLVM prints for it. Only what LLVM refuses as it stands is respelt."""
    try:
        printed: str = process.call("read", source)
    except process.Crash:
        raise
    except CompileError:
        text = source if isinstance(source, str) else process.call("read", source, False)
        printed = process.call("read", for_llvm_22(text))
    return printed


@contextmanager
def naming_newer_llvm(source: Ir) -> Iterator[None]:
    """An error about something that LLVM does not know says so, if the IR is from a later release."""
    try:
        yield
    except CompileError as error:
        if _is_from_newer_llvm(source, str(error)):
            error.args = (f"{error}; this IR is from an LLVM newer than {_LLVM_VERSION}, which hsamd uses",)
        raise


def _is_from_newer_llvm(source: Ir, message: str) -> bool:
    """Text may name its producer. For bitcode, LLVM's message does."""
    evidence = source if isinstance(source, str) and _UNKNOWN_TO_LLVM.search(message) else message
    producer = _PRODUCER.search(evidence)
    return bool(_NEWER_TRIPLE.search(evidence) or (producer and int(producer[1]) > _LLVM_VERSION))
