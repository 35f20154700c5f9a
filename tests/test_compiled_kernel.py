"""One object joins a kernel's metadata, descriptor and code."""

from io import BytesIO

import pytest
from elftools.elf.elffile import ELFFile

import hsamd
from tests.support.fixtures import assembly, built_from, compiled, without_metadata


def function_in(data, name):
    """Its address and bytes, as pyelftools finds them."""
    elf = ELFFile(BytesIO(data))
    (symbol,) = elf.get_section_by_name(".symtab").get_symbol_by_name(name)
    section = elf.get_section(symbol["st_shndx"])
    return symbol["st_value"], section.data()[symbol["st_value"] - section["sh_addr"] :][: symbol["st_size"]]


@pytest.mark.parametrize("linked", [True, False])
def test_each_kernel_has_its_own_code(linked):
    data = compiled(22, 5, linked=linked)
    kernels = hsamd.load(data).kernels
    assert [kernel.name for kernel in kernels] == ["first", "second", "empty"]
    for kernel in kernels:
        assert (kernel.address, kernel.code) == function_in(data, kernel.name)
        assert kernel.descriptor.group_segment_fixed_size == kernel.metadata[".group_segment_fixed_size"]


def test_v2_code_follows_its_header():
    data = compiled(14, 2)
    for kernel in hsamd.load(data).kernels:
        address, whole = function_in(data, kernel.name)
        assert (kernel.address, kernel.code[: len(whole) - 256]) == (address + 256, whole[256:])


def test_a_kernel_needs_no_metadata():
    (kernel,) = hsamd.load(built_from(without_metadata(assembly()))).kernels
    assert (kernel.name, kernel.metadata) == ("clear", {})
    assert kernel.code == hsamd.load(built_from(assembly())).kernels[0].code != b""


def test_kernels_with_equal_figures_get_their_own_findings():
    image = bytearray(compiled())
    kernel = hsamd.load(image).kernels[1]
    assert hsamd.check(image) == []
    image[kernel.stored.file_offset + 16] += 4
    (finding,) = hsamd.check(image)
    assert (finding.rule, finding.kernel, finding.address) == ("entry-point", "second", kernel.address + 4)
