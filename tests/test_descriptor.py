"""`descriptor`, judged by assembling what it prints."""

import json
import random
import re
from io import BytesIO
from itertools import islice

import pytest
from elftools.elf.elffile import ELFFile

import hsamd
from hsamd.codeobj.descriptor.fields import DESCRIPTOR, Descriptor
from hsamd.codeobj.descriptor.settings import settings_of
from hsamd.schemas.gpu.table import GPUS
from tests.support import judges
from tests.support.fixtures import COMPILERS, assembly, built_from, cli, compiled, real_file, saved, without_metadata

KNOWN_TO_LLVM = judges.LLVM_22_GPUS


def places(code_object):
    """The file offset of each descriptor, as pyelftools finds it."""
    elf = ELFFile(BytesIO(code_object))
    table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
    symbols = [(s, elf.get_section(s["st_shndx"])) for s in table.iter_symbols() if s.name.endswith(".kd")]
    return {s.name[:-3]: s["st_value"] - section["sh_addr"] + section["sh_offset"] for s, section in symbols}


def words(code_object):
    return {
        name: Descriptor(*DESCRIPTOR.unpack_from(code_object, at))._replace(entry_offset=0)._asdict()
        for name, at in places(code_object).items()
    }


def assert_assembles_back(code_object):
    """Every bit is either reproduced or named in a comment. Returns the number of such comments."""
    found = list(hsamd.descriptors(code_object))
    blocks = {one.name: one.to_assembly() for one in found}
    again = words(judges.assemble(".rodata\n" + "".join(blocks.values()), found[0].target.partition(":")[0]))
    admitted = 0
    for name, expected in words(code_object).items():
        for word, bits in re.findall(r"Not expressed: (\w+) is .*bits (\w+) differ", blocks[name]):
            expected[word] ^= int(bits, 16)
            admitted += 1
        assert again[name] == expected, blocks[name]
    return admitted


def blank_kernels(gpu, count):
    required = ".amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 8\n"
    required += ".amdhsa_accum_offset 4\n" * GPUS[gpu].has_unified_agprs
    blocks = (f".amdhsa_kernel k{index}\n{required}.end_amdhsa_kernel\n" for index in range(count))
    return judges.assemble(".rodata\n" + "".join(blocks), gpu)


@pytest.mark.parametrize("gpu", KNOWN_TO_LLVM)
def test_random_bits(gpu):
    chance, image = random.Random(gpu), bytearray(blank_kernels(gpu, 40))
    for at in places(bytes(image)).values():
        image[at : at + 64] = chance.randbytes(64)
        image[at + 8 : at + 12] = chance.choice([0, 16, 4096]).to_bytes(4, "little")
    assert assert_assembles_back(bytes(image))
    # What the assembler made of those random settings needs no comment.
    text = "".join(one.to_assembly() for one in hsamd.descriptors(bytes(image)))
    assert text.count(".amdhsa_") == 40 * (len(settings_of(GPUS[gpu])) + 1)
    assert assert_assembles_back(judges.assemble(".rodata\n" + text, gpu)) == 0


@pytest.mark.parametrize(("llvm", "version"), [pair for pair in COMPILERS if pair[1] > 2])
def test_what_clang_writes(llvm, version):
    assert assert_assembles_back(compiled(llvm, version)) == 0


@pytest.mark.parametrize(("name", "step"), [("aiter", 100), ("rocrand", 2), ("bitsandbytes", 7)])
def test_shipped_kernels(name, step):
    sample = [one for one in islice(hsamd.scan(real_file(name)), 0, 8 * step, step) if one.kernel_count]
    assert sample
    for code_object in sample:
        assert_assembles_back(code_object.to_bytes())


@pytest.mark.parametrize("gpu", ["gfx803", "gfx906", "gfx942", "gfx1100", "gfx1200"])
def test_the_registers_are_those_that_clang_reads(gpu):
    source = "kernel void k(global int* out) { *out = __builtin_amdgcn_workgroup_id_x(); }"
    (descriptor,) = hsamd.descriptors(judges.opencl(source, gpu))
    register = {content: name for name, content in descriptor.registers.items()}
    code = judges.opencl(source, gpu, "-S").decode()
    assert re.search(rf"s_load_\w+ \S+, {re.escape(register['kernarg_segment_ptr'])}", code)
    assert re.search(rf"v_(dual_)?mov_b32\w* v\d+, {register['workgroup_id_x']}\b", code)


def test_v2_shows_what_v3_does():
    old, new = (next(hsamd.descriptors(compiled(14, version), kernel="second")) for version in (2, 3))
    assert old.registers == new.registers and old.settings["group_segment_fixed_size"] == 256
    judges.assemble(old.to_assembly(), "gfx906")


def test_reserved_bytes_are_named():
    image = bytearray(blank_kernels("gfx906", 1))
    image[places(bytes(image))["k0"] + 13] = 7
    assert "reserved byte 13 is 0x7" in next(hsamd.descriptors(bytes(image))).to_assembly()


def test_a_name_stays_text():
    descriptor = next(hsamd.descriptors(compiled()))._replace(name='a"\n.error\\', source="x\n.error")
    assert len(places(judges.assemble(descriptor.to_assembly(), "gfx906"))) == 1


def test_the_command_needs_no_metadata():
    path = saved("bare.co", built_from(without_metadata(assembly())))
    assert ".amdhsa_kernel clear\n" in cli("descriptor", path).out
    (row,) = json.loads(cli("descriptor", path, "--format", "json").out)
    assert row["registers"]["s[0:1]"] == "kernarg_segment_ptr"
    assert "no kernel matches" in cli("descriptor", path, "--kernel", "other", status=2).err


def test_a_v2_kernarg_size_has_64_bits():
    code_object = hsamd.load(compiled(14, 2))
    image = bytearray(code_object.to_bytes())
    image[code_object.kernels[1].stored.file_offset + 76] = 1
    assert next(hsamd.descriptors(image, kernel="second")).settings["kernarg_size"] >> 32 == 1
