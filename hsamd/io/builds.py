"""Reading a build for `diff` and `snapshot`: code objects, snapshots, and what `dump` wrote."""

import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial

from hsamd.analysis.profiles import FIGURES, Build, Profile, profiles_in, profiles_of
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import FileType, decode_text, describe, identify
from hsamd.io import inputs
from hsamd.io.assembly_input import UnassembledFile
from hsamd.io.parallel import parallel_map
from hsamd.io.scan import METADATA_FILES, ScanPass
from hsamd.schemas.display import counted
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.errors import InputError, MetadataError, located, remark
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document, kernels_key

_BETWEEN_DOCUMENTS = r'(?m)^[ \t]*\.\.\.[ \t\r]*$|(?<=\})\s*?\n(?=\{")'


def read_build(scan: ScanPass) -> Build:
    """The scan can be read again afterwards."""
    scan.sources = [inputs.read("-") if source == "-" else source for source in inputs.at_least_one(scan.sources)]
    scan.is_gate = scan.assembles = True
    build: Build = {}
    with scan:
        read = partial(_read, matches=scan.kernels.keeps)
        for source, part in parallel_map(scan, read, scan.with_metadata(also=METADATA_FILES)):
            kept = [one for one in part if scan.targets.keeps_metadata_for(Target.parse(one) if one else None)]
            if not kept:
                scan.report(
                    InputError(f"{source}: found no code for {scan.targets}; there is code for {', '.join(part)}")
                )
            for target in kept:
                build.setdefault(target, []).extend(part[target])
    if "" in build and len(scan.targets.targets) == 1:
        build = assume_target(build, str(scan.targets))
    at = FIGURES.index("unknown_lds")
    if unknown := [kernel for kernels in build.values() for kernel in kernels if kernel.figures[at]]:
        remark(f"{unknown[0].source}: no file states the LDS of {counted(len(unknown), 'kernel')}, such as this one's")
    return build


def assume_target(build: Build, target: str) -> Build:
    """For the metadata that states none, as that before V4 does."""
    stated = {name: kernels for name, kernels in build.items() if name}
    return stated | {target: stated.get(target, []) + [kernel._replace(target=target) for kernel in build[""]]}


def _read(payload: Payload, matches: Callable[[str], bool]) -> tuple[str, Build]:
    if payload.is_code_object:
        return payload.source, {str(payload.target): profiles_of(payload, matches)}
    if isinstance(payload, UnassembledFile):
        raise payload.cause
    build: Build = {}
    for target, kernels in _stored(payload):
        build.setdefault(target, []).extend(kernel for kernel in kernels if matches(kernel.name))
    return payload.source, build


def _stored(file: Payload) -> Iterator[tuple[str, list[Profile]]]:
    if identify(file.data[:4096], read_text=True) is FileType.SNAPSHOT:
        from hsamd.analysis import snapshot

        if len(file.data) > snapshot.MAX_SIZE:
            raise InputError(f"a snapshot has at most {snapshot.MAX_SIZE >> 20} MiB; make one for each target")
        yield from snapshot.from_snapshot(decode_text(file.data), file.source).items()
        return
    for document in [msgpack_codec.decode(file.data)] if file.type is FileType.MSGPACK else _documents(file):
        listed, stated = document.get(kernels_key(document)), document.get("amdhsa.target")
        if not (isinstance(listed, list) and all(isinstance(kernel, dict) for kernel in listed)):
            raise MetadataError(f"expected {kernels_key(document)} to be a list of kernels")
        target = "" if stated is None else str(Target.parse(str(stated)))
        yield target, profiles_in(document, target, file.source)


def _documents(file: Payload) -> list[Document]:
    from hsamd.schemas.encodings.text import MetadataText, NoMetadata

    documents: list[Document] = []
    text = decode_text(file.data)
    for part in [text] if ".end_amd" in text else re.split(_BETWEEN_DOCUMENTS, text):
        with suppress(NoMetadata), located(f"document {len(documents) + 1}") if documents else nullcontext():
            documents.append(MetadataText(part).document)
    if not documents:
        raise InputError(f"holds no AMD GPU code, metadata or snapshot: it is {describe(file.data)}")
    return documents
