"""`hsamd.link` in process and warm, against starting `ld.lld-22` as a JIT does today."""

import struct
import subprocess
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import msgpack

import hsamd
from benchmarks import library
from benchmarks.timing import Job, command, in_turn
from hsamd.codeobj.elf import records
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.isa.code import reader_for
from hsamd.codeobj.isa.decoder import decoder_for

OBJECTS, COPIES = 50, 5
KERNEL = """define amdgpu_kernel void @{}(ptr addrspace(1) %pointer, float %x) {{
  %sum = fadd float %x, 1234.5
  store float %sum, ptr addrspace(1) %pointer
  ret void
}}
"""


def relocatable(path: Path, names: list[str]) -> bytes:
    options = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942"]
    ir = subprocess.run(
        ["opt-22", "-O2", *options], input="".join(map(KERNEL.format, names)).encode(), stdout=-1, check=True
    )
    subprocess.run(["llc-22", *options, "-filetype=obj", "-o", path], input=ir.stdout, check=True)
    return path.read_bytes()


def variants(code_object: bytes) -> Iterator[bytes]:
    """Other code, another argument name and other counts of spills each time, so that no verdict can be reused."""
    constant = struct.pack("<f", 1234.5)
    assert code_object.count(constant) == 1
    for number in count():
        variant = code_object.replace(constant, struct.pack("<f", 1235.5 + number))
        variant = variant.replace(b"\xa7pointer", b"\xa7p%06d" % number)
        for key, spills in zip((b".sgpr_spill_count", b".vgpr_spill_count"), divmod(number, 128), strict=True):
            variant = variant.replace(key + b"\0", key + bytes([spills]))
        yield variant


def least_work(paths: list[Path], *, reads_code: bool) -> None:
    """What no linker in Python can skip. It lays nothing out, follows no call, applies no rule and writes no file."""
    reader, field, word = reader_for(decoder_for(library.GPU)), struct.Struct("<Q"), bytearray(8)
    for path in paths:
        elf = AmdgpuElf(memoryview(path.read_bytes()))
        symbols, names = elf.symbols(elf.symbol_table), elf.strings(elf.symbol_table.link)
        _ = {names.raw(symbol.name): symbol for symbol in symbols[elf.symbol_table.info :]}
        for table in elf.sections_of_type(records.SHT_RELA):
            for offset, _, index, addend in records.RELA.iter_unpack(elf.contents(table)):
                field.pack_into(word, 0, (symbols[index].value + addend - offset) % 2**64)
        msgpack.packb(msgpack.unpackb(elf.metadata_notes[0].contents))
        for section in elf.sections if reads_code else ():
            if section.flags & records.SHF_EXECINSTR:
                reader.read(bytes(elf.contents(section)))


def jobs(scratch: Path) -> Iterator[Job]:
    peer = command("ld.lld-22", "-shared", scratch / "k.o", "-o", scratch / "k.co")
    small = relocatable(scratch / "k.o", ["store"])
    yield Job("`link`, one small kernel", lambda: hsamd.link([small]), peer, 50, rounds=21, calls=50)
    unseen = iter(list(islice(variants(small), 2 * 22 * 50)))  # Making them is not part of the job.
    name = "`link`, the same with code, arguments and figures that it has not seen"
    yield Job(name, lambda: hsamd.link([next(unseen)]), peer, 40, rounds=21, calls=50)
    yield Job(f"{name}, unchecked", lambda: hsamd.link([next(unseen)], check=False), peer, rounds=21, calls=50)
    source = Path(__file__).parents[1] / "examples/clear.s"
    options = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=obj"]
    assemble = command("llvm-mc-22", *options, source, "-o", scratch / "k.o")
    yield Job("`link`, a small assembly file", lambda: hsamd.link(source), in_turn(assemble, peer), 2, rounds=21)
    large = relocatable(scratch / "k.o", [f"k{index:099}" for index in range(500)])
    yield Job(
        "`link`, 500 kernels with 100-character names, unchecked",
        lambda: hsamd.link([large], check=False),
        peer,
        2,
        rounds=21,
        calls=3,
    )
    paths = [
        library.built(scratch / f"part{index}.o", range(index * COPIES, (index + 1) * COPIES), "-c", "-g")
        for index in range(OBJECTS)
    ]
    name = (
        f"`link`, {OBJECTS} objects with debug information and {OBJECTS * COPIES * library.KERNELS_PER_COPY:,} kernels"
    )
    peer = command("ld.lld-22", "-shared", *paths, "-o", scratch / "parts.co")
    yield Job(name, lambda: hsamd.link(paths), peer, 1, rounds=11)
    yield Job(f"{name}, unchecked", lambda: hsamd.link(paths, check=False), peer, rounds=11)
    yield Job(f"{name}: the floor", lambda: least_work(paths, reads_code=False), peer, rounds=11)
    yield Job(f"{name}: the floor, with decoding", lambda: least_work(paths, reads_code=True), peer, rounds=11)
