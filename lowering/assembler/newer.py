"""Rewords for LLVM 22 what a newer LLVM prints, such as Triton 3.9's. Every line keeps its number."""

import re

from hsamd.schemas.gpu.target import TRIPLE, Target

_TRIPLE = re.compile(r'^([ \t]*\.amdgcn_target[ \t]+")(?:amdgcn|amdgpu[\w.]*)-amd-amdhsa-(?:unknown)?-', re.M)
_PREFETCH_SIZE = re.compile(r"\binstprefsize\(([^()\n]*)\)")
_NEWER_UNWINDING = re.compile(r"^[ \t]*\.cfi_llvm_(?:register_pair|vector_\w+)\b", re.M)
_UNWINDING = re.compile(r"^[ \t]*\.cfi_.*", re.M)
_CACHE_LINE = 128


def loses_unwinding(text: str) -> bool:
    """A table that lacked only some of its rules would mislead a debugger."""
    return ".cfi_llvm_" in text and bool(_NEWER_UNWINDING.search(text))


def for_llvm_22(text: str, target: Target) -> str:
    most = 63 if target.table_row.major == 11 else 255

    def prefetch_size(call: re.Match[str]) -> str:
        lines = f"(({call[1]}+{_CACHE_LINE - 1})/{_CACHE_LINE})"
        return f"({lines}+(({most}-{lines})&({lines}>{most})))"  # There is no `min`, and true is -1.

    text = _PREFETCH_SIZE.sub(prefetch_size, _TRIPLE.sub(rf"\1{TRIPLE}--", text))
    return _UNWINDING.sub("", text) if loses_unwinding(text) else text
