"""LLVM IR to a loadable code object: LLVM writes the machine code, our lowering the note, our linker the file."""

import re
from collections.abc import Mapping, Sequence

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.linker import link
from hsamd.lowering.llvm import device_libraries, inline_assembly, process, respelling, retargeting
from hsamd.lowering.llvm.device_libraries import Build, Library
from hsamd.lowering.llvm.features import Features, spelt, wave_sizes
from hsamd.lowering.llvm.note import completed, with_arguments
from hsamd.lowering.llvm.parsing import Ir, as_printed
from hsamd.lowering.llvm.reader import read_ir
from hsamd.lowering.signature.layout import choose_version, metadata_for, with_needed_features
from hsamd.lowering.signature.model import SignatureSet
from hsamd.schemas.errors import CompileError, Error, LinkError, NotSupportedError, and_more, located, remark
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document

_OLDEST_VERSION = 4
_LINE = re.compile(r"^line \d+: ")
_READS_HIDDEN_ARGUMENTS = "@llvm.amdgcn.implicitarg.ptr("
_NO_INSTRUCTION = re.compile(r"(?:Cannot select: intrinsic %|Op #\d+: t\d+: \S+ = )(llvm\.[\w.]+)")
_TRUE16 = "real-true16"


def compile_ir(
    source: Ir,
    target: Target,
    *,
    libraries: Sequence[tuple[str, Ir]] = (),
    device_libs: str | None = None,
    features: Features | None = None,
    optimization: int = 2,
    code_object_version: int | None = None,
    allow_undefined: bool = False,
    arguments: Mapping[str, list[Document]] | None = None,
) -> bytes:
    """Each library comes with a name for errors. `arguments` has each kernel's `.args`, where the IR says less."""
    if type(optimization) is not int or not 0 <= optimization <= 3:
        raise NotSupportedError(f"unknown optimisation level {optimization!r}; expected 0, 1, 2 or 3")
    if target.gpu.is_newer_than_llvm:
        raise NotSupportedError(f"{target.processor} is newer than LLVM 22, which hsamd compiles with")
    if isinstance(source, str) and target.gpu.major == 9 and ".async" in source:
        source = respelling.without_async_marks(source)
    ir, asked = as_printed(source), features or {}
    _refuse_another_wave_size(ir, asked)
    stated = _signatures(ir, target, asked)
    target = with_needed_features(target, stated)
    version = _version(code_object_version, stated, target)
    if _READS_HIDDEN_ARGUMENTS in ir or (" addrspacecast " in ir and not target.gpu.has_aperture_registers):
        _refuse_moved_hidden_arguments(stated, version)
    ir = retargeting.with_version(retargeting.with_kernels_kept(retargeting.with_plain_kernel_names(ir)), version)
    sizes = _wave_sizes(stated, target, asked)
    build = Build(target.gpu, sizes, version)
    to_link = [_library(name, code) for name, code in libraries]
    if device_libs is not None:
        to_link += device_libraries.pick(device_libs, ir, build, bool(libraries))
    if to_link:
        ir = _with_libraries(ir, to_link, build)
    ir = retargeting.with_copies_to_lds_fenced(ir)
    common = _common_features(target, sizes, asked)
    ir = inline_assembly.without_comments(retargeting.for_gpu(ir, target.gpu, spelt(common), asked))

    final_ir, output = _build(ir, target, common, optimization)
    elf = AmdgpuElf(memoryview(inline_assembly.assembled(output) if isinstance(output, str) else output))
    _require_machine_code(elf)

    generated = metadata_for(_signatures(final_ir, target, asked), elf.target, version)
    document = completed(generated, elf.read_document() or {})
    if arguments:
        document = with_arguments(document, arguments)
    try:
        return link([("the compiled module", elf.data)], allow_undefined=allow_undefined, document=document)
    except LinkError as error:
        raise (device_libraries.with_advice(error) if device_libs is None else error) from None


def _build(ir: str, target: Target, features: Features, level: int) -> tuple[str, bytes | str]:
    """The final IR, and the relocatable object or its assembly."""
    settings = target.processor, ",".join(spelt(features)), level, retargeting.not_to_infer(ir, target.gpu)
    try:
        built: tuple[str, bytes | str] = process.call("build", ir, *settings)
    except process.Crash:
        # LLVM 22's use of gfx11's half registers is new, and packing halves, as a matmul does, may fail an assertion.
        if target.gpu.major != 11 or _TRUE16 in features:
            raise
        without = {**features, _TRUE16: False}
        return _build(retargeting.for_gpu(ir, target.gpu, spelt(without), [_TRUE16]), target, without, level)
    except CompileError as error:
        if lacking := _NO_INSTRUCTION.search(str(error)):
            raise _no_code(target, [lacking[1]]) from None
        raise
    return built


def _no_code(target: Target, intrinsics: list[str]) -> CompileError:
    return CompileError(f"LLVM has no {target.processor} code for {', '.join(intrinsics)}")


def _signatures(printed: str, target: Target, features: Features) -> SignatureSet:
    try:
        return read_ir(printed, target, needs_kernels=False, features=features)
    except Error as error:
        error.args = (_LINE.sub("", str(error)),)  # The user has never seen this text.
        raise


def _version(requested: int | None, stated: SignatureSet, target: Target) -> int:
    wanted = stated.code_object_version if requested is None else requested
    if wanted in range(_OLDEST_VERSION):
        raise NotSupportedError(f"LLVM 22 cannot write code object V{wanted}; ask for version 4, 5 or 6")
    return choose_version(requested, stated.version_for(target), target)


def _library(name: str, code: Ir) -> Library:
    with located(name):
        return Library(name, as_printed(code) if isinstance(code, str) else code)


def _with_libraries(ir: str, libraries: Sequence[Library], build: Build) -> str:
    ir = device_libraries.with_printf_support(ir)
    result: tuple[str, list[tuple[str, str]]] = process.call("add_libraries", ir, list(map(tuple, libraries)))
    linked, constants = result
    if len(build.wave_sizes) > 1 and linked.count("\ndefine ") > ir.count("\ndefine "):
        raise NotSupportedError("kernels with waves of 32 and of 64 cannot share library code; compile them apart")
    device_libraries.refuse_contradictions([*constants, ("the library code that the IR holds", ir)], build)
    return linked


def _refuse_another_wave_size(ir: str, asked: Features) -> None:
    """A front end may have built the wave size that it states into the code."""
    for size, other in ((32, 64), (64, 32)):
        is_refused = asked.get(f"wavefrontsize{size}") is False or other in wave_sizes(asked)
        if is_refused and re.search(rf'"target-features"="[^"]*\+wavefrontsize{size}', ir):
            raise NotSupportedError(f"the IR was written for waves of {size}; have the front end write it for {other}")


def _wave_sizes(stated: SignatureSet, target: Target, asked: Features) -> set[int]:
    of_kernels = {kernel.wavefront_size for kernel in stated.kernels if kernel.wavefront_size}
    return of_kernels or set(wave_sizes(asked) or target.gpu.wave_sizes[:1])


def _common_features(target: Target, sizes: set[int], asked: Features) -> Features:
    """What holds for every function. One that names no wave size must have that of the kernels that call it."""
    features = {**target.features, **asked}
    if len(sizes) == 1 and sizes != {target.gpu.wave_sizes[0]}:
        features[f"wavefrontsize{min(sizes)}"] = True
    return features


def _require_machine_code(elf: AmdgpuElf) -> None:
    for table in elf.sections_of_type(r.SHT_SYMTAB):
        names, symbols = elf.strings(table.link), elf.symbols(table)
        # The back end takes some intrinsics that it has no code for as calls, to a function that nobody can define.
        undefined = (names[symbol.name] for symbol in symbols if symbol.shndx == r.SHN_UNDEF)
        if intrinsics := [name for name in undefined if name.startswith("llvm.")]:
            raise _no_code(elf.target, intrinsics)
        empty = [names[symbol.name] for symbol in symbols if not symbol.size and symbol.type == r.STT_FUNC]
        if kernels := [name for name in empty if f"{name}.kd" in elf.kernel_symbols]:
            remark(
                f"kernel '{kernels[0]}'{and_more(len(kernels) - 1)} has no machine code and must not be launched:"
                " every path through it is unreachable or has undefined behaviour"
            )


def _refuse_moved_hidden_arguments(stated: SignatureSet, version: int) -> None:
    """Front ends write the offsets of hidden arguments into the IR, and V5 moved them all."""
    written_for = stated.code_object_version or stated.implied_version
    if written_for is not None and (written_for >= 5) != (version >= 5):
        raise NotSupportedError(
            f"the IR was written for code object V{written_for}, and V{version} has its hidden arguments elsewhere;"
            f" have the front end write it for V{version}"
        )
