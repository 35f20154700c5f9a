import csv
import json
import random
import re

import pytest
from hypothesis import given, settings, strategies as st

import hsamd
from hsamd.codeobj.elf.reader import Elf
from hsamd.schemas.gpu.occupancy import Usage
from hsamd.schemas.gpu.table import GPUS
from tests.support import judges
from tests.support.fixtures import OPENCL, assembly, built_from, cli, compiled, on_a_terminal, real_file, saved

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


@pytest.mark.parametrize("name", judges.LLVM_22_GPUS)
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
        listing = judges.llc(module, name, "-filetype=asm").decode()
        expected = [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", listing)]
        if gpu.major in (8, 9):  # LLVM 22 forgets the unit of 16 and the trap handler's 16.
            allocated = [8 * int(blocks) + 8 for blocks in re.findall(r"; SGPRBlocks: (\d+)", listing)]
            by_sgprs = [800 // (sgprs + -sgprs % 16 + 16) for sgprs in allocated]
            expected = [min(pair) for pair in zip(expected, by_sgprs, strict=True)]
        assert [row.occupancy for row in hsamd.kernels(judges.llc(module, name))] == expected


def test_occupancy_goes_by_what_the_descriptor_allocates():
    idle = kernel_ir("k", vgprs=8).replace("{\n", '"amdgpu-waves-per-eu"="2,2" {\n', 1)
    assert "; Occupancy: 2" in judges.llc(idle, "gfx942", "-filetype=asm").decode()
    built = judges.llc(idle, "gfx942")
    assert [(row.vgprs, row.occupancy, row.limiter) for row in hsamd.kernels(built)] == [(8, 2, "vgprs")]
    assert "with the 176 VGPRs and 104 SGPRs that the descriptor allocates" in cli("kernels", saved("k.o", built)).out


def test_lds_is_rounded_up_as_the_hardware_allocates_it():
    built = one_kernel(lds=13100)  # Five times that fits in 64 KiB; five times 13,312 does not.
    assert "; Occupancy: 5" in judges.llc(kernel_ir("k", lds=13100), "gfx942", "-filetype=asm").decode()
    assert [(row.occupancy, row.limiter) for row in hsamd.kernels(built)] == [(4, "lds")]


@pytest.mark.parametrize(
    ("gpu", "figures", "limiter", "saving"),
    [
        ("gfx942", {"vgprs": 135}, "vgprs", "7 fewer VGPRs"),
        ("gfx942", {"lds": 20000}, "lds", "8 fewer VGPRs in the descriptor and 3,616 fewer bytes of LDS"),
        ("gfx942", {"vgprs": 135, "lds": 20000}, "vgprs", "7 fewer VGPRs and 3,616 fewer bytes of LDS"),
        ("gfx906", {"sgprs": 80}, "sgprs", "4 fewer SGPRs"),
        ("gfx942", {"vgprs": 128, "size": 512}, "vgprs", "48 fewer VGPRs"),
        (
            "gfx906",
            {"size": 1024, "vgprs": 32, "sgprs": 70},
            "vgprs",
            "8 fewer VGPRs and 10 fewer SGPRs and workgroups of 512",
        ),
        ("gfx1100", {}, "none", None),
    ],
)
def test_what_would_buy_the_next_wave(gpu, figures, limiter, saving):
    ((row, found),) = hsamd.next_wave(one_kernel(gpu, **figures))
    assert (row.limiter, found) == (limiter, saving)
    assert (saving or "the most that this GPU runs") in cli("kernels", saved("k.o", one_kernel(gpu, **figures))).out


@pytest.mark.parametrize(
    ("gpu", "figures", "llvms", "ours"),
    [("gfx1100", {"lds": 8704, "size": 128}, 15, (14, "lds")), ("gfx942", {"sgprs": 94}, 8, (6, "sgprs"))],
)
def test_the_hardware_is_followed_where_llvm_22_is_wrong(gpu, figures, llvms, ours):
    assert f"; Occupancy: {llvms}" in judges.llc(kernel_ir("k", **figures), gpu, "-filetype=asm").decode()
    assert [(row.occupancy, row.limiter) for row in hsamd.kernels(one_kernel(gpu, **figures))] == [ours]


def running_waves(usage):
    """On all SIMDs of a compute unit or WGP, found by starting one whole workgroup after another."""
    gpu, (file_size, granule) = usage.gpu, usage.gpu.vgpr_file(usage.wavefront_size)
    units = 2 if gpu.has_wgp_mode and usage.wgp_mode else 1
    slots = min(gpu.max_waves, file_size // (usage.vgprs + -usage.vgprs % granule))
    if gpu.major < 10:
        unit, file, trap_handler = (16, 800, 16) if gpu.major >= 8 else (8, 512, 0)
        slots = min(slots, max(file // (usage.sgprs + -usage.sgprs % unit + trap_handler), 5))
    free = [slots] * (2 * units if gpu.has_wgp_mode else 4)
    waves, lds = -(-usage.workgroup_size // usage.wavefront_size), usage.lds + -usage.lds % gpu.lds_granule
    groups = 0
    while sum(free) >= waves and lds <= min(gpu.max_lds, units * gpu.max_lds - groups * lds):
        if waves > 1 and groups == 16 * units:
            break
        for _ in range(waves):
            free[free.index(max(free))] -= 1
        groups += 1
    return groups * waves


def savings_in(advice):
    names = {"VGPRs": "vgprs", "SGPRs": "sgprs", "bytes": "lds"}
    return {names[unit]: int(count.replace(",", "")) for count, unit in re.findall(r"([\d,]+) fewer (\w+)", advice)}


def size_in(advice, otherwise):
    return int(size[1]) if (size := re.search(r"workgroups of (\d+)", advice)) else otherwise


SIZES = st.sampled_from([64, 256, 512, 768, 1024]) | st.integers(1, 1024)


@st.composite
def usages(draw):
    gpu = draw(st.sampled_from(list(GPUS.values())))
    registers = draw(st.integers(1, 64) | st.integers(1, gpu.max_vgprs)), draw(st.integers(1, 112))
    lds = draw(st.just(0) | st.integers(0, 12_000) | st.integers(0, gpu.max_lds + 999))
    return Usage(gpu, *registers, lds, draw(SIZES), draw(st.sampled_from(gpu.wave_sizes)), draw(st.booleans()))


@settings(max_examples=400)
@given(usages())
def test_the_advice_gains_a_wave_and_no_smaller_saving_does(usage):
    advice = usage.next_wave()
    assert (advice is None) == (usage.occupancy()[0] == usage.gpu.max_waves)
    if advice is None:
        return

    def gains(changed):
        return running_waves(changed) > running_waves(usage) and changed.occupancy()[0] > usage.occupancy()[0]

    saved_up = {name: getattr(usage, name) - saving for name, saving in savings_in(advice).items()}
    followed = usage._replace(**saved_up, workgroup_size=size_in(advice, usage.workgroup_size))
    assert gains(followed)
    if followed.workgroup_size == usage.workgroup_size:
        assert not any(gains(followed._replace(**{name: left + 1})) for name, left in saved_up.items())


@settings(max_examples=60)
@given(
    st.sampled_from(["gfx906", "gfx942", "gfx1100"]),
    st.tuples(st.integers(1, 32), st.integers(3, 12)),
    st.tuples(st.integers(0, 200), st.integers(0, 80)),
    st.sampled_from([0, 9000, 20_000, 40_000]),
    SIZES,
)
def test_the_advice_gains_a_wave_where_the_descriptor_allocates_more(gpu, blocks, uncounted, lds, size):
    def measured(vgprs, sgprs, lds, size):
        counted = {name: min(limit, most) for (name, limit), most in zip(counts.items(), (vgprs, sgprs), strict=True)}
        resources = hsamd.Resources(vgprs=vgprs, sgprs=max(sgprs - reserved, 0), lds=lds)
        spec = hsamd.KernelSpec(hsamd.KernelSignature("k"), resources, bytes(4))
        built = hsamd.set_fields(hsamd.emit(spec, gpu, check=False), counted, check=False)
        return next(hsamd.next_wave(built, workgroup_size=size))

    vgprs, sgprs, reserved = 8 * blocks[0], 8 * blocks[1], 6
    counts = {
        ".vgpr_count": max(vgprs - uncounted[0] // 8 * 8, 8),
        ".sgpr_count": max(sgprs - uncounted[1] // 8 * 8, 8),
    }
    row, advice = measured(vgprs, sgprs, lds, size)
    if advice:
        less = savings_in(advice)
        left = vgprs - less.get("vgprs", 0), sgprs - less.get("sgprs", 0), lds - less.get("lds", 0)
        assert measured(*left, size_in(advice, size))[0].occupancy > row.occupancy


@pytest.mark.parametrize(
    ("fields", "size", "words", "allowed"),
    [({}, 1024, "allows at most 256", 256), ({".reqd_workgroup_size": [8, 8, 2]}, 64, "requires 128", 128)],
)
def test_a_workgroup_size_that_cannot_launch(fields, size, words, allowed):
    built = hsamd.set_fields(built_from(assembly()), {".max_flat_workgroup_size": 256} | fields)
    ((row, advice),) = hsamd.next_wave(built, workgroup_size=size)
    assert (row.occupancy, row.limiter, advice) == (0, "workgroup", f"workgroups of {allowed}")
    printed = cli("kernels", saved("k.co", built), "--workgroup-size", str(size)).out
    assert f"cannot launch with {size} work-items; the kernel {words}" in printed
    assert next(hsamd.kernels(built, workgroup_size=allowed)).occupancy == 16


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
    intact = [row._replace(code_size=None) for row in hsamd.kernels(compiled())]
    assert list(hsamd.kernels(image)) == intact


@pytest.mark.parametrize("build", [(22, 5), (22, 5, "gfx906", OPENCL, False), (14, 3), "rocrand"], ids=str)
def test_code_size_is_what_llvm_nm_says(build):
    built = compiled(*build) if build != "rocrand" else next(hsamd.scan(real_file(build))).to_bytes()
    symbols = map(str.split, judges.run("llvm-nm-22", "-S", "--defined-only", "-", input=built).decode().splitlines())
    sizes = {name: int(size, 16) for _, size, _, name in symbols}
    rows = list(hsamd.kernels(built))
    assert rows and [row.code_size for row in rows] == [sizes[row.name] for row in rows]


@pytest.mark.parametrize("built", [lambda: built_from(assembly()), lambda: compiled(14, 2)])
def test_code_size_is_that_of_the_kernels_code(built):
    assert [row.code_size for row in hsamd.kernels(built())] == [len(one.code) for one in hsamd.load(built()).kernels]


def test_an_empty_kernel_has_no_code_before_another_or_at_the_end():
    empty = "kernel void {}() {{ __builtin_unreachable(); }}".format
    source = f"{empty('before')} kernel void real(global int* p) {{ *p = 1; }} {empty('last')}"
    built = judges.lld(judges.opencl(source, "gfx906", "-O2"))
    sizes = {row.name: row.code_size for row in hsamd.kernels(built)}
    assert sizes == {one.name: len(one.code) for one in hsamd.load(built).kernels}
    assert sizes["before"] == 0 < sizes["real"]


def test_control_characters_in_a_long_name_are_escaped():
    changed = hsamd.set_fields(compiled(), {".name": "k" * 300 + "\x1b[2J\x7f"}, kernel="first", check=False)
    assert "k\\x1b[2J\\x7f" in cli("kernels", saved("k.co", changed), "--format", "csv").out
