"""Metadata from signature files, for assembled objects that have none."""

from collections.abc import Sequence

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import FileType
from hsamd.edit.code_objects import embed_metadata
from hsamd.io.inputs import Input
from hsamd.lowering.front_ends import read_signatures
from hsamd.lowering.signature.layout import metadata_for
from hsamd.schemas.errors import LinkError, located
from hsamd.schemas.metadata.document import Document, kernels_of, name_of


def with_signatures(objects: Sequence[Input], files: Sequence[Input], check: bool) -> list[Input]:
    """Each signature goes to the object without metadata that has its kernel."""
    results = []
    described: set[str] = set()
    unused: dict[str, str] = {}
    for given in objects:
        payload = Payload.of_file(given.name, FileType.CODE_OBJECT, given.data)
        own: dict[str, Document] = {}
        for file in files:
            with located(file.name):
                signatures = read_signatures(file.text("a signature YAML"), payload.elf.target)
                document = metadata_for(signatures, payload.elf.target, payload.version)
            for kernel in kernels_of(document):
                unused[name := name_of(kernel)] = file.name
                if name in own:
                    raise LinkError(f"{file.name}: kernel '{name}' has a signature in an earlier file too")
                if not payload.elf.metadata_notes and kernel[".symbol"] in payload.elf.kernel_symbols:
                    own[name] = kernel
        if own:
            payload = embed_metadata(payload, document | {"amdhsa.kernels": list(own.values())}, check)
        described |= own.keys()
        results.append(Input(given.name, payload.data))
    for name in sorted(unused.keys() - described):
        raise LinkError(f"{unused[name]}: no assembly file without a metadata block has a kernel '{name}'")
    return results
