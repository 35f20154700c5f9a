"""Seeded damage to our own fixtures: whatever a parser is given, only `hsamd.Error` comes out."""

import os
import pickle
import random
import re
from functools import cache, partial
from zipfile import ZIP_BZIP2, ZIP_LZMA

import pytest

import hsamd
from tests.support import exports, hosts, judges, triton_cache
from tests.support.containers import COMPRESSORS, aks2, compressed, hip, kdb, kpack, rpm, split_library, tarred, zipped
from tests.support.fixtures import EXAMPLES, assembly, built_from, compiled, saved

pytestmark = pytest.mark.filterwarnings("ignore::hsamd.Remark")
ROUNDS = int(os.environ.get("HSAMD_FUZZ_ROUNDS", 150))
NUMBERS = [0, 1, 2, 8, 0x7F, 0x80, 0xFF, 0xFF00, 0xFFF1, 0xFFFF, 1 << 31, (1 << 32) - 1, 1 << 40, (1 << 64) - 1]
WORDS = [
    *"{}[]()<>,:;*&!%@#\"'\\-|?=\n\t",
    "",
    "-1",
    "0",
    "9" * 30,
    "9" * 5000,
    "1e999",
    "null",
    "true",
    "[]",
    "{}",
    "é",
    "\udcff",
    "\0",
]


def damaged_bytes(data, rng):
    data = bytearray(data)
    # Most of a binary is padding and code; its structure is near bytes that are not zero.
    places = [index for index in rng.choices(range(len(data)), k=60) if any(data[index : index + 4])] or [0]
    for place in rng.choices(places, k=rng.choice([1, 1, 2, 5])):
        width = rng.choice([1, 1, 2, 4, 8])
        place -= place % width
        number = rng.choice([*NUMBERS, rng.getrandbits(8), rng.getrandbits(8), rng.randrange(len(data))])
        data[place : place + width] = (number % (1 << 8 * width)).to_bytes(width, "little")
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.05 else data)


def damaged_text(data, rng):
    tokens = re.findall(r"\w+|\s+|.", data.decode())
    for _ in range(rng.choice([1, 1, 2, 4])):
        place = rng.randrange(len(tokens))
        tokens[place : place + rng.choice([0, 1, 1, 5])] = [rng.choice([rng.choice(WORDS), rng.choice(tokens)])]
    return "".join(tokens).encode(errors="surrogateescape")


def checking_the_gpu(data):
    return hsamd.check_gpu(data, "gfx906")


LISTING = [lambda data: list(hsamd.list_entries(data)), checking_the_gpu]
READING = [hsamd.dump, *LISTING]
INSPECTING = [
    *READING,
    hsamd.check,
    hsamd.report,
    lambda data: list(hsamd.explain(data)),
    lambda data: hsamd.dump(data, format="json", kernel="*"),
    lambda data: list(hsamd.next_wave(data)),
    lambda data: [descriptor.to_assembly() for descriptor in hsamd.descriptors(data)],
    lambda data: hsamd.host_struct(data, "c"),
    lambda data: hsamd.diff(data, compiled(), code=True),
    lambda data: hsamd.diff(hsamd.snapshot(data).encode(), data),
    lambda data: hsamd.load(data).metadata.to_document(),
    lambda data: hsamd.convert(data, "v2"),
    lambda data: hsamd.bundle([data]),
    lambda data: hsamd.set_fields(data, {".vec_type_hint": "a long hint makes the note move"}),
]
EDITING = [*INSPECTING, lambda data: hsamd.embed(data, compiled(), check=False)]
EDITING_V2 = [*INSPECTING, lambda data: hsamd.embed(data, compiled(14, 2), check=False)]


COMPARING = [
    lambda data: hsamd.diff(data, compiled(), code=True),
    lambda data: hsamd.diff(hsamd.dump(compiled()).encode(), data),
    hsamd.snapshot,
]
BESIDE_TRITON_CODE = [
    lambda data, action=action: action(zipped({"k.hsaco": triton_cache.hsaco(), "k.json": data}))
    for action in (hsamd.check, hsamd.snapshot)
]
TRITON_IR = b"""tt.func public @matmul(%a: !tt.ptr<f16> {tt.divisibility = 16 : i32} loc("a"), %n: i32) {
  %d = tt.dot %x, %y, %z : tensor<64x32xf16> * tensor<32x16xf16> -> tensor<64x16xf32>
}"""


def explaining_beside_ir(data):
    files = {"k.hsaco": triton_cache.hsaco(), "k.json": triton_cache.options(4096), "k.ttir": data}
    return list(hsamd.explain(zipped(files)))


def using_metadata(code_object, kernel):
    """What can be done with the metadata of `code_object()`, whose `kernel` has arguments."""
    return [
        hsamd.check,
        hsamd.argument_layout,
        lambda data: hsamd.diff(data, code_object()),
        *(lambda data, to=to: hsamd.convert(data, to) for to in ("json", "msgpack", "asm", "v2")),
        lambda data: hsamd.set_fields(data, {".vgpr_count": 3, ".args[0].is_const": True}, kernel=kernel),
        lambda data: hsamd.embed(code_object(), data),
    ]


METADATA = using_metadata(compiled, "first")
# From version 4 on, metadata names its target, which a V2 code object cannot hold.
OLD_METADATA = [
    *using_metadata(lambda: compiled(14, 3), "first"),
    lambda data: hsamd.embed(compiled(14, 2), data, check=False),
]


def relocatable():
    source = "extern int g; int h(int); int (*p)(int) = h; kernel void k(global int* x) { *x = h(g); }"
    source = source.replace("int (*p)(int) = h; ", "global int* p = &g; ").replace("extern int", "extern global int")
    return judges.opencl(source, "gfx906", "-g", "-fvisibility=default", "-ffunction-sections")


@cache
def library():
    return judges.opencl("global int g; int h(int a) { return a; }", "gfx906")


def static_library():
    judges.run("llvm-ar-22", "rc", "k.a", saved("a_long_name_of_a_member.o", hip()))
    with open("k.a", "rb") as archive:
        return archive.read()


def packed_tar(compression):
    return tarred({"k.co": compiled()}, compression)


def compressed_bundles():
    return b"".join(compressed(hip("--cuda-device-only"), *form) for form in [(1, "zlib"), (1, "zstd"), (3, "zstd")])


@cache
def assembled():
    return built_from(assembly())


def generating(data):
    return hsamd.generate(data, "gfx942")


def repacking(data, **options):
    """Its own check finding a mistake would be a fault of the writer's, or damage that the reader let through."""
    try:
        hsamd.repack(data, "repacked", **options)
    except hsamd.OutputError as error:
        raise AssertionError from error


REPACKING = [partial(repacking, keep="gfx1030"), partial(repacking, compress=True), hsamd.size]
LINKING = [lambda data: hsamd.link([data, library()]), lambda data: hsamd.link([data], allow_undefined=True)]
SUBJECTS = {
    "code object": (compiled, damaged_bytes, EDITING),
    "V2 code object": (lambda: compiled(14, 2), damaged_bytes, EDITING_V2),
    "relocatable": (relocatable, damaged_bytes, LINKING),
    "note": (lambda: judges.raw_notes(compiled())[0], damaged_bytes, METADATA),
    "V3 note": (lambda: judges.raw_notes(compiled(14, 3))[0], damaged_bytes, OLD_METADATA),
    "host object": (hip, damaged_bytes, READING),
    "COFF object": (lambda: hip("--target=x86_64-pc-windows-msvc"), damaged_bytes, READING),
    "COFF bitcode": (lambda: hip("--target=x86_64-pc-windows-msvc", "-fgpu-rdc"), damaged_bytes, LISTING),
    "offload binary": (lambda: hip("--offload-new-driver", "-fgpu-rdc"), damaged_bytes, LISTING),
    "bundle": (lambda: hip("--cuda-device-only"), damaged_bytes, READING),
    "compressed bundles": (compressed_bundles, damaged_bytes, READING),
    "zip": (lambda: zipped({"a/k.co": compiled(), "b": "text"}), damaged_bytes, READING),
    "bzip2 zip": (lambda: zipped({"k.co": compiled()}, ZIP_BZIP2), damaged_bytes, READING),
    "LZMA zip": (lambda: zipped({"k.co": compiled()}, ZIP_LZMA), damaged_bytes, READING),
    "library to repack": (lambda: hosts.linked("-fuse-ld=bfd", "-shared", "-s"), damaged_bytes, REPACKING),
    "program to repack": (lambda: hosts.linked("-fuse-ld=lld", "-no-pie", "-s"), damaged_bytes, REPACKING),
    "DLL to repack": (hosts.dll, damaged_bytes, REPACKING),
    "zip to repack": (
        lambda: zipped({"k": hip("--cuda-device-only"), "a.dist-info/RECORD": "k,,"}),
        damaged_bytes,
        REPACKING,
    ),
    "compressed bundles to repack": (compressed_bundles, damaged_bytes, REPACKING),
    "static library": (static_library, damaged_bytes, READING),
    "tar": (lambda: tarred({"a/" * 80 + "k.co": compiled(), "b": b"text"}), damaged_bytes, READING),
    **{f"{kind} tar": (partial(packed_tar, kind), damaged_bytes, READING) for kind in COMPRESSORS},
    "compressed file": (lambda: COMPRESSORS["zstd"](compiled()), damaged_bytes, READING),
    "RPM": (lambda: rpm({"./k.co": compiled(), "./b": b"text"}), damaged_bytes, READING),
    "AKS2": (lambda: aks2({"a": compiled(), "b": compiled()}), damaged_bytes, READING),
    "kdb": (lambda: kdb({"a.o": compiled(), "b.o": compiled()}), damaged_bytes, READING),
    "kpack": (lambda: kpack({unit: {"gfx906": compiled()} for unit in ("x#0", "x#1")}), damaged_bytes, READING),
    "kpack reference": (lambda: split_library("x", ["x_@GFXARCH@.kpack"]), damaged_bytes, [checking_the_gpu]),
    "YAML": (lambda: hsamd.dump(compiled()).encode(), damaged_text, METADATA),
    "V2 YAML": (lambda: hsamd.dump(compiled(14, 2)).encode(), damaged_text, OLD_METADATA),
    "V3 YAML": (lambda: hsamd.dump(compiled(14, 3)).encode(), damaged_text, OLD_METADATA),
    "JSON": (lambda: hsamd.dump(compiled(), format="json").encode(), damaged_text, METADATA),
    "snapshot": (lambda: hsamd.snapshot(compiled()).encode(), damaged_text, COMPARING),
    "Triton's JSON": (lambda: triton_cache.options(4096).encode(), damaged_text, BESIDE_TRITON_CODE),
    "assembly": (lambda: assembly().encode(), damaged_text, using_metadata(assembled, "clear")),
    "LLVM IR": ((EXAMPLES / "saxpy.ll").read_bytes, damaged_text, [generating]),
    "signatures": ((EXAMPLES / "kernels.signature.yaml").read_bytes, damaged_text, [generating]),
    "TOSA": ((EXAMPLES / "mlp.mlir").read_bytes, damaged_text, [hsamd.tosa_validate, hsamd.lower_graph]),
    "TOSA flatbuffer": (
        (exports.FOLDER / "executorch/cnn_int8.tosa").read_bytes,
        damaged_bytes,
        [hsamd.tosa_validate, hsamd.lower_graph],
    ),
    "quantised TOSA": (
        (exports.FOLDER / "tflite/unet_int8.mlir").read_bytes,
        damaged_text,
        [lambda data: hsamd.lower_graph(data, input_shapes="1x8x8x3")],
    ),
    "spec": ((EXAMPLES / "clear.spec.yaml").read_bytes, damaged_text, [hsamd.emit]),
}


def refusals(data, actions):
    """The message of each action that refuses `data`. Any exception but ours goes through."""
    messages = []
    for action in actions:
        try:
            action(data)
        except hsamd.Error as error:
            messages.append(str(error))
    return messages


@pytest.mark.parametrize("subject", SUBJECTS)
def test_every_action_accepts_the_undamaged_seed(subject):
    make, _, actions = SUBJECTS[subject]
    assert refusals(make(), actions) == []


@pytest.mark.slow
@pytest.mark.parametrize("subject", SUBJECTS)
def test_only_our_errors_come_out(subject):
    make, damage, actions = SUBJECTS[subject]
    whole = make()
    assert refusals(whole, actions) == []
    refused = sum(len(refusals(damage(whole, random.Random(seed)), actions)) for seed in range(ROUNDS))
    assert refused


def test_damage_to_tritons_ir_costs_only_the_label():
    for seed in range(ROUNDS):
        (explanation,) = explaining_beside_ir(damaged_text(TRITON_IR, random.Random(seed)))
        assert explanation.kernel.lds == 4096


def test_errors_cross_process_boundaries():
    with pytest.raises(hsamd.Error) as caught:
        hsamd.lower_graph("func.func @f(\n")
    restored = pickle.loads(pickle.dumps(caught.value))
    assert (type(restored), str(restored)) == (type(caught.value), str(caught.value))


@pytest.mark.parametrize("source", [None, 5, [None]])
def test_what_is_no_input_at_all(source):
    with pytest.raises(hsamd.InputError, match="expected a path or bytes"):
        hsamd.dump(source)
