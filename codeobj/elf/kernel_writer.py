"""A loadable code object from raw machine code, descriptors and metadata."""

from collections.abc import Sequence
from typing import NamedTuple

from hsamd.codeobj.descriptor.fields import ALIGNMENT, DESCRIPTOR, ENTRY_ALIGNMENT, Descriptor
from hsamd.codeobj.elf import notes, records as r
from hsamd.codeobj.elf.flags import flags_for
from hsamd.codeobj.elf.writer import OutputSection, OutputSymbol, SharedObject
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document

_S_NOP = (0xBF800000).to_bytes(4, "little")
_S_CODE_END = (0xBF9F0000).to_bytes(4, "little")
_GLOBAL = r.STB_GLOBAL << 4


class RawKernel(NamedTuple):
    name: str
    code: bytes
    descriptor: Descriptor
    """Its entry offset is filled in when it is written."""


def write_kernels(target: Target, version: int, document: Document, kernels: Sequence[RawKernel]) -> bytes:
    rodata = OutputSection(b".rodata", r.SHT_PROGBITS, r.SHF_ALLOC)
    text = OutputSection(b".text", r.SHT_PROGBITS, r.SHF_ALLOC | r.SHF_EXECINSTR)
    symbols: list[OutputSymbol] = []
    for kernel in kernels:
        name = kernel.name.encode(errors="surrogateescape")
        text.add(_S_NOP * (-text.size % ENTRY_ALIGNMENT // 4))
        entry, place = text.add(kernel.code, ENTRY_ALIGNMENT), rodata.add(b"", ALIGNMENT, DESCRIPTOR.size)
        symbols.append(OutputSymbol(name, _GLOBAL | r.STT_FUNC, r.STV_PROTECTED, text, entry, len(kernel.code)))
        symbols.append(
            OutputSymbol(name + b".kd", _GLOBAL | r.STT_OBJECT, r.STV_PROTECTED, rodata, place, DESCRIPTOR.size)
        )
    text.add(_prefetch_padding(target.gpu, text.size))

    output = SharedObject(
        [rodata, text], notes.pack_notes([notes.Note(notes.METADATA, msgpack_codec.encode(document))]), symbols
    )
    for kernel, code, stored in zip(kernels, symbols[::2], symbols[1::2], strict=True):
        distance = text.address + code.offset - rodata.address - stored.offset
        descriptor = kernel.descriptor._replace(entry_offset=distance)
        DESCRIPTOR.pack_into(output.image, rodata.offset + stored.offset, *descriptor)
    return output.finish(version, flags_for(target, version))


def _prefetch_padding(gpu: Gpu, end: int) -> bytes:
    """What LLVM puts after the last kernel, because these GPUs fetch instructions some cache lines ahead."""
    if gpu.major < 10 and not gpu.has_unified_agprs:
        return b""
    line = 128 if gpu.major >= 11 else 64
    word, lines = (_S_NOP, 16) if gpu.has_unified_agprs else (_S_CODE_END, 3)
    return word * ((-end % line + lines * line) // 4)
