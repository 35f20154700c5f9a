"""`compile --device-libs`, against the libraries that clang picks."""

import re
from pathlib import Path

import pytest

import hsamd
from hsamd.lowering.llvm.device_libraries import Build, pick
from hsamd.schemas.gpu.table import GPUS
from tests.support import judges
from tests.support.fixtures import EXAMPLES, cli, saved
from tests.support.real_files import CACHE
from tests.test_compile import calling, device_libraries, flag, section, symbols
from tests.test_generate_ir import kernel

WAVE64 = '"target-features"="+wavefrontsize64"'
OPENCL = """kernel void k(global float* x) {
    size_t i = get_global_id(0);
    x[i] = sub_group_reduce_add(sin(x[i])) + get_local_size(0);
    printf("%d\\n", (int)i);
}"""


def folder_of(release):
    if release == "Debian":
        return device_libraries("ocml")[0].parent
    judges.program("clang-22")
    folder = CACHE / "device-libs" / "lib" / "amdgcn" / "bitcode"
    return folder if folder.exists() else judges.missing("conda-forge's rocm-device-libs")


@pytest.mark.parametrize(
    ("release", "gpu", "waves", "version"),
    [
        ("conda-forge", "gfx942", 64, 6),
        ("conda-forge", "gfx1100", 32, 5),
        ("conda-forge", "gfx1201", 64, 4),
        ("conda-forge", "gfx11-generic", 32, 6),
        ("Debian", "gfx90a", 64, 5),
        ("Debian", "gfx1030", 32, 4),
    ],
)
def test_clang_picks_the_same_and_the_result_loads(release, gpu, waves, version):
    folder = folder_of(release)
    options = [f"-mcode-object-version={version}", "-mwavefrontsize64" if waves == 64 else "-mno-wavefrontsize64"]
    ir = judges.opencl(OPENCL, gpu, "-S", "-emit-llvm", *options).decode()
    ours = {Path(library.name).stem for library in pick(str(folder), ir, Build(GPUS[gpu], {waves}, version), False)}
    driver = f"clang-22 -### -target amdgcn-amd-amdhsa -mcpu={gpu} -cl-fp32-correctly-rounded-divide-sqrt"
    printed = judges.run("sh", "-c", f"{driver} {' '.join(options)} --rocm-device-lib-path={folder} -x cl - 2>&1")
    # clang 22 no longer names this one, although Debian's ocml.bc reads it.
    assert ours - {"oclc_daz_opt_off"} == set(re.findall(r"([\w-]+)\.bc", printed.decode()))
    built = hsamd.compile(ir, gpu, device_libs=folder)
    assert list(judges.rocr(built)["kernels"]) == ["k.kd"]
    assert judges.note(built)["amdhsa.printf"]


def test_the_command_takes_a_prefix_and_earlier_libraries_win():
    folder = folder_of("conda-forge")
    source = saved("sine.ll", calling("__ocml_sin_f32"))
    cli("compile", source, "--target", "gfx942", "--device-libs", folder.parents[2], "-o", "sine.co")
    assert symbols(Path("sine.co").read_bytes(), ".dynsym") == {"k", "k.kd"}
    finite = hsamd.compile(source, "gfx942", device_libs=folder, libraries=folder / "oclc_finite_only_on.bc")
    assert section(finite, ".text").data() != section(Path("sine.co").read_bytes(), ".text").data()


def test_kernels_that_flush_denormals_get_that_setting():
    flushing = kernel(tail='"denormal-fp-math-f32"="preserve-sign,preserve-sign"')
    picked = pick(str(folder_of("Debian")), flushing, Build(GPUS["gfx803"], {64}, 5), False)
    assert [Path(library.name).stem for library in picked if "daz" in library.name] == ["oclc_daz_opt_on"]


def constant(name, value):
    return f"@__oclc_{name} = linkonce_odr addrspace(4) constant {value}\n"


@pytest.mark.parametrize(
    ("ir", "gpu", "library", "message"),
    [
        (kernel(), "gfx1030", constant("wavefrontsize64", "i8 1"), "waves of 64, but a kernel has waves of 32"),
        (kernel(tail=WAVE64), "gfx1030", constant("wavefrontsize64", "i8 0"), "waves of 32, but a kernel has .* 64"),
        (kernel(), "gfx942", constant("ISA_version", "i32 9010"), "gfx90a, but the target is gfx942"),
        (kernel(), "gfx11-generic", constant("ISA_version", "i32 10300"), "gfx1030, but"),
        (kernel(), "gfx942", constant("ABI_version", "i32 400"), "V4, but the kernels are V5"),
        (kernel() + flag(4), "gfx942", constant("ABI_version", "i32 600"), "V6, but the kernels are V4"),
    ],
)
def test_a_library_that_contradicts_the_kernel_is_refused(ir, gpu, library, message):
    with pytest.raises(hsamd.LinkError, match=rf"setting\.ll is for .*{message}"):
        hsamd.compile(ir, gpu, libraries=saved("setting.ll", library))


def test_rocms_own_library_for_the_other_wave_size_is_refused():
    libraries = device_libraries("ockl", "oclc_isa_version_1030", "oclc_wavefrontsize64_on")
    with pytest.raises(hsamd.LinkError, match=r"oclc_wavefrontsize64_on\.bc is for waves of 64"):
        hsamd.compile(kernel(), "gfx1030", libraries=libraries)
    built = hsamd.compile(kernel(), "gfx1030", libraries=libraries, features="+wavefrontsize64")
    assert judges.note(built)["amdhsa.kernels"][0][".wavefront_size"] == 64


@pytest.mark.parametrize("function", ["__ocml_sin_f32", "__ockl_wfred_add_f32", "_Z3sinf"])
def test_an_undefined_library_function_names_the_option(function):
    with pytest.raises(hsamd.LinkError, match=f"{function}.*--device-libs DIR"):
        hsamd.compile(calling(function), "gfx942")


def test_folders_that_will_not_do():
    with pytest.raises(hsamd.InputError, match="absent: is no directory"):
        hsamd.compile(kernel(), "gfx942", device_libs="absent")
    with pytest.raises(hsamd.InputError, match=r"has no ocml\.bc"):
        hsamd.compile(kernel(), "gfx942", device_libs=".")
    saved("ocml.bc", b"")
    with pytest.raises(hsamd.InputError, match=r"do not support gfx942: there is no oclc_isa_version_942\.bc"):
        hsamd.compile(kernel(), "gfx942", device_libs=".")


@pytest.mark.parametrize("option", [{"device_libs": "."}, {"features": "+cumode"}])
def test_a_graph_takes_neither_option(option):
    with pytest.raises(hsamd.NotSupportedError, match="only LLVM IR"):
        hsamd.compile(EXAMPLES / "mlp.mlir", "gfx1100", **option)
