"""GPUs, product names and containers that are newer than LLVM 22, and gfx1250's fixed modes."""

import struct
from collections import defaultdict
from pathlib import Path

import pytest

import hsamd
from hsamd.schemas.gpu.products import target_id_of
from tests.support import judges, tiers
from tests.support.containers import with_section
from tests.support.fixtures import EXAMPLES, assembly, built_from, cli, compiled, saved

WITH_FIGURES = {"gfx1154": 0x57, "gfx1250-strict": 0xEB, "gfx12-5-generic": 0x5B}
WITHOUT_FIGURES = {"gfx1170": 0x5D, "gfx1171": 0x5E, "gfx1172": 0x5C, "gfx11-7-generic": 0x62}
WITHOUT_FIGURES |= {"gfx1310": 0x50, "gfx13-generic": 0x63}
MACHINES = WITH_FIGURES | WITHOUT_FIGURES | {"gfx1250": 0x49}
KERNEL = "define amdgpu_kernel void @k() { ret void }\n"


def built_for(name, flags=0, **fields):
    image = bytearray(built_from(assembly()))
    struct.pack_into("<I", image, 48, MACHINES[name] | flags | name.endswith("generic") << 24)
    return hsamd.set_fields(image, {"amdhsa.target": f"amdgcn-amd-amdhsa--{name}"} | fields, check=False)


@pytest.mark.parametrize("name", MACHINES)
def test_it_opens_and_bundles_and_has_only_the_figures_that_are_known(name):
    bundle = hsamd.bundle([built_for(name)])
    assert [(row.target, row.occupancy) for row in hsamd.kernels(bundle)] == [
        (name, None if name in WITHOUT_FIGURES else 16)
    ]
    assert hsamd.check(bundle, target=name, code=False) == []  # the instructions are those of gfx1100


@pytest.mark.parametrize("name", WITHOUT_FIGURES)
def test_what_needs_unknown_figures_says_so(name):
    for command in ("emit", EXAMPLES / "clear.spec.yaml"), ("compile", EXAMPLES / "saxpy.ll"):
        assert "does not know its registers" in cli(*command, "--target", name, "-o", "k.co", status=2).err
    assert "does not know its registers" in cli("descriptor", saved("k.co", built_for(name)), status=2).err


@pytest.mark.parametrize("name", WITH_FIGURES)
def test_what_llvm_22_lacks_is_emitted_but_not_compiled(name):
    spec = hsamd.KernelSpec(hsamd.KernelSignature("k"), hsamd.Resources(vgprs=4, sgprs=8), bytes(4))
    assert hsamd.emit(spec, name)[48] == MACHINES[name]
    with pytest.raises(hsamd.Error, match="newer than LLVM 22"):
        hsamd.compile(KERNEL, name)


@pytest.mark.parametrize(
    ("name", "revision", "gpu", "fits", "words"),
    [
        ("gfx11-7-generic", None, "gfx1171", True, "with gfx11-7-generic"),
        ("gfx13-generic", None, "gfx1310", True, "with gfx13-generic"),
        ("gfx12-5-generic", None, "gfx1251", True, "with gfx12-5-generic"),
        ("gfx1170", None, "gfx1171", False, "The nearest is gfx1170. Rebuild"),
        ("gfx1154", None, "gfx1170", False, "The nearest is gfx1154. Rebuild"),
        ("gfx1250", None, "gfx1250-strict", False, "--offload-arch=gfx1250-strict"),
        ("gfx1250", "B0", "MI455X", True, "does not run on A0"),
        ("gfx12-5-generic", "A0", "gfx1250-strict", True, "fits"),
        ("gfx12-5-generic", "B0", "gfx1250-strict", False, "does not run on A0"),
    ],
)
def test_matching(name, revision, gpu, fits, words):
    built = built_for(name, **{".gfx1250_revision": revision} if revision else {})
    (verdict,) = hsamd.check_gpu(built, gpu)
    assert verdict.fits == fits and words in verdict.message


def test_gfx1250_with_xnack_on_in_its_header():
    (verdict,) = hsamd.check_gpu(hsamd.bundle([built_for("gfx1250", 0xF00)]), "gfx1250")
    assert verdict.fits and "xnack" not in verdict.message and "sramecc" not in verdict.message


@pytest.mark.parametrize("gpu", ["gfx1250", "gfx1251"])
@pytest.mark.parametrize("features", ["", "+xnack", "-xnack,+sramecc"])
def test_llvm_22s_features_for_gfx125x_are_no_part_of_the_id(gpu, features):
    built = judges.llc(KERNEL, gpu, f"-mattr={features}")
    for linked in judges.lld(built), hsamd.link([built]):
        assert hsamd.load(linked).target == gpu
        assert hsamd.check(hsamd.bundle([linked]), gpu=gpu) == []


def test_gfx1250_headers_that_lld_would_not_join():
    objects = [judges.llc(KERNEL.replace("@k", f"@k{i}"), "gfx1250", f"-mattr={s}xnack") for i, s in enumerate("+-")]
    with pytest.raises(hsamd.Error, match="header flags"):
        hsamd.link(objects)


def test_with_clusters_ttmp9_is_not_the_workgroup_id():
    (descriptor,) = hsamd.descriptors(built_for("gfx1250"))
    assert "cluster_id_x" in descriptor.registers["ttmp9"]


@pytest.mark.parametrize(
    ("product", "gpu"),
    [
        ("AMD Instinct MI300X VF", "gfx942"),
        ("AMD Instinct MI250X / MI250:xnack+", "gfx90a:xnack+"),
        ("AMD Radeon PRO W7900 Dual Slot ", "gfx1100"),
        ("AMD Radeon PRO W7800 48GB", "gfx1100"),
        ("AMD RYZEN AI MAX+ 395 w/ Radeon 8060S", "gfx1151"),
        ("AMD Radeon(TM) 820M Graphics", "gfx1153"),
        ("AMD Radeon AI PRO R9600D", "gfx1201"),
        ("Radeon RX 580 Series", "gfx803"),
        ("AMD Radeon Pro 5600M", "gfx1011"),
        ("AMD Radeon RX 5600M", "gfx1010"),
        ("AMD Radeon RX 6750 GRE 12GB", "gfx1031"),
        ("AMD Radeon RX 6750 GRE 10GB", "gfx1032"),
        ("7900xtx", "gfx1100"),
    ],
)
def test_product_names_as_drivers_print_them(product, gpu):
    assert str(hsamd.Target.parse(product)) == gpu


@pytest.mark.parametrize("product", ["RX 6750 GRE", "5600M"])
def test_a_name_that_two_gpus_share_is_not_guessed(product):
    with pytest.raises(hsamd.TargetError, match=r"can be gfx\d+ or gfx\d+"):
        hsamd.check_gpu(compiled(), product)


def test_products_with_one_device_id_have_one_gpu():
    tiers.full_only()
    ids = Path("/usr/share/libdrm/amdgpu.ids")
    if not ids.exists():
        judges.missing("libdrm-common")
    gpus = defaultdict(set)
    for device, _, name in (line.split(",\t") for line in ids.read_text().splitlines() if line.count(",\t") == 2):
        if (gpu := target_id_of(name)) != name:
            gpus[device].add(gpu)
    assert len(gpus) > 20 and all(len(found) == 1 for found in gpus.values())
    assert (gpus["7360"], gpus["740C"], gpus["6830"]) == ({"gfx1011"}, {"gfx90a"}, set())


def offload_binary_2(*entries):
    """Each entry is a GPU and its image, or None for one that has only strings. Values end at their size."""
    start, table, rest = 32 + 40 * len(entries), b"", b""
    for gpu, image in entries:
        at, triple = start + len(rest), b"amdgcn-amd-amdhsa"
        records = struct.pack("<6Q", at + 48, at + 60, len(triple), at + 55, at + 60 + len(triple), len(gpu))
        rest += (records + b"triple\0arch\0" + triple + gpu.encode()).ljust(128, b"x")
        table += struct.pack("<HHI4Q", 1, 4, image is None, at, 2, at + 128, len(image or b""))
        rest += (image or b"") + bytes(-len(image or b"") % 8)
    return struct.pack("<4sI3Q", b"\x10\xff\x10\xad", 2, start + len(rest), 32, len(entries)) + table + rest


def test_offload_binary_2():
    images = {"gfx906": compiled(), "gfx1170": built_for("gfx1170")}
    binary = offload_binary_2(("gfx942", None), *images.items())
    assert {found.target: found.to_bytes() for found in hsamd.scan(binary)} == images
    assert [found.target for found in hsamd.scan(with_section(".llvm.offloading", binary * 2))] == [*images] * 2


@pytest.mark.parametrize(
    ("place", "value", "words"), [(4, 3, "versions 1 and 2"), (24, 0, "0 entries"), (24, 999, "damaged")]
)
def test_a_bad_offload_binary(place, value, words):
    binary = bytearray(offload_binary_2(("gfx906", compiled())))
    struct.pack_into("<I", binary, place, value)
    with pytest.raises(hsamd.InputError, match=words):
        list(hsamd.scan(binary))
