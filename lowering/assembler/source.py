"""Assembling a text. LLVM wants the GPU, the wave size and true16 on its command line; here they come from the text."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.lowering.assembler import newer, process
from hsamd.lowering.assembler.messages import errors_in, messages_in
from hsamd.schemas.errors import AssemblyError, Error, NotSupportedError, TargetError, and_more, remark
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import kernels_of

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|(?:;|//).*|/\*(?s:.*?)\*/')
_TARGET = re.compile(r"""^[ \t]*(?:\.amdgcn_target|amdhsa\.target:)[ \t]+["']?(amd(?:gcn|gpu)[\w.:+-]+)""", re.M)
_OTHER_TARGET = re.compile(r"directive's target id (\S+) does not match")
_BEFORE_V4 = re.compile(
    r"^[ \t]*\.(?:amd_amdgpu_hsa_metadata|amd_kernel_code_t|hsa_code_object_\w+|amdhsa_code_object_version[ \t]+[23])\b"
    r'|^[ \t]*\.amdgcn_target[ \t]+"[^":]*\+',
    re.M,
)
_PREPROCESSOR = re.compile(r"^#(?:include|define|ifdef|ifndef|endif)\b", re.M)
_LISTING = re.compile(r"^ +0x[0-9a-f]+  [0-9a-f]{8}\b", re.M)
_PROBE = Target("gfx602")
"""No HSA code is for this GPU, so the assembler's complaint names the target of an included file."""


class Settings(NamedTuple):
    target: Target | None = None
    """The text must agree with it."""
    default_target: Target | None = None
    default_version: int | None = None
    include_dirs: Sequence[str] = ()
    symbols: Mapping[str, int] = {}


def assemble(text: str, name: str, settings: Settings, *, has_lines: bool = True) -> bytes:
    """A relocatable object. Remarks start with `name`. `has_lines` is false for a text that the user never saw."""
    run = run_assembler(text, settings)
    if run.relocatable is None:
        errors = errors_in(run.printed)
        first = next((error for error in errors if "include file" in error.text), errors[0])
        raise AssemblyError((str(first) if has_lines else first.text) + and_more(len(errors) - 1))
    for warning in dict.fromkeys(messages_in(run.printed)):
        remark(f"{name}: {warning if has_lines else warning.text}")
    if newer.loses_unwinding(text):
        remark(f"{name}: its unwinding tables were left out, since LLVM 22 does not know all its .cfi directives")
    return run.relocatable


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def without_comments(text: str) -> str:
    """Every line keeps its number."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


def stated_target(code: str) -> Target | None:
    """By the text itself, which has no comments, and not by a file that it includes."""
    stated = _TARGET.search(code)
    return Target.parse(stated[1]) if stated else None


def run_assembler(text: str, settings: Settings) -> process.Run:
    options = process.user_options(settings.include_dirs, settings.symbols)
    process.program()
    text = unix_lines(text) + "\n"
    code = without_comments(text)
    _refuse_other_dialects(code)

    target = settings.target or stated_target(code) or settings.default_target
    run = _best_run(text, code, target or _PROBE, settings.default_version, options)
    if other := _OTHER_TARGET.search(run.printed):
        target = Target.parse(other[1])
        if settings.target and not settings.target.describes(target):
            raise TargetError(f"is written for {target}, not {settings.target}")
        run = _best_run(text, code, target, settings.default_version, options)
    elif target is None and "Could not find include file" not in run.printed:
        raise NotSupportedError("names no GPU; add .amdgcn_target, or give --target")
    return run


def _refuse_other_dialects(code: str) -> None:
    for pattern, cause in (
        (_BEFORE_V4, "belongs to code object V2 or V3, which LLVM 22 cannot assemble"),
        (_LISTING, "is a line of a listing; write the file with 'hsamd disasm --format asm'"),
        (_PREPROCESSOR, "would be taken for a comment; run the C preprocessor first"),
    ):
        if found := pattern.search(code):
            line = code.count("\n", 0, found.start()) + 1
            raise NotSupportedError(f"line {line}: '{found[0].strip()}' {cause}")


def _best_run(text: str, code: str, target: Target, version: int | None, options: list[str]) -> process.Run:
    """The first reading of the text that assembles, else the one with the fewest errors."""
    gpu = target.table_row
    if gpu.is_newer_than_llvm:
        raise NotSupportedError(f"{gpu.name} is newer than LLVM 22, which hsamd assembles with")
    text = newer.for_llvm_22(text, target)
    is_v4 = re.search(r"amdhsa\.version:\s*[\[-]\s*1\s*[,-]\s*[01]\b", code)
    version = 6 if gpu.is_generic else max(version or (4 if is_v4 else 5), 4)
    waves = _wave_sizes(code) if gpu.major >= 10 and gpu.isa < (12, 5) else [()]
    # `v0.l` needs true16, and `v0` as a 16-bit operand needs it off.
    spellings = [[], ["-real-true16" if gpu.major == 11 else "+real-true16"]] if gpu.major >= 11 else [[]]
    failed, doubted = [], []
    for sizes, true16 in product(waves, spellings):
        run = process.run(text, target, version, [*(f"+wavefrontsize{size}" for size in sizes), *true16], options)
        if run.relocatable is None:
            if _OTHER_TARGET.search(run.printed):
                return run
            failed.append(run)
        elif len(waves) == 1 or _listed_wave_sizes(run.relocatable) <= set(sizes):
            return run
        elif sizes == waves[0]:  # It stands unless the metadata's wave size works too; `check` has a rule for that.
            doubted.append(run)
    return doubted[0] if doubted else min(failed, key=lambda run: len(errors_in(run.printed)))


def _wave_sizes(code: str) -> list[tuple[int, ...]]:
    """What to try. Includes, macros and conditions can hide which one holds."""
    stated = {32 if bit == "1" else 64 for bit in re.findall(r"\.amdhsa_wavefront_size32[ \t]+([01])[ \t]*\n", code)}
    return [(stated.pop(),)] if len(stated) == 1 else [(32,), (64,), (32, 64)] if stated else [(32,), (64,)]


def _listed_wave_sizes(relocatable: bytes) -> set[object]:
    with suppress(Error):
        document = AmdgpuElf(memoryview(relocatable)).read_document() or {}
        return {kernel.get(".wavefront_size") for kernel in kernels_of(document)} & {32, 64}
    return set()
