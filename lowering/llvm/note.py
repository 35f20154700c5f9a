"""The note of a compiled module: our metadata for its final IR, completed from the back end's."""

from collections.abc import Mapping

from hsamd.schemas.errors import CompileError, remark
from hsamd.schemas.metadata.document import Document, kernels_of, name_of

_KERNELS = "amdhsa.kernels"


def completed(generated: Document, back_end: Document) -> Document:
    """`generated`, with the figures, keys and kernels that only the back end has, for the kernels that it wrote."""
    ours = {kernel[".name"]: kernel for kernel in generated[_KERNELS]}
    kernels = [
        _checked(ours.get(name_of(theirs), {}), theirs, f"kernel '{name_of(theirs)}'")
        for theirs in kernels_of(back_end)
    ]
    return _checked(generated | {_KERNELS: kernels}, back_end, "the module")


def with_arguments(document: Document, arguments: Mapping[str, list[Document]]) -> Document:
    """`document`, with each kernel's `.args` as its source has them. They must lie where the code reads them."""

    def places(listed: list[Document]) -> list[tuple[object, ...]]:
        return [(argument[".offset"], argument[".size"], argument[".value_kind"]) for argument in listed]

    kernels = []
    for kernel in kernels_of(document):
        described = arguments[kernel[".name"]]
        if places(described) != places(kernel[".args"]):
            raise CompileError(f"kernel '{name_of(kernel)}': LLVM did not lay the arguments out as its signature does")
        kernels.append(kernel | {".args": described})
    return document | {_KERNELS: kernels}


def _checked(ours: Document, theirs: Document, place: str) -> Document:
    """Where the two differ the back end is right, since the machine code is its work."""
    disputed = {key for key, value in ours.items() if theirs.get(key) != value} - {_KERNELS}
    if disputed:
        remark(f"{place}: LLVM's back end differs from the IR's signature in {', '.join(sorted(disputed))}; it wins")
    return theirs | {key: value for key, value in ours.items() if key not in disputed}
