import csv
import json
import random
import re

import pytest

import hsamd
from hsamd.codeobj.elf.reader import Elf
from hsamd.schemas.gpu.occupancy import Usage
from hsamd.schemas.gpu.table import GPUS
from tests.support import judges
from tests.support.fixtures import assembly, built_from, cli, compiled, on_a_terminal, real_file, saved

TEMPLATE = "_ZN9namespace6detail12long_kernelsIfLi256ELb1ENS_6policyIdEEEEvPT_PKS4_mm"


def kernel_ir(name, *, vgprs=1, sgprs=1, agprs=0, lds=0, size=256, features=""):
    clobbers = ",".join(
        f"~{{{kind}{count - 1}}}" for kind, count in zip("vsa", (vgprs, sgprs, agprs), strict=True) if count
    )
    store = f"store volatile i8 0, ptr addrspace(3) @{name}.lds" if lds else ""
    return f"""
@{name}.lds = internal addrspace(3) global [{lds or 1} x i8] poison
define amdgpu_kernel void @{name}() "amdgpu-flat-work-group-size"="{size},{size}" "target-features"="{features}" {{
  call void asm sideeffect "", "{clobbers}"()
  {store}
  ret void
}}"""


def one_kernel(gpu="gfx942", name="k", **figures):
    return judges.llc(kernel_ir(name, **figures), gpu)


@pytest.mark.parametrize("name", [name for name in GPUS if name not in ("gfx940", "gfx941")])
def test_occupancy_equals_llcs(name):
    gpu, rng = GPUS[name], random.Random(name)
    for wave in gpu.wave_sizes:
        module = ""
        for index in range(40):
            modes = [f"+wavefrontsize{wave}"] + ["+cumode"] * (gpu.has_wgp_mode and rng.random() < 0.4)
            module += kernel_ir(
                f"k{index}",
                vgprs=rng.choice([rng.randint(1, 64), rng.randint(1, 256)]),
                sgprs=rng.randint(1, 88 if gpu.has_sgpr_init_bug else 96),
                agprs=rng.choice([0, rng.randint(1, 128)]) * gpu.has_agprs,
                lds=rng.choice([0, rng.randint(1, 12), rng.randint(1, gpu.max_lds // gpu.lds_granule)])
                * gpu.lds_granule,
                size=rng.choice([32, 64, 128, 256, 1024, rng.randint(1, 1024)]),
                features=",".join(modes),
            )
        version = 6 if gpu.is_generic else rng.choice([4, 5])
        module += f'\n!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}'
        expected = re.findall(r"; Occupancy: (\d+)", judges.llc(module, name, "-filetype=asm").decode())
        assert [str(row.occupancy) for row in hsamd.kernels(judges.llc(module, name))] == expected


def test_occupancy_goes_by_what_the_descriptor_allocates():
    idle = kernel_ir("k", vgprs=8).replace("{\n", '"amdgpu-waves-per-eu"="2,2" {\n', 1)
    assert "; Occupancy: 2" in judges.llc(idle, "gfx942", "-filetype=asm").decode()
    built = judges.llc(idle, "gfx942")
    assert [(row.vgprs, row.occupancy, row.limiter) for row in hsamd.kernels(built)] == [(8, 2, "vgprs")]
    assert "with the 176 VGPRs that the descriptor allocates" in cli("kernels", saved("k.o", built)).out


def test_lds_is_rounded_up_as_the_hardware_allocates_it():
    built = one_kernel(lds=13100)  # Five times that fits in 64 KiB; five times 13,312 does not.
    assert "; Occupancy: 5" in judges.llc(kernel_ir("k", lds=13100), "gfx942", "-filetype=asm").decode()
    assert [(row.occupancy, row.limiter) for row in hsamd.kernels(built)] == [(4, "lds")]


@pytest.mark.parametrize(
    ("gpu", "figures", "limiter", "saving"),
    [
        ("gfx942", {"vgprs": 135}, "vgprs", "7 fewer VGPRs"),
        ("gfx942", {"lds": 20000}, "lds", "3,616 fewer bytes of LDS"),
        ("gfx942", {"vgprs": 135, "lds": 20000}, "vgprs", "7 fewer VGPRs and 3,616 fewer bytes of LDS"),
        ("gfx906", {"sgprs": 80}, "sgprs", "4 fewer SGPRs"),
        ("gfx906", {"size": 1024}, "workgroup", "another workgroup size"),
        ("gfx1100", {}, "none", None),
    ],
)
def test_what_would_buy_the_next_wave(gpu, figures, limiter, saving):
    ((row, found),) = hsamd.next_wave(one_kernel(gpu, **figures))
    assert (row.limiter, found) == (limiter, saving)
    assert (saving or "the most that this GPU runs") in cli("kernels", saved("k.o", one_kernel(gpu, **figures))).out


def test_the_saving_is_the_least_that_works():
    rng = random.Random(1)
    for _ in range(300):
        usage = Usage(rng.choice(list(GPUS.values())), rng.randint(1, 256), 16, 0, 64, 64)
        if match := re.fullmatch(r"(\d+) fewer VGPRs", usage.next_wave() or ""):
            waves = [usage._replace(vgprs=usage.vgprs - int(match[1]) + more).occupancy()[0] for more in (0, 1)]
            assert waves[0] > waves[1] == usage.occupancy()[0]


def test_what_if():
    built = one_kernel(lds=8192)
    launches = [{}, {"workgroup_size": 64}, {"dynamic_lds": 24576}, {"dynamic_lds": 65536}]
    assert [next(hsamd.kernels(built, **launch)).occupancy for launch in launches] == [8, 2, 2, 0]


def test_what_is_not_known_is_left_empty():
    future = bytearray(built_from(assembly()))
    future[48] = 0xF0
    (row,) = hsamd.kernels(future.replace(b"gfx1100", b"gfx1900"))
    assert (row.target, row.vgprs, row.vgpr_spills, row.occupancy, row.limiter) == ("gfx1900", 2, None, None, None)


@pytest.mark.parametrize(("llvm", "version"), [(14, 2), (14, 3)])
def test_older_versions(llvm, version):
    second = list(hsamd.kernels(compiled(llvm, version)))[1]
    assert (second.name, second.lds, second.vgpr_spills, second.occupancy) == ("second", 256, 0, 10)


def test_hostcall():
    quiet = 'define amdgpu_kernel void @b() "amdgpu-no-hostcall-ptr" { ret void }'
    assert [row.hostcall for row in hsamd.kernels(judges.llc(kernel_ir("a") + quiet, "gfx942"))] == [True, False]


def test_names_equal_llvm_cxxfilts():
    rows = list(hsamd.kernels(real_file("rocrand"), target="gfx1030"))
    assert [row.demangled for row in rows] == judges.run(
        "llvm-cxxfilt-22", *[row.name for row in rows]
    ).decode().splitlines()


def test_sorting_and_filtering():
    built = judges.llc("".join(kernel_ir(f"k{vgprs}", vgprs=vgprs) for vgprs in (10, 200, 100)), "gfx942")
    path = saved("k.o", hsamd.set_fields(built, {".sgpr_spill_count": 3}, kernel="k100"))

    def names(*options):
        return [row["name"] for row in json.loads(cli("kernels", path, "--format", "json", *options).out)]

    assert names("--sort", "vgprs", "--top", "2") == names("--sort", "occupancy")[:2] == ["k200", "k100"]
    assert names("--spilling") == ["k100"]
    assert names("--spilling", "--kernel", "k10") == []


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_a_table_fits_the_terminal_and_csv_never_shortens(columns):
    path = saved("k.o", judges.llc(kernel_ir(TEMPLATE) + kernel_ir("other"), "gfx942"))
    lines = on_a_terminal("kernels", path, columns=columns).splitlines()
    assert max(map(len, lines)) <= columns
    assert lines[1].startswith(("long_kern", "namespace::detail::long_kern"))
    first = next(csv.DictReader(cli("kernels", path, "--format", "csv").out.splitlines()))
    assert list(first) == list(hsamd.KernelRow._fields)
    assert first["demangled"] == judges.run("llvm-cxxfilt-22", TEMPLATE).decode().strip() != TEMPLATE


def test_in_a_pipe_a_long_name_goes_last_and_pads_nothing():
    path = saved("k.o", judges.llc(kernel_ir("short") + kernel_ir("k" * 300), "gfx942"))
    heading, short, long = cli("kernels", path, "--target", "MI300X").out.splitlines()
    assert heading.endswith("kernel") and short.endswith("  short") and len(short) < 100 < len(long)


def test_a_damaged_symbol_table_hides_no_kernel():
    image = bytearray(compiled())
    elf = Elf(memoryview(compiled()))
    table = next(index for index, section in enumerate(elf.sections) if section.type == 2)
    image[elf.header.shoff + 64 * table + 40] = 99  # Its string table
    assert [row[2:] for row in hsamd.kernels(image)] == [row[2:] for row in hsamd.kernels(compiled())]
