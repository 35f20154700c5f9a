"""`generate`: metadata from kernel signatures."""

from collections.abc import Iterable

from hsamd.api import files
from hsamd.codeobj.identify import BITCODE_MAGICS
from hsamd.lowering.front_ends import read_signatures
from hsamd.lowering.layout import metadata_for
from hsamd.lowering.signature import KernelSignature, SignatureSet
from hsamd.schemas.errors import remark
from hsamd.schemas.models import Metadata
from hsamd.schemas.target import Target


def generate(
    source: files.Source | KernelSignature | Iterable[KernelSignature],
    target: str | Target,
    *,
    code_object_version: int | None = None,
) -> Metadata:
    """The metadata that follows from LLVM IR text or bitcode, a signature YAML or `KernelSignature`s.

    Figures that only code generation knows are left out; `embed` takes them from the code object. Bitcode needs
    the extra `compile`.
    """
    target = Target.parse(target)
    _ = target.gpu  # An unknown GPU is not the input's fault, so it is refused before the input is named.
    if not isinstance(source, files.SOURCE_TYPES):
        kernels = (source,) if isinstance(source, KernelSignature) else tuple(source)
        return Metadata.from_document(metadata_for(SignatureSet(kernels), target, code_object_version))
    given = files.read(source)
    with files.located(given.name):
        signatures = read_signatures(_text_of(given), target)
        for message in signatures.remarks:
            remark(f"{given.name}: {message}")
        return Metadata.from_document(metadata_for(signatures, target, code_object_version))


def _text_of(given: files.Input) -> str:
    if given.data[:4] not in BITCODE_MAGICS:
        return given.text("LLVM IR or a signature YAML")
    from hsamd.lowering.llvm.parsing import as_printed

    return as_printed(bytes(given.data))
