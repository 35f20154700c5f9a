"""Gathering the objects' sections into the code object's."""

from collections.abc import Sequence
from struct import Struct

from hsamd.codeobj.buffers import gather, require_within_limit, unpack
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.writer import OutputSection
from hsamd.codeobj.linker.inputs import InputObject, Placement
from hsamd.schemas.errors import InputError, LinkError, located

_SHF_MERGE_STRINGS, _SHF_TLS, _SHF_COMPRESSED, _SHF_EXCLUDE = 0x30, 0x400, 0x800, 0x80000000
_ACCESS = r.SHF_ALLOC | r.SHF_WRITE | r.SHF_EXECINSTR
_COPIED = frozenset([r.SHT_PROGBITS, r.SHT_NOBITS, r.SHT_INIT_ARRAY, r.SHT_FINI_ARRAY])
_ARRAYS = (r.SHT_INIT_ARRAY, r.SHT_FINI_ARRAY)
_GATHERED = (b".text.", b".rodata.", b".data.", b".bss.", b".init_array.", b".fini_array.")
_WORD = Struct("<I")
_COMDAT = 1
_COMPRESSION = Struct("<8xQQ")
"""Unpacked size and alignment."""
_MAX_ALIGNMENT = 1 << 21
_NO_PRIORITY = 1 << 16

Sections = dict[bytes, OutputSection]


def place_sections(inputs: Sequence[InputObject]) -> Sections:
    """Fills in each input's `placements`."""
    outputs: Sections = {}
    signatures: set[str] = set()
    arrays: list[tuple[int, InputObject, int, bytes]] = []
    for item in inputs:
        with located(item.name):
            repeated = _repeated_comdat_sections(item, signatures) if item.groups else ()
            for index, section in enumerate(item.elf.sections):
                if section.type not in _COPIED or index in repeated or section.flags & _SHF_EXCLUDE:
                    continue
                name = item.section_names.raw(section.name)
                if section.type in _ARRAYS:
                    suffix = name.rpartition(b".")[2]
                    arrays.append((int(suffix[:9]) if suffix.isdigit() else _NO_PRIORITY, item, index, name))
                elif section.size or section.flags & r.SHF_ALLOC:
                    _place(item, index, name, outputs)
    for _, item, index, name in sorted(arrays, key=lambda array: array[0]):
        with located(item.name):
            _place(item, index, name, outputs)
    return outputs


def _repeated_comdat_sections(item: InputObject, signatures: set[str]) -> set[int]:
    """Of the groups with one signature, the first is kept."""
    repeated: set[int] = set()
    for group in item.groups:
        words = [word for (word,) in _WORD.iter_unpack(item.elf.table(group, _WORD))]
        if words and words[0] & _COMDAT:
            signature = item.symbol_name(group.info)
            if signature in signatures:
                repeated.update(words[1:])
            signatures.add(signature)
    return repeated


def _place(item: InputObject, index: int, name: bytes, outputs: Sections) -> None:
    section = item.elf.sections[index]
    _, kind, flags, _, _, size, _, _, alignment, entsize = section
    contents = item.elf.contents(section)
    if flags & _SHF_COMPRESSED:
        from hsamd.codeobj.compression import Inflater

        size, alignment = unpack(_COMPRESSION, contents, 0, "a compressed section's header")
        require_within_limit(size, len(contents))
        contents = gather(Inflater(contents[_COMPRESSION.size :]).chunks(size))
    if alignment & (alignment - 1) or alignment > _MAX_ALIGNMENT:
        raise InputError(f"damaged: {item.section_name(index)} asks for an alignment of {alignment}")
    if flags & _SHF_TLS:
        raise LinkError(f"{item.section_name(index)} holds thread-local data, which a GPU does not have")
    address = item.wanted_addresses.get(name, 0)
    if name.startswith(_GATHERED) and not address:
        name = name[: name.index(b".", 1)]
    # Only a writable segment can end in zeros that the file leaves out.
    if kind == r.SHT_NOBITS and flags & _ACCESS != r.SHF_ALLOC | r.SHF_WRITE:
        kind = r.SHT_PROGBITS
    output = outputs.get(name)
    if output is None:
        output = outputs[name] = OutputSection(name, kind, flags & _ACCESS, wanted_address=address)
        if not flags & r.SHF_ALLOC:
            output.flags, output.entsize = flags & _SHF_MERGE_STRINGS, entsize
    elif output.type != kind or output.flags & _ACCESS != flags & _ACCESS:
        output.flags |= flags & _ACCESS
        output.type = r.SHT_PROGBITS
    item.placements[index] = Placement(output, output.add(contents, alignment or 1, size), size)
