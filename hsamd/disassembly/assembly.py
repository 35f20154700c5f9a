"""One code object as one assembly file, which `link` turns back into it."""

from collections.abc import Iterator
from itertools import groupby, islice

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.elf.notes import pack_notes
from hsamd.disassembly.addresses import Address
from hsamd.disassembly.code_text import CodeText
from hsamd.disassembly.data_text import DataText, byte_lines
from hsamd.disassembly.labels import Labels
from hsamd.disassembly.locating import hits
from hsamd.disassembly.parts import code_objects, remark_on_missing_lines
from hsamd.disassembly.reassembly import confirm, gives_metadata
from hsamd.disassembly.subject import Subject
from hsamd.io.scan import ScanPass
from hsamd.lowering.assembler import process
from hsamd.schemas.display import printable
from hsamd.schemas.encodings.yaml.writer import to_assembly
from hsamd.schemas.errors import Error, InputError, NotSupportedError, located, remark
from hsamd.schemas.garbage_collection import gc_paused


def assembly_file(scan: ScanPass, with_source: bool, at: int | str | None) -> Iterator[bytes]:
    """That of the one code object which the pass selects. Choosing kernels or an address chooses their object."""
    with scan:
        chosen = list(islice(_chosen(scan, at), 2))
        if len(chosen) > 1:
            both = " and ".join(payload.source for payload, _ in chosen)
            raise InputError(
                f"an assembly file holds one code object, but there are {both};"
                " choose by target or by kernel, or name one as `hsamd list` prints it"
            )
        for payload, marked in chosen:
            with located(payload.source), gc_paused():
                text = _text(Subject(payload), with_source, marked)
            if scan.kernels and not all(map(scan.kernels.keeps, _kernel_names(payload))):
                remark(f"{payload.source}: the assembly has its other kernels too, so that it links to the same object")
            yield text.encode()


def _chosen(scan: ScanPass, at: int | str | None) -> Iterator[tuple[Payload, list[int]]]:
    """Each with the addresses of the instructions that `at` means."""
    if at is not None:
        for subject, found in groupby(hits(scan, Address.parse(at)), lambda hit: hit.subject):
            yield subject.payload, [hit.location().instruction.address for hit in found]
        return
    for item in code_objects(scan):
        if isinstance(item, Error):
            scan.report(item)
        elif not scan.kernels or list(filter(scan.kernels.keeps, _kernel_names(item))):
            yield item, []


def _kernel_names(payload: Payload) -> list[str]:
    with located(payload.source):
        return [name.removesuffix(".kd") for name in payload.elf.kernel_symbols]


def _text(subject: Subject, with_source: bool, marked: list[int]) -> str:
    program, elf = subject.program, subject.program.elf
    _require_support(elf)
    if with_source and not subject.has_lines:
        remark_on_missing_lines(subject.payload.source)
    labels = Labels(subject.layout)
    code = CodeText(subject, labels, with_source)
    for address in marked:
        code.mark(address)
    data = DataText(labels, code)
    lines = [
        f"// {printable(subject.payload.source)}",
        f'.amdgcn_target "{elf.target.full_name}"',
        f".amdhsa_code_object_version {elf.version}",
        *labels.absolute,
    ]
    for index in sorted(labels.sections, key=lambda i: (i not in program.code_ranges, labels.sections[i].addr)):
        lines += labels.heading(index)
        lines += code.lines(index) if index in program.code_ranges else data.lines(index)
    text = "\n".join([*lines, *_metadata(elf), ""])
    for error in subject.damage.values():
        raise error
    confirm(program, text)
    return text


def _require_support(elf: AmdgpuElf) -> None:
    if not elf.is_linked:
        raise NotSupportedError("is not linked, and assembly is written for a loadable object; run `hsamd link` first")
    if (elf.version or 0) < 4:
        raise NotSupportedError("cannot be written as assembly: LLVM 22 assembles only HSA code objects from V4 on")
    if elf.target.table_row.is_newer_than_llvm:
        raise NotSupportedError(f"{elf.target.processor} is newer than LLVM 22, which hsamd assembles with")
    process.program()


def _metadata(elf: AmdgpuElf) -> list[str]:
    if (document := elf.read_document()) is None:
        return []
    block = to_assembly(document).rstrip("\n")
    if gives_metadata(elf, block):
        return ["", block]
    heading = [
        "",
        "// The metadata as bytes, since the assembler refuses or changes its text.",
        '.section .note,"a",@note',
    ]
    return [*heading, ".p2align 2", *byte_lines(pack_notes(elf.metadata_notes))]
