"""LLVM IR to a loadable code object: LLVM writes the machine code, our lowering the note, our linker the file."""

import re
from collections.abc import Mapping, Sequence

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.linker import link
from hsamd.lowering.llvm import inline_assembly, process, retargeting
from hsamd.lowering.llvm.note import completed, with_arguments
from hsamd.lowering.llvm.parsing import Ir, as_printed
from hsamd.lowering.llvm.reader import read_ir
from hsamd.lowering.signature.layout import choose_version, metadata_for, with_needed_features
from hsamd.lowering.signature.model import SignatureSet
from hsamd.schemas.errors import CompileError, Error, LinkError, NotSupportedError, and_more, remark
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document

_OLDEST_VERSION = 4
_LINE = re.compile(r"^line \d+: ")
_READS_HIDDEN_ARGUMENTS = "@llvm.amdgcn.implicitarg.ptr("
_LIBRARY_HINTS = {
    "__oclc_": "ROCm's oclc_*.bc libraries, one for each setting",
    "__ocml_": "ROCm's ocml.bc",
    "__ockl_": "ROCm's ockl.bc",
}


def compile_ir(
    source: Ir,
    target: Target,
    *,
    libraries: Sequence[tuple[str, Ir]] = (),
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
    ir = as_printed(source)
    stated = _signatures(ir, target)
    target = with_needed_features(target, stated)
    version = _version(code_object_version, stated, target)
    if _READS_HIDDEN_ARGUMENTS in ir or (" addrspacecast " in ir and not target.gpu.has_aperture_registers):
        _refuse_moved_hidden_arguments(stated, version)
    ir = retargeting.with_version(retargeting.with_kernels_kept(retargeting.with_plain_kernel_names(ir)), version)
    if libraries:
        ir = _with_libraries(ir, libraries, stated)
    features = _features(target, stated)
    ir = retargeting.for_gpu(ir, target.gpu, features)
    ir = inline_assembly.without_comments(ir)

    final_ir, output = process.call("build", ir, target.processor, ",".join(features), optimization)
    elf = AmdgpuElf(memoryview(inline_assembly.assembled(output) if isinstance(output, str) else output))
    _require_machine_code(elf)

    generated = metadata_for(_signatures(final_ir, target), elf.target, version)
    document = completed(generated, elf.read_document() or {})
    if arguments:
        document = with_arguments(document, arguments)
    try:
        return link([("the compiled module", elf.data)], allow_undefined=allow_undefined, document=document)
    except LinkError as error:
        needed = [hint for prefix, hint in _LIBRARY_HINTS.items() if prefix in str(error)]
        raise (LinkError(f"{error}; add {' and '.join(needed)} with --library") if needed else error) from None


def _signatures(printed: str, target: Target) -> SignatureSet:
    try:
        return read_ir(printed, target, needs_kernels=False)
    except Error as error:
        error.args = (_LINE.sub("", str(error)),)  # The user has never seen this text.
        raise


def _version(requested: int | None, stated: SignatureSet, target: Target) -> int:
    wanted = stated.code_object_version if requested is None else requested
    if wanted in range(_OLDEST_VERSION):
        raise NotSupportedError(f"LLVM 22 cannot write code object V{wanted}; ask for version 4, 5 or 6")
    return choose_version(requested, stated.version_for(target), target)


def _with_libraries(ir: str, libraries: Sequence[tuple[str, Ir]], stated: SignatureSet) -> str:
    linked: str = process.call("add_libraries", ir, list(libraries))
    if len(_wave_sizes(stated)) > 1 and linked.count("\ndefine ") > ir.count("\ndefine "):
        raise NotSupportedError("kernels with waves of 32 and of 64 cannot share library code; compile them apart")
    return linked


def _wave_sizes(stated: SignatureSet) -> set[int | None]:
    return {kernel.wavefront_size for kernel in stated.kernels}


def _features(target: Target, stated: SignatureSet) -> list[str]:
    """What holds for every function. One that names no wave size must have that of the kernels that call it."""
    features = [f"{'+' if on else '-'}{name}" for name, on in target.features.items()]
    sizes = _wave_sizes(stated)
    if len(sizes) == 1 and sizes != {target.gpu.wave_sizes[0]}:
        features.append(f"+wavefrontsize{sizes.pop()}")
    return features


def _require_machine_code(elf: AmdgpuElf) -> None:
    for table in elf.sections_of_type(r.SHT_SYMTAB):
        names, symbols = elf.strings(table.link), elf.symbols(table)
        # The back end takes some intrinsics that it has no code for as calls, to a function that nobody can define.
        undefined = (names[symbol.name] for symbol in symbols if symbol.shndx == r.SHN_UNDEF)
        if intrinsics := [name for name in undefined if name.startswith("llvm.")]:
            raise CompileError(f"LLVM has no {elf.target.processor} code for {', '.join(intrinsics)}")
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
