import pytest

import hsamd
from tests.support import judges
from tests.support.containers import hip, kpack, split_library, with_section, zipped
from tests.support.fixtures import cli, compiled, real_file, saved


def code(target):
    return compiled(22, 6, target, source="kernel void k(global int* p) { *p = 1; }")


def library(*bundles):
    return with_section(".hip_fatbin", b"".join(hsamd.bundle(map(code, targets.split())) for targets in bundles))


def verdict(source, gpu):
    (only,) = hsamd.check_gpu(source, gpu)
    return only


@pytest.mark.parametrize(
    ("bundles", "gpu", "fits", "words"),
    [
        (["gfx942 gfx1100"], "MI300X", True, "fits gfx942"),
        (["gfx942 gfx1100"], "AMD Radeon RX 7900 XTX", True, "with gfx1100"),
        (["gfx90a:xnack-"], "gfx90a", True, "must be set to xnack-"),
        (["gfx90a:xnack-"], "MI250X:xnack+", False, "nearest is gfx90a:xnack-, which needs the GPU's xnack off"),
        (["gfx90a:xnack-", "gfx90a:xnack+"], "gfx90a", False, "no one setting"),
        (["gfx90a"], "gfx90a:sramecc-:xnack+", True, "its one bundle"),
        (["gfx11-generic"], "gfx1151", True, "with gfx11-generic"),
        (["gfx11-generic gfx1151"], "gfx1151", True, "with gfx1151;"),
        (["gfx9-generic"], "gfx90a", False, "there is code for gfx9-generic"),
        (["gfx942 gfx1100", "gfx942"], "gfx1100", False, "in 1 of its 2 bundles"),
        (
            ["gfx906 gfx1030"],
            "RX 6700 XT",
            False,
            "HSA_OVERRIDE_GFX_VERSION=10.3.0 could make it load, but AMD does not",
        ),
        (["gfx1100"], "gfx1101", False, "HSA_OVERRIDE_GFX_VERSION=11.0.0"),
        (["gfx1100"], "gfx1102", False, "The nearest is gfx1100, whose code may need more registers"),
        (["gfx942"], "gfx950", False, "The nearest is gfx942, whose instructions differ"),
        (["gfx1030", "gfx1032"], "gfx1031", False, "The nearest is gfx1030. Rebuild"),
    ],
)
def test_the_runtimes_matching(bundles, gpu, fits, words):
    found = verdict(library(*bundles), gpu)
    assert found.fits == fits
    assert words in found.message


def test_spirv_is_the_fallback():
    ids = "host-x86_64-unknown-linux-gnu,hipv4-spirv64-amd-amdhsa--amdgcnspirv"
    inputs = [f"--input={saved(str(i), data)}" for i, data in enumerate([b"", b"\x03\x02\x23\x07" + bytes(16)])]
    judges.run("clang-offload-bundler-22", "--type=bc", f"--targets={ids}", *inputs, "--output=b")
    assert "SPIR-V" in cli("check", "b", "--gpu", "gfx1201").out


def test_each_library_has_a_verdict_and_loose_objects_are_alternatives():
    members = {
        "a.so": library("gfx942"),
        "b.so": library("gfx1100"),
        "x/1.co": code("gfx942"),
        "x/2.co": code("gfx950"),
    }
    members |= {"Kernels_gfx908.co": hsamd.bundle([code("gfx908")])}
    result = cli("check", saved("k.whl", zipped(members)), "--gpu", "gfx942", status=1)
    assert "k.whl!b.so" in next(line for line in result.out.splitlines() if line.startswith("error"))
    assert "k.whl!a.so: fits gfx942" in result.out
    assert "k.whl: fits gfx942: 1 of 3 code objects" in result.out


@pytest.mark.parametrize("given", ["site/lib/x.so", "site", "k.whl"])
def test_references_are_followed_into_kpack_archives(given):
    members = {
        "lib/x.so": split_library("lib/x.so", ["../.kpack/x_@GFXARCH@.kpack"]),
        ".kpack/x_gfx942.kpack": kpack({f"lib/x.so#{unit}": {"gfx942": code("gfx942")} for unit in (0, 1)}),
        ".kpack/x_gfx1100.kpack": kpack({"lib/x.so#0": {"gfx1100": code("gfx1100")}}),
    }
    saved("k.whl", zipped(members))
    for name, contents in members.items():
        saved(f"site/{name}", contents)
    assert verdict(given, "gfx942").fits
    assert "in 1 of its 2 bundles" in verdict(given, "gfx1100").message


def test_a_missing_kpack_archive_is_a_no():
    found = verdict(saved("x.so", split_library("x.so", ["x.kpack"])), "gfx942")
    assert not found.fits and "no such archive" in found.message


def test_the_oldest_rocm_is_named_where_amd_documents_it():
    assert "V4 needs ROCm 4.1" in verdict(hip(llvm=14), "gfx1030").message


def test_no_gpu_code_is_never_a_pass():
    assert (
        "holds no AMD GPU code"
        in cli("check", saved("x.o", with_section(".rodata", b"x")), "--gpu", "gfx942", status=2).err
    )
    assert "unknown GPU 'H100'" in cli("check", "x.o", "--gpu", "H100", status=2).err


def test_a_shipped_library():
    assert verdict(real_file("rocrand"), "MI210").fits
    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in verdict(real_file("rocrand"), "gfx1032").message
