"""`generate`: metadata from kernel signatures."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from hsamd.codeobj.file_types import FileType, identify
from hsamd.io import inputs
from hsamd.lowering.front_ends import read_signatures
from hsamd.lowering.signature.layout import metadata_for
from hsamd.lowering.signature.model import KernelSignature, SignatureSet
from hsamd.schemas.errors import InputError, located, remark
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.models import Metadata

if TYPE_CHECKING:
    from hsamd.lowering.ir.module import IrModule


def generate(
    source: "inputs.Source | KernelSignature | Iterable[KernelSignature] | IrModule",
    target: str | Target,
    *,
    code_object_version: int | None = None,
) -> Metadata:
    """The metadata that follows from LLVM IR text or bitcode, a signature YAML, `KernelSignature`s or an `IrModule`.

    Figures that only code generation knows are left out; `embed` takes them from the code object. Bitcode needs
    the extra `compile`.
    """
    target = Target.parse(target)
    _ = target.gpu  # An unknown GPU is not the input's fault, so it is refused before the input is named.
    if not isinstance(source, inputs.SOURCE_TYPES):
        return Metadata.from_document(metadata_for(_signatures_of(source), target, code_object_version))
    given = inputs.read(source)
    with located(given.name):
        signatures = read_signatures(_text_of(given), target)
        for message in signatures.remarks:
            remark(f"{given.name}: {message}")
        return Metadata.from_document(metadata_for(signatures, target, code_object_version))


def _signatures_of(source: "KernelSignature | Iterable[KernelSignature] | IrModule") -> SignatureSet:
    if isinstance(source, KernelSignature):
        return SignatureSet((source,))
    if isinstance(source, Iterable):
        return SignatureSet(tuple(source))
    from hsamd.lowering.backends.amdgpu import signatures_of
    from hsamd.lowering.ir.module import IrModule

    if not isinstance(source, IrModule):
        raise InputError(f"expected a file, kernel signatures or an IrModule; found {type(source).__name__}")
    return signatures_of(source)


def _text_of(given: inputs.Input) -> str:
    if identify(given.data) is not FileType.BITCODE:
        return given.text("LLVM IR or a signature YAML")
    from hsamd.lowering.llvm.parsing import as_printed, naming_newer_llvm

    with naming_newer_llvm(bitcode := bytes(given.data)):
        return as_printed(bitcode)
