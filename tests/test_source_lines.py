import random
import subprocess
import sys

import pytest

from hsamd.codeobj.address_map import END, AddressMap
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.elf.debug_sections import DebugSections
from hsamd.codeobj.kernel import Program
from hsamd.codeobj.source_lines import SourceLines, has_lines
from hsamd.schemas.errors import InputError
from tests.support import judges
from tests.support.fixtures import compiled, saved
from tests.support.source_cases import TRITON, UNUSED, cxx, objcopy, symbolized, unit

LEVELS = [(f"-gdwarf-{version}", level) for version in (4, 5) for level in ("-g", "-gline-tables-only")]
each_level = pytest.mark.parametrize("level", LEVELS, ids=" ".join)


def opened(data):
    return AmdgpuElf(memoryview(data))


def ours(data):
    """The frames of every word, by its place. `spans` must agree."""
    lines, found = SourceLines(opened(data)), {}
    for section, code in Program(opened(data)).code_ranges.items():
        changes = []
        for address in code[::4]:
            found[section, address] = frames = lines.at(section, address)
            if not changes or changes[-1][1] != frames:
                changes.append((address, frames))
        assert list(lines.spans(section, code.start, code.stop)) == changes
    return found


def judged(data):
    found = ours(data)
    for frames, expected in zip(found.values(), symbolized(data, [address for _, address in found]), strict=True):
        if frames and expected and not opened(data).is_linked:
            # The judge may name the function after a variable at the same offset of another section.
            expected = (*expected[:-1], (*expected[-1][:3], frames[-1].function))
        assert frames == expected
    assert any(found.values())
    return list(found.values())


def by_function(data):
    program, found = Program(opened(data)), ours(data)
    return {
        function.name: [found[section, address + offset] for offset in range(0, function.size, 4)]
        for (section, address), functions in program.functions.items()
        for function in functions
    }


@each_level
def test_a_relocatable_object(level):
    found = judged(unit("a", *level))
    assert max(map(len, found)) >= 4
    assert any(frames and frames[0].line == 0 for frames in found)


@each_level
def test_several_units(level):
    parts = unit("a", *level), unit("b", "-gdwarf-4", "-ffunction-sections"), unit("c"), unit("d", "-gdwarf-5")
    judged(judges.lld(*parts))
    judged(judges.lld(parts[0], parts[3], options=["--emit-relocs"]))


@pytest.mark.parametrize(
    "options", ["-g -O0", "-gdwarf-2", "-gdwarf-3", "-g -gdwarf64", "-g -gembed-source", "-g -gno-column-info"]
)
def test_other_options(options):
    judged(judges.lld(unit("a", *options.split())))


@pytest.mark.parametrize("llvm", [14, 16, 19])
def test_older_compilers(llvm):
    judged(unit("a", "-g", llvm=llvm))
    judged(judges.lld(unit("a", "-g", llvm=llvm)))


@each_level
def test_templates_lambdas_and_local_classes(level):
    judged(judges.lld(cxx(*level)))


@each_level
def test_each_section_counts_from_its_own_start(level):
    # The judge cannot be asked about a section, so it sees the same code linked.
    data = unit("a", *level, "-ffunction-sections")
    judged(linked := judges.lld(data))
    assert len(Program(opened(data)).code_ranges) >= 3
    assert by_function(data) == by_function(linked)


@each_level
def test_code_that_the_linker_dropped(level):
    options = (*level, "-ffunction-sections", "-fvisibility=hidden")
    whole = unit("a", *options, more=UNUSED)
    linked = judges.lld(whole, options=["--gc-sections"])
    before, after = by_function(whole), by_function(linked)
    (code,) = Program(opened(linked)).code_ranges.values()
    assert 4 * len(before.pop("unused")) > code.start
    assert "unused" not in after and after == {name: before[name] for name in after}
    assert not any(frames[-1].line > 18 for frames in ours(linked).values() if frames)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_sections(method):
    for data in (unit("a", "-g"), judges.lld(unit("a", "-g"))):
        packed = objcopy(data, f"--compress-debug-sections={method}")
        assert packed != data and judged(packed) == judged(data)


def test_lines_as_triton_writes_them():
    data = judges.llc(TRITON, "gfx942")
    assert judged(data) and ("/language/standard.py", 40, 0, "add") in {f[0] for f in judged(judges.lld(data)) if f}


def test_places_without_code():
    elf = opened(judges.lld(unit("a", "-g")))
    ((section, code),) = Program(elf).code_ranges.items()
    lines = SourceLines(elf)
    assert has_lines(elf)
    assert lines.at(section, -4) == lines.at(section, 1 << 70) == lines.at(999, code.start) == ()
    spans = list(lines.spans(section, 0, 1 << 70))
    assert spans[0] == (0, ()) and spans[1][0] == code.start and spans[-1][1] == ()
    assert not list(lines.spans(section, code.start, code.start))


def test_an_object_without_lines_needs_no_pyelftools():
    assert not has_lines(opened(compiled())) and not any(ours(compiled()).values())
    script = (
        "import sys; from hsamd.codeobj.source_lines import *;"
        "elf = AmdgpuElf(memoryview(open(sys.argv[1], 'rb').read())); has_lines(elf); SourceLines(elf).at(7, 0);"
        "assert 'elftools' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, saved("k.co", compiled())], check=True)


def test_the_last_stretch_wins():
    stretches = AddressMap([(0, 10, "a"), (4, 6, "b"), (5, 5, "c"), (8, 12, "d")])
    assert [stretches.find(address)[0] for address in (-1, 0, 4, 5, 6, 8, 11)] == [None, *"abbadd"]
    assert stretches.find(12) == (None, END)


def read_all(data):
    elf = opened(bytes(data))
    lines = SourceLines(elf)
    return [list(lines.spans(index, code.start, code.stop)) for index, code in Program(elf).code_ranges.items()]


@pytest.mark.timeout(60)
@pytest.mark.parametrize("options", ["-gdwarf-4", "-gdwarf-5", "-g -gz=zlib"])
def test_damage_is_an_input_error(options):
    whole, chance, refused = unit("a", *options.split()), random.Random(0), 0
    elf = opened(whole)
    sections = [section for section in elf.sections if ".debug_" in elf.section_names[section.name]]
    for _ in range(150):
        data, section = bytearray(whole), chance.choice(sections)
        for _ in range(chance.randint(1, 4)):
            data[section.offset + chance.randrange(section.size)] = chance.choice([0, 0xFF, chance.randrange(256)])
        try:
            read_all(data)
        except InputError:
            refused += 1
    assert refused > 20


@pytest.mark.timeout(20)
def test_a_table_of_many_empty_entries():
    data = bytearray(judges.lld(unit("a", "-gdwarf-5")))
    elf = opened(bytes(data))
    folders = elf.sections[DebugSections(elf).indexes[".debug_line"]].offset + 30
    data[folders : folders + 9] = b"\0" + b"\xff" * 7 + b"\x7f"
    with pytest.raises(InputError, match=r"damaged debug information: .* without names"):
        read_all(data)
