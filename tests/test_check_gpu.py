import hashlib
import json
import os
import random
import re
from pathlib import Path

import msgpack
import pytest

import hsamd
from hsamd.checks.fit.choice import choose
from hsamd.checks.fit.code import code_of
from hsamd.io.scan import ScanPass
from tests.support import judges
from tests.support.containers import (
    aks2,
    bundle_of,
    compressed,
    kdb,
    kpack,
    split_library,
    tarred,
    with_section,
    zipped,
)
from tests.support.fixtures import EXAMPLES, assembly, built_from, cli, compiled, real_file, saved, without_metadata

KERNEL = "kernel void k(global int* p) { *p = 1; }"
HIP = "hipv4-amdgcn-amd-amdhsa--"


def code(target, version=6):
    return compiled(22, version, target, source=KERNEL)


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
        (["gfx1101"], "gfx1100", False, "lacks a workaround that this GPU needs"),
        (["gfx942"], "gfx1250", False, "Rebuild with --offload-arch=gfx1250"),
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
    result = cli("check", saved("k.whl", zipped(members)), "--gpu", "gfx942", status=1)
    assert "k.whl!b.so" in next(line for line in result.out.splitlines() if line.startswith("error"))
    assert "k.whl!a.so: fits gfx942" in result.out
    assert "k.whl: fits gfx942: 1 of 2 code objects" in result.out
    assert re.search("warning +loose-code +k.whl!x/2.co", result.out)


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


def test_no_gpu_code_is_never_a_pass():
    assert (
        "holds no AMD GPU code"
        in cli("check", saved("x.o", with_section(".rodata", b"x")), "--gpu", "gfx942", status=2).err
    )
    assert "unknown GPU 'H100'" in cli("check", "x.o", "--gpu", "H100", status=2).err


def test_a_shipped_library():
    assert verdict(real_file("rocrand"), "MI210").fits
    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in verdict(real_file("rocrand"), "gfx1032").message


def test_the_choice_is_comgrs():
    rng = random.Random(0)
    processors = ["gfx900", "gfx906", "gfx90a", "gfx1030", "gfx9-generic", "gfx10-3-generic"]
    features = ["", "", ":xnack+", ":xnack-", ":sramecc+", ":sramecc-:xnack+", ":xnack-:sramecc+", ":fast+"]
    starts = [*[HIP] * 6, "hip" + HIP[5:], "hcc" + HIP[5:], "openmp" + HIP[5:], HIP[:-1] + "unknown-", HIP.upper()]
    gpus = ["gfx900:xnack-", "gfx906:sramecc+:xnack-", "gfx90a:sramecc-:xnack+", "gfx90a:sramecc+:xnack-", "gfx1030"]
    families = ["gfx9-generic:xnack-", "gfx9-generic:xnack-", None, None, "gfx10-3-generic"]
    bundles = [
        [
            (rng.choice(starts) + rng.choice(processors) + rng.choice(features), code("gfx906") + bytes([number]))
            for number in range(rng.randint(1, 9))
        ]
        for _ in range(300)
    ]
    answers = judges.hip_finds({*gpus, *filter(None, families)}, bundles=[bundle_of(one).hex() for one in bundles])
    chosen = 0
    for entries, answer in zip(bundles, answers, strict=True):
        codes = [code_of(item) for item in ScanPass([bundle_of(entries)]).items() if not isinstance(item, hsamd.Error)]
        for gpu, family in zip(gpus, families, strict=True):
            ours = choose(codes, hsamd.Target.parse(gpu))
            digest = ours and hashlib.sha256(entries[ours.position][1]).hexdigest()
            assert digest == (answer.get(gpu) or answer.get(family)), (gpu, [entry_id for entry_id, _ in entries])
            chosen += bool(ours)
    assert chosen > 200


def for_os(name):
    return judges.lld(judges.opencl(KERNEL, "gfx1100", "-target", f"amdgcn-amd-{name}"))


def generic_version_0():
    return code("gfx11-generic")[:51] + b"\0" + code("gfx11-generic")[52:]


UNLOADABLE = {
    "not for HSA": lambda: for_os("amdpal"),
    "graphics driver": lambda: for_os("mesa3d"),
    "relocatable": lambda: compiled(22, 6, "gfx1100", KERNEL, linked=False),
    "no metadata": lambda: built_from(without_metadata(assembly())),
    "generic version 0": generic_version_0,
    "no .symtab": lambda: judges.run("llvm-strip-22", "-", "-o", "-", input=code("gfx1100")),
}


@pytest.mark.parametrize("cause", UNLOADABLE)
def test_what_cannot_load_does_not_fit_and_is_not_bundled(cause):
    broken = UNLOADABLE[cause]()
    for source in (broken, hsamd.bundle([broken], check=False)):
        found = verdict(source, "gfx1100")
        assert found.fits is False and cause in found.message
    with pytest.raises(hsamd.CheckError, match=cause):
        hsamd.bundle([broken])


def test_a_kernel_that_cannot_launch_does_not_fit_whatever_the_filter():
    broken = hsamd.set_fields(compiled(), {".max_flat_workgroup_size": 0}, kernel="second", check=False)
    assert "workgroup-size in kernel second" in verdict(broken, "gfx906").message
    assert "fits" not in cli("check", saved("k.co", broken), "--gpu", "gfx906", "--kernel", "first", status=1).out


@pytest.mark.parametrize(
    ("entry_id", "built_for", "gpu", "is_error", "words"),
    [
        (HIP + "gfx1030", "gfx1100", "gfx1030", True, "is code for gfx1100 under the ID of gfx1030"),
        (HIP + "gfx1030", "gfx1100", "gfx1100", True, "no code for gfx1100"),
        (HIP + "gfx90a:xnack+", "gfx90a:xnack-", "gfx90a", True, "under the ID"),
        (HIP + "gfx90a", "gfx90a:xnack-", "gfx90a", False, "must be set to xnack-"),
        (HIP + "gfx90a:xnack+", "gfx90a", "gfx90a", False, "must be set to xnack+"),
        (HIP[:-1] + "gfx90a", "gfx90a", "gfx90a", False, "ROCm 4.3 to 5.7"),
        ("openmp" + HIP[5:] + "gfx90a", "gfx90a", "gfx90a", False, "HIP passes over the entry ID"),
    ],
)
def test_the_id_and_the_header_must_both_fit(entry_id, built_for, gpu, is_error, words):
    bundle = bundle_of([(entry_id, code(built_for, 4))])
    assert [finding.rule for finding in hsamd.check(bundle)] == ["entry-id"] * is_error
    assert words in verdict(bundle, gpu).message


def test_hip_tries_no_second_entry():
    bundle = bundle_of([(HIP + "gfx1100", code("gfx1030")), (HIP + "gfx11-generic", code("gfx11-generic"))])
    assert [one.fits for one in hsamd.check_gpu(bundle, "gfx1100,gfx1101")] == [False, True]


def test_bundles_that_hip_cannot_read():
    assert "crashes HIP" in verdict(compressed(hsamd.bundle([code("gfx942")]), 1, "zstd"), "gfx942").message
    assert "reads only 4096" in verdict(bundle_of([(HIP + "gfx942", code("gfx942"))] * 80), "gfx942").message


def test_an_object_whose_kernel_llvm_left_out():
    ir = 'define amdgpu_kernel void @k(ptr addrspace(1) %p) "target-features"="+dot1-insts" { ret void }'
    assert [finding.rule for finding in hsamd.check(judges.llc(ir, "gfx1100"))] == ["no-kernels"]


def answers(members, gpu):
    """The same in a folder and in a wheel."""
    for name, contents in members.items():
        saved(f"site/{name}", contents)
    saved("site.whl", zipped(members))
    in_folder, in_wheel = (
        {(one.source.removeprefix(root)[1:].replace("!", "/"), one.fits) for one in hsamd.check_gpu(root, gpu)}
        for root in ("site", "site.whl")
    )
    assert in_folder == in_wheel
    return in_folder


def test_each_set_answers_for_itself():
    members = {f"blas/Kernels_{gpu}.co": hsamd.bundle([code(gpu)]) for gpu in ("gfx908", "gfx90a")}
    members |= {"other/k.co": code("gfx942")}
    assert answers(members, "gfx942") == {("blas", False), ("", True)}
    assert answers(members, "gfx90a") == {("blas", True)}


def test_what_is_inside_an_alternative_counts_only_if_that_is_chosen():
    members = {"hsa/gfx942/a/k_gfx942.co": code("gfx942"), "hsa/gfx942/x.so": library("gfx90a")}
    members |= {"hsa/gfx950/k.co": code("gfx950"), "hsa/gfx950/stray.co": code("gfx1100")}
    assert answers(members, "gfx950") == {("hsa", True)}
    assert answers(members, "gfx942") == {("hsa", True), ("hsa/gfx942/a", True), ("hsa/gfx942/x.so", False)}
    assert answers(members, "gfx1100") == {("hsa", False)}


def test_the_names_that_aotriton_and_miopen_use():
    members = {f"images/amd-gfx11xx/f___{gpu}.aks2": aks2({"k": code(gpu)}) for gpu in ("gfx1100", "gfx1151")}
    members |= {"images/amd-gfx942/f___MI300X.aks2": aks2({"k": code("gfx942")})}
    members |= {"db/gfx942130.kdb": kdb({"k.o": code("gfx942")})}
    assert answers(members, "gfx942") == {("images", True), ("images/amd-gfx942", True), ("db", True)}
    assert answers(members, "gfx1151") == {("images", True), ("images/amd-gfx11xx", True), ("db", False)}


def test_libraries_with_bare_code_objects_each_answer():
    members = {f"{name}.so": with_section(".rodata", code(gpu)) for name, gpu in [("a", "gfx942"), ("b", "gfx90a")]}
    assert answers(members, "gfx942") == {("a.so", True), ("b.so", False)}


def test_an_unfit_library_is_found_in_a_package_and_behind_a_link():
    saved("site/good.so", library("gfx942"))
    saved("site/k.tgz", tarred({"bad.so": library("gfx90a")}, "gzip"))
    os.symlink(Path(saved("elsewhere/bad.so", library("gfx90a"))).parent.resolve(), "site/link")
    unfit = [one.source for one in hsamd.check_gpu("site", "gfx942") if not one.fits]
    assert unfit == ["site/k.tgz!bad.so", "site/link/bad.so"]


def split_with_wrappers(units):
    reference = msgpack.packb({"kernel_name": "lib/x.so", "kpack_search_paths": ["../.kpack/x_@GFXARCH@.kpack"]})
    wrappers = "".join(f".long 0x4B504948, 1\n.quad 0, {unit}\n" for unit in range(units))
    source = f'.section .rocm_kpack_ref,"a"\n.byte {str(list(reference))[1:-1]}\n.section .hipFatBinSegment,"aw"\n'
    return judges.run("llvm-mc-22", "-triple=x86_64-linux-gnu", "-filetype=obj", input=source + wrappers)


@pytest.mark.parametrize(
    ("units", "archive", "fits"),
    [(1, "gfx90a", True), (1, "gfx90a:xnack-", True), (2, "gfx90a", False), (1, "gfx90a_old", False)],
)
def test_a_host_wheel_and_its_device_wheel(units, archive, fits):
    host = {"p/lib/x.so": split_with_wrappers(units)}
    device = {f"p/.kpack/x_{archive}.kpack": kpack({"lib/x.so#0": {"gfx90a": code("gfx90a")}})}
    wheels = [saved("dist/host.whl", zipped(host)), saved("dist/device.whl", zipped(device))]
    for name, contents in (host | device).items():
        saved(f"site/{name}", contents)
    for given in (wheels, wheels[::-1], "dist", "site", "site/p/lib/x.so"):
        found = verdict(given, "gfx90a")
        assert (found.fits, found.rocm) == (fits, "7.13 or later" if fits else None)


def test_far_fewer_kernels_still_fit():
    bundle = hsamd.bundle([code("gfx942"), compiled()])
    assert "1 kernel, far fewer than the 3 for gfx906" in cli("check", saved("b", bundle), "--gpu", "gfx942").out
    assert "fewer" not in verdict(bundle, "gfx906").message


def test_a_script_can_read_a_yes():
    path = saved("x.so", library("gfx942"))
    rows = json.loads(cli("check", path, "--gpu", "MI300X,gfx90a", "--format", "json", status=1).out)
    assert [(row["gpu"], row["fits"], row["rocm"]) for row in rows] == [
        ("gfx942", True, "6.2 or later"),
        ("gfx90a", False, None),
    ]
    assert ",gfx942,true,1,6.2 or later" in cli("check", path, "--gpu", "gfx942", "--format", "csv").out


def linked_against(soname, target="gfx90a", version=4):
    judges.run("gcc", "-shared", f"-Wl,-soname,{soname}", "-x", "c", "/dev/null", "-o", "runtime.so")
    given = saved("x.o", with_section(".hip_fatbin", hsamd.bundle([code(target, version)])))
    judges.run("ld.lld-22", "-shared", given, "runtime.so", "-o", "x.so")
    return Path("x.so").read_bytes()


def packed(target, header, version=6):
    return compressed(hsamd.bundle([code(target, version)]), header, "zstd")


@pytest.mark.parametrize(
    ("make", "gpu", "statuses"),
    [
        (lambda: code("gfx906", 4), "gfx906", {"4.0": 1, "4.1": 0, "7.15": 0, "10.0": 0, "10.1": 2}),
        (lambda: code("gfx906", 5), "gfx906", {"5.1": 1, "5.2.3": 0}),
        (lambda: code("gfx906", 6), "gfx906", {"6.1": 1, "rocm-6.4": 0}),
        (lambda: compiled(14, 3), "gfx906", {"7.0": 0, "7.1": 2}),
        (lambda: code("gfx1201", 5), "gfx1201", {"6.1": 1, "6.2": 0}),
        (lambda: code("gfx950"), "gfx950", {"6.3": 1, "6.4": 2, "7.0": 0}),
        (lambda: compiled(19, 5, "gfx940", KERNEL), "gfx940", {"6.3": 0, "6.4": 2, "7.0": 1}),
        (lambda: code("gfx1251"), "gfx1251", {"7.15": 2}),
        (lambda: code("gfx11-generic"), "gfx1100", {"6.3": 1, "6.4": 0}),
        (lambda: packed("gfx11-generic", 2), "gfx1100", {"6.4": 1, "7.0": 0}),
        (lambda: packed("gfx906", 2, 4), "gfx906", {"6.1": 1, "6.2": 0}),
        (lambda: packed("gfx906", 3), "gfx906", {"6.3": 1, "6.4": 2, "7.0": 2, "7.1": 0}),
        (lambda: linked_against("libamdhip64.so.5"), "gfx90a", {"4.5": 1, "5.7": 0, "6.0": 1}),
        (lambda: linked_against("libamdhip64.so.7"), "gfx90a", {"6.4": 1, "7.9": 0, "10.0": 2}),
        (lambda: linked_against("libhipblas.so.3"), "gfx90a", {"6.4": 1, "7.0": 0}),
        (lambda: linked_against("libamdhip64-0a1b2c.so.6.2"), "gfx90a", {"7.0": 0}),
    ],
)
def test_which_rocm(make, gpu, statuses):
    source = make()
    for release, status in statuses.items():
        (found,) = hsamd.check_gpu(source, gpu, rocm=release)
        assert found.fits is (True, False, None)[status], found.message
        if status == 2:
            with pytest.raises(hsamd.InputError, match="cannot tell"):
                hsamd.check(source, rocm=release, code=False)
        else:
            assert [one.rule for one in hsamd.check(source, rocm=release, code=False)] == ["rocm-release"] * status


def test_a_library_that_no_release_loads():
    assert "no ROCm release" in verdict(linked_against("libamdhip64.so.5", "gfx1201", 5), "gfx1201").message


@pytest.mark.parametrize("release", ["6", "six", "8.0", "6.9", ""])
def test_what_is_no_release(release):
    assert "ROCm" in cli("check", saved("k.co", compiled()), "--rocm", release, status=2).err


def test_coverage():
    saved("site/a.so", library("gfx90a gfx1100 gfx1201"))
    saved("site/b.so", library("gfx90a gfx11-generic", "gfx90a gfx11-generic gfx1201"))
    table = hsamd.coverage("site")
    assert [(row.source, row.kernels, row.rocm) for row in table.rows] == [
        ("site/a.so", {"gfx90a": 1, "gfx1100": 1, "gfx1201": 1}, "6.2 or later"),
        ("site/b.so", {"gfx90a": 2, "gfx1100": 2, "gfx11-generic": 2}, "6.4 or later"),
    ]
    assert list(table.served) == ["gfx90a", "gfx1100"]
    assert hsamd.coverage(EXAMPLES / "saxpy.co")[3:] == ("5.2 or later", {"gfx942": "5.7 or later"})
    assert "RX 7900 XTX" in cli("coverage", "site").out.splitlines()[-1]
    assert json.loads(cli("coverage", "site", "--format", "json").out)[-1]["served"] == "gfx90a gfx1100"
    saved("site/c.co", compiled()[:999])
    assert "Served" not in cli("coverage", "site", status=2).out


def test_loose_code_for_another_named_gpu_gets_no_warning():
    saved("cache/a.co", compiled(gpu="gfx906"))
    saved("cache/b.co", compiled(gpu="gfx1030"))
    assert [one.source for one in hsamd.check("cache", gpu="gfx906")] == ["cache/b.co"]
    assert hsamd.check("cache", gpu="gfx906,gfx1030") == []


def test_a_target_picks_the_code_that_a_release_must_load():
    path = saved("a.so", library("gfx90a gfx950"))
    assert "gfx950" in cli("check", path, "--rocm", "6.3", status=1).out
    assert "gfx950" not in cli("check", path, "--rocm", "6.3", "--target", "gfx90a").out


def test_emptied_bundles_do_not_fit():
    empty = bundle_of([("host-x86_64-unknown-linux-gnu-", b"")]).ljust(4096, b"\0")
    saved("in/whole.so", library("gfx90a"))
    saved("in/part.so", with_section(".hip_fatbin", empty + hsamd.bundle([code("gfx90a")])))
    saved("in/none.so", with_section(".hip_fatbin", empty))
    verdicts = {one.source: one.fits for one in hsamd.check_gpu("in", "gfx90a")}
    assert verdicts == {"in/whole.so": True, "in/part.so": False, "in/none.so": False}
    assert hsamd.coverage("in").served == {}
    assert verdict("in/none.so", "gfx90a").message == "its bundles are empty; install a build for gfx90a"
