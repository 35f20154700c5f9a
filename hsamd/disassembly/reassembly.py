"""Asks the assembler what text gives which bytes. No table can tell: it drops bits and chooses among encodings."""

import re
from collections.abc import Iterable

from hsamd.codeobj import linker
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.kernel import Program
from hsamd.disassembly.references import refusal
from hsamd.lowering.assembler import process
from hsamd.lowering.assembler.source import Settings, assemble
from hsamd.schemas.errors import AssemblyError, NotSupportedError

_SLOT = 32
_ERROR_LINE = re.compile(r"^<stdin>:(\d+):\d+: error", re.MULTILINE)
_ENTRY_OFFSET = slice(16, 24)
_RSRC1 = 48
SGPR_FIELD = 0x3C0
"""In `rsrc1`. From gfx10 on it is reserved, and no directive sets it."""


def faithful(program: Program, operations: Iterable[Operation]) -> set[tuple[str, bytes]]:
    """The text and the bytes of those that come back as they are."""
    elf, gpu = program.elf, program.elf.target.table_row
    features = ["+real-true16"] if gpu.major >= 11 else []
    if gpu.major >= 10 and gpu.isa < (12, 5):
        features += [f"+wavefrontsize{size}" for size in sorted(set(program.wave_sizes.values()))]
    left = sorted(one for one in {(one.text, one.encoding) for one in operations} if "/*Invalid" not in one[0])
    while left:
        # The byte after each shows where it ends.
        source = "".join(f"{text}\n.byte 1\n.org {_SLOT * count}\n" for count, (text, _) in enumerate(left, 1))
        run = process.run(source, elf.target, elf.version or 4, features, [])
        if run.relocatable:
            slots = _contents(AmdgpuElf(memoryview(run.relocatable)), ".text")
            return {
                one
                for index, one in enumerate(left)
                if slots[index * _SLOT : (index + 1) * _SLOT] == (one[1] + b"\1").ljust(_SLOT, b"\0")
            }
        refused = {(int(line) - 1) // 3 for line in _ERROR_LINE.findall(run.printed)} & set(range(len(left)))
        if not refused:
            raise AssemblyError("the assembler failed on its instructions: " + run.printed.partition("\n")[0])
        left = [one for index, one in enumerate(left) if index not in refused]
    return set()


def gives_metadata(elf: AmdgpuElf, block: str) -> bool:
    run = process.run(block + "\n", elf.target, elf.version or 4, [], [])
    return bool(run.relocatable and AmdgpuElf(memoryview(run.relocatable)).read_document() == elf.read_document())


def confirm(program: Program, text: str) -> None:
    """Refuses unless `text` links to the same code and descriptors."""
    try:
        relocatable = assemble(text, "the assembly", Settings(), has_lines=False)
    except AssemblyError as error:
        raise NotSupportedError(f"cannot be written as assembly: the assembler refuses it: {error}") from error
    old = program.elf
    new = AmdgpuElf(memoryview(linker.link([("the assembly", memoryview(relocatable))], allow_undefined=True)))
    for index in program.code_ranges:
        section = old.sections[index]
        wanted, got = bytes(old.contents(section)), _contents(new, old.section_names[section.name])
        if wanted != got:
            same = next((n for n, (a, b) in enumerate(zip(wanted, got, strict=False)) if a != b), len(got))
            raise refusal(section.addr + (same & ~3), "the assembler does not give the same code back")
    for name, symbol in old.kernel_symbols.items():
        if name not in new.kernel_symbols or _settings(old, name) != _settings(new, name):
            raise refusal(symbol.value, "the assembler does not give the same descriptor back")


def _contents(elf: AmdgpuElf, name: str) -> bytes:
    return b"".join(elf.contents(one) for one in elf.sections if elf.section_names[one.name] == name)


def _settings(elf: AmdgpuElf, name: str) -> int:
    start = elf.file_offset(elf.kernel_symbols[name], 64) or 0
    raw = bytearray(elf.data[start : start + 64])
    raw[_ENTRY_OFFSET] = bytes(8)
    return int.from_bytes(raw, "little") & ~(SGPR_FIELD << 8 * _RSRC1 if elf.target.gpu.major >= 10 else 0)
