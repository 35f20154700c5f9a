"""Metadata from signature files, for assembled objects that have none."""

from collections.abc import Iterator, Sequence

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import FileType
from hsamd.codeobj.kernel import Program
from hsamd.edit.code_objects import embed_metadata
from hsamd.edit.counting import RegisterCounter
from hsamd.io.inputs import Input
from hsamd.lowering.front_ends import read_signatures
from hsamd.lowering.signature.layout import metadata_for
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.errors import LinkError, located
from hsamd.schemas.gpu import limits
from hsamd.schemas.metadata.document import Document, kernels_of, merge, name_of


def with_signatures(objects: Sequence[Input], files: Sequence[Input], check: bool) -> list[Input]:
    """Each signature goes to the object without metadata that has its kernel."""
    payloads = [Payload.of_file(given.name, FileType.CODE_OBJECT, given.data) for given in objects]
    # The linker refuses objects that differ in their GPU or their version.
    target, version = payloads[0].elf.target, payloads[0].version
    root: Document = {}
    by_symbol: dict[str, tuple[Document, str]] = {}
    for file in files:
        with located(file.name):
            document = metadata_for(read_signatures(file.text("a signature YAML"), target), target, version)
            for kernel in kernels_of(document):
                if kernel[".symbol"] in by_symbol:
                    raise LinkError(f"kernel '{name_of(kernel)}' has a signature in an earlier file too")
                by_symbol[kernel[".symbol"]] = kernel, file.name
        root = merge([root, document | {"amdhsa.kernels": []}])
    results, described = [], set[str]()
    for payload in payloads:
        symbols = [] if payload.elf.metadata_notes else [one for one in payload.elf.kernel_symbols if one in by_symbol]
        if symbols:
            kernels, names = zip(*map(by_symbol.__getitem__, symbols), strict=True)
            note = msgpack_codec.encode(root | {"amdhsa.kernels": [*_with_figures(Program(payload.elf), kernels)]})
            payload = embed_metadata(payload, Input(" and ".join(dict.fromkeys(names)), memoryview(note)), check)
        described.update(symbols)
        results.append(Input(payload.source, payload.data))
    for kernel, name in map(by_symbol.__getitem__, sorted(by_symbol.keys() - described)):
        raise LinkError(f"{name}: no assembly file without a metadata block has a kernel '{name_of(kernel)}'")
    return results


def _with_figures(program: Program, kernels: Sequence[Document]) -> Iterator[Document]:
    """A signature that states no limit gets, as in `emit`, the most work-items whose VGPRs fit."""
    counter, gpu = RegisterCounter(program), program.elf.target.gpu
    for kernel in kernels:
        if not (stored := (compiled := program.kernel(kernel)).stored):
            yield kernel
            continue
        descriptor = stored.descriptor
        usage = descriptor.allocated_vgprs(gpu), descriptor.wavefront_size, bool(descriptor.workgroup_processor_mode)
        counts = counter.counts(compiled, stored.figures(gpu, program.elf.version or 0), is_about_to_be_linked=True)
        yield {".max_flat_workgroup_size": limits.largest_workgroup(gpu, *usage)} | counts | kernel
