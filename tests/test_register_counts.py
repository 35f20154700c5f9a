"""Registers counted from the code are the compiler's, on seeded random kernels.

The compiler's counts are those of symbols such as `k.num_vgpr`. The metadata's would not do: they add `vcc` and other
reserved SGPRs, inputs that the hardware fills even if no instruction reads them, and on gfx90a the AGPRs.
"""

from io import BytesIO

import pytest
from elftools.elf.elffile import ELFFile

from hsamd.codeobj.calls import calls_of
from hsamd.codeobj.isa.code import reader_for
from hsamd.codeobj.isa.registers import RegisterCounts
from tests.support import judges
from tests.support.disassembly import program_of
from tests.support.fixtures import RANDOM_SAMPLES, random_code
from tests.support.random_kernels import COUNTS

TARGETS = [
    *((gpu, 64) for gpu in ("gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx950")),
    *((gpu, wave) for gpu in ("gfx1010", "gfx1030", "gfx1100", "gfx1201") for wave in (32, 64)),
    ("gfx1151", 32),
    ("gfx1250", 32),
]
KERNELS = 64
"""For each of the 16 targets."""


def counted(program, function):
    """With the callees, and whether there are any."""
    code = reader_for(program.decoder(function)).read(bytes(program.code_of(function)))
    callees = [counted(program, callee)[0] for callee in calls_of(program, function, code).callees]
    return RegisterCounts(*map(max, zip(code.counts, *callees, strict=True))), bool(callees)


def compare(code_object):
    """The counts of each kernel, which must be the compiler's, and whether it calls."""
    table = ELFFile(BytesIO(code_object)).get_section_by_name(".symtab")
    symbols = {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}
    program = program_of(code_object)
    found = {kernel.name: counted(program, kernel.function) for kernel in program.kernels_by_symbol()}
    stated = {name: RegisterCounts(*(symbols[f"{name}.{count}"] for count in COUNTS)) for name in found}
    assert {name: (counts, stated[name]) for name, (counts, _) in found.items() if counts != stated[name]} == {}
    return list(found.values())


@pytest.mark.parametrize(("gpu", "wave", "kernels"), RANDOM_SAMPLES)
def test_a_sample(gpu, wave, kernels):
    assert len(compare(random_code(gpu, wave, kernels))) == kernels


@pytest.mark.parametrize(("gpu", "wave"), TARGETS)
def test_a_thousand_kernels(gpu, wave):
    code_object = random_code(gpu, wave, KERNELS)
    counts, calls = zip(*compare(code_object), strict=True)
    assert len(counts) == KERNELS
    # The kernels must be as varied as they are meant to be.
    assert len(set(counts)) > KERNELS // 3
    assert sum(calls) == KERNELS // 4
    assert any(kernel[".vgpr_spill_count"] for kernel in judges.note(code_object)["amdhsa.kernels"])
    assert any(count.agprs for count in counts) == (gpu in ("gfx908", "gfx90a", "gfx942", "gfx950"))
    assert any(count.vgprs > 256 for count in counts) == (gpu == "gfx1250")
