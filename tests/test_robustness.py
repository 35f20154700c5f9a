"""Seeded damage to our own fixtures: whatever a parser is given, only `hsamd.Error` comes out."""

import contextlib
import os
import pickle
import random
import re
from functools import cache
from zipfile import ZIP_BZIP2, ZIP_LZMA

import pytest

import hsamd
from tests.support import judges
from tests.support.containers import compressed, hip, kpack, split_library, zipped
from tests.support.fixtures import EXAMPLES, assembly, compiled, saved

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


READING = [hsamd.dump, lambda data: list(hsamd.list_entries(data)), lambda data: hsamd.check_gpu(data, "gfx906")]
INSPECTING = [
    *READING,
    hsamd.check,
    hsamd.report,
    lambda data: hsamd.dump(data, format="json", kernel="*"),
    lambda data: list(hsamd.next_wave(data)),
    lambda data: [descriptor.to_assembly() for descriptor in hsamd.descriptors(data)],
    lambda data: hsamd.host_struct(data, "c"),
    lambda data: hsamd.diff(data, compiled()),
    lambda data: hsamd.load(data).metadata.to_document(),
    lambda data: hsamd.convert(data, "v2"),
    lambda data: hsamd.bundle([data]),
    lambda data: hsamd.set_fields(data, {".vec_type_hint": "a long hint makes the note move"}),
    lambda data: hsamd.embed(data, compiled(), check=False),
]
METADATA = [
    hsamd.check,
    hsamd.argument_layout,
    *(lambda data, to=to: hsamd.convert(data, to) for to in ("json", "msgpack", "asm", "v2")),
    lambda data: hsamd.set_fields(data, {".vgpr_count": 3, ".args[0].is_const": True}),
    lambda data: hsamd.embed(compiled(), data),
    lambda data: hsamd.embed(compiled(14, 2), data, check=False),
]


def relocatable():
    source = "extern int g; int h(int); int (*p)(int) = h; kernel void k(global int* x) { *x = h(g); }"
    source = source.replace("int (*p)(int) = h; ", "global int* p = &g; ").replace("extern int", "extern global int")
    return judges.opencl(source, "gfx906", "-g", "-ffunction-sections")


@cache
def library():
    return judges.opencl("global int g; int h(int a) { return a; }", "gfx906")


def static_library():
    judges.run("llvm-ar-22", "rc", "k.a", saved("a_long_name_of_a_member.o", hip()))
    with open("k.a", "rb") as archive:
        return archive.read()


def compressed_bundles():
    return b"".join(compressed(hip("--cuda-device-only"), *form) for form in [(1, "zlib"), (1, "zstd"), (3, "zstd")])


def generating(data):
    return hsamd.generate(data, "gfx942")


LINKING = [lambda data: hsamd.link([data, library()]), lambda data: hsamd.link([data], allow_undefined=True)]
SUBJECTS = {
    "code object": (compiled, damaged_bytes, INSPECTING),
    "V2 code object": (lambda: compiled(14, 2), damaged_bytes, INSPECTING),
    "relocatable": (relocatable, damaged_bytes, LINKING),
    "note": (lambda: judges.raw_notes(compiled())[0], damaged_bytes, METADATA),
    "host object": (hip, damaged_bytes, READING),
    "COFF object": (lambda: hip("--target=x86_64-pc-windows-msvc", "-fgpu-rdc"), damaged_bytes, READING),
    "offload binary": (lambda: hip("--offload-new-driver", "-fgpu-rdc"), damaged_bytes, READING),
    "bundle": (lambda: hip("--cuda-device-only")[:300] + bytes(3796) + compiled(), damaged_bytes, READING),
    "compressed bundles": (compressed_bundles, damaged_bytes, READING),
    "zip": (lambda: zipped({"a/k.co": compiled(), "b": "text"}), damaged_bytes, READING),
    "bzip2 zip": (lambda: zipped({"k.co": compiled()}, ZIP_BZIP2), damaged_bytes, READING),
    "LZMA zip": (lambda: zipped({"k.co": compiled()}, ZIP_LZMA), damaged_bytes, READING),
    "static library": (static_library, damaged_bytes, READING),
    "kpack": (lambda: kpack({"x#0": {"gfx906": compiled()}, "x#1": {"gfx906": b"x"}}), damaged_bytes, READING),
    "kpack reference": (lambda: split_library("x", ["x_@GFXARCH@.kpack"]), damaged_bytes, READING),
    "YAML": (lambda: hsamd.dump(compiled()).encode(), damaged_text, METADATA),
    "V2 YAML": (lambda: hsamd.dump(compiled(14, 2)).encode(), damaged_text, METADATA),
    "JSON": (lambda: hsamd.dump(compiled(), format="json").encode(), damaged_text, METADATA),
    "assembly": (lambda: assembly().encode(), damaged_text, METADATA),
    "LLVM IR": ((EXAMPLES / "saxpy.ll").read_bytes, damaged_text, [generating]),
    "signatures": ((EXAMPLES / "kernels.signature.yaml").read_bytes, damaged_text, [generating]),
    "TOSA": ((EXAMPLES / "mlp.mlir").read_bytes, damaged_text, [hsamd.tosa_validate, hsamd.lower_graph]),
    "spec": ((EXAMPLES / "clear.spec.yaml").read_bytes, damaged_text, [hsamd.emit]),
}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_only_our_errors_come_out(subject):
    make, damage, actions = SUBJECTS[subject]
    whole, refused = make(), 0
    for seed in range(ROUNDS):
        data = damage(whole, random.Random(seed))
        for action in actions:
            with contextlib.suppress(hsamd.Error):
                refused += 1
                action(data)
                refused -= 1
    assert refused


def test_errors_cross_process_boundaries():
    with pytest.raises(hsamd.Error) as caught:
        hsamd.lower_graph("func.func @f(\n")
    restored = pickle.loads(pickle.dumps(caught.value))
    assert (type(restored), str(restored)) == (type(caught.value), str(caught.value))


@pytest.mark.parametrize("source", [None, 5, [None]])
def test_what_is_no_input_at_all(source):
    with pytest.raises(hsamd.InputError, match="expected a path or bytes"):
        hsamd.dump(source)
