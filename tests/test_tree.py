"""The tree of a file loses nothing: each node says where and how it is stored, foreign entries included."""

import zlib

import pytest
import zstandard

from hsamd.codeobj.file_types import FileType, identify
from hsamd.io.scan import ScanPass
from tests.support.containers import TARGETS, compressed, hip, kpack, zipped
from tests.support.fixtures import EXAMPLES, compiled


def stored(node, parent_bytes):
    return parent_bytes[node.member.offset :][: node.member.stored_size]


def test_offsets_lead_from_a_wheel_to_each_code_object():
    wheel = zipped({"README": "text", "lib/k.o": hip()})
    payloads = list(ScanPass([wheel]).items())
    assert len(payloads) == len(TARGETS)
    for payload in payloads:
        entry, section, library, root = payload.node.lineage()
        assert [child.member.name for child in root.children] == ["README", "lib/k.o"]
        assert (library.member.compression, library.member.size) == ("deflate", len(hip()))
        host_object = zlib.decompress(stored(library, wheel), -15)
        assert stored(entry, stored(section, host_object)) == payload.data
        assert (entry.library, entry.bundle) == (library, section)
        assert entry.member.id == f"hipv4-amdgcn-amd-amdhsa--{payload.target}"
        assert [child.member.id[:5] for child in section.children if child.member.role == "foreign"] == ["host-"]


def test_bundles_back_to_back_and_compressed():
    plain = hip("--cuda-device-only")
    packed = compressed(plain, 2, "zstd")
    *_, last = ScanPass([plain + bytes(9) + packed]).items()
    entry, bundle, _ = last.node.lineage()
    assert bundle.member[:5] == ("[1]", "adjacent", len(plain) + 9, len(packed), len(packed))
    assert (entry.member.stored_size, entry.member.compression) == (None, "zstd")
    assert plain[entry.member.offset :][: entry.member.size] == last.data


def test_a_kpack_entry_knows_its_unit_and_its_frame():
    archive = kpack({"lib/x.so#3": {"gfx906": compiled()}})
    (payload,) = ScanPass([archive]).items()
    assert payload.node.member.unit == "lib/x.so#3"
    assert zstandard.decompress(stored(payload.node, archive)) == compiled()


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf", b"\r\n\r\n"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("saxpy.ll", FileType.LLVM_IR),
        ("saxpy.cl", FileType.SOURCE_CODE),
        ("clear.s", FileType.ASSEMBLY),
        ("mlp.mlir", FileType.MLIR),
        ("kernels.signature.yaml", FileType.SIGNATURES),
    ],
)
def test_the_language_of_a_text(name, expected, prefix):
    assert identify(prefix + (EXAMPLES / name).read_bytes(), read_text=True) is expected


KERNEL = "define amdgpu_kernel void @k(ptr addrspace(1) %p) { ret void }\n"
SIGNATURE = "kernels:\n  - name: k\n    parameters: [global int* p]\n"
TEXTS = [
    (KERNEL.replace("define ", "define\n"), FileType.LLVM_IR),
    (KERNEL.replace(" @k", "\n  @k"), FileType.LLVM_IR),
    ("/* a\n b */ " + KERNEL, FileType.LLVM_IR),
    ('\f%"a b" = type {i32} ' + KERNEL, FileType.LLVM_IR),
    ("; x\n" * 300_000 + KERNEL, FileType.LLVM_IR),
    ("warning: captured too\n" + KERNEL, FileType.LLVM_IR),
    ("#target = gfx942\n" + SIGNATURE, FileType.SIGNATURES),
    (SIGNATURE + "printf:\n - |\n  %d = x\n", FileType.SIGNATURES),
    ("# x\n" * 300_000 + SIGNATURE, FileType.SIGNATURES),
    ("#a = 1\nfunc.func @f(%a: f32, name: f32)", FileType.MLIR),
    ("// x\n" * 300_000 + "module {}", FileType.MLIR),
]


@pytest.mark.parametrize(("text", "expected"), TEXTS, ids=range(len(TEXTS)))
def test_neither_layout_nor_comments_hide_the_language(text, expected):
    assert identify(text.encode(), read_text=True) is expected
