import json
import os
import subprocess
import sys

import pytest

import hsamd
from hsamd.schemas.gpu.table import GPUS
from tests.support import judges
from tests.support.fixtures import COMPILERS, assembly, built_from, cli, compiled, saved, without_metadata


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize(("llvm", "version"), COMPILERS)
def test_dump_equals_readelf(llvm, version, linked):
    built = compiled(llvm, version, linked=linked)
    assert hsamd.load(built).version == version
    if version == 2:
        assert hsamd.dump(built).replace("'inf'", "inf") == judges.raw_notes(built)[0].decode()
    else:
        assert [hsamd.dump(built).replace("!str n\n", "n\n").replace("!str y\n", "y\n")] == judges.readelf_documents(
            built
        )


@pytest.mark.parametrize("option", ["--strip-all", "--strip-sections"])
def test_stripped(option):
    assert hsamd.dump(judges.run("llvm-objcopy-22", option, "-", "-", input=compiled())) == hsamd.dump(compiled())


def test_several_notes_give_what_comgr_merges():
    built = judges.lld(compiled(linked=False), compiled(source="kernel void more(int a) {}", linked=False))
    assert len(judges.raw_notes(built)) == 2
    assert judges.as_comgr_sees(json.loads(hsamd.dump(built, format="json"))) == judges.comgr(built)["metadata"]


def test_invalid_metadata_still_dumps_and_embeds():
    broken = built_from(assembly()).replace(b"by_value", b"by_vaiue").replace(b"\xa5.size\x08", b"\xa5.size\xc3")
    broken = (
        broken.replace(b"\xa3out", b"\xc4\x02ou")
        .replace(b"\xa5value", b"\xa5v\xff\x1b[m")
        .replace(b"\xa5clear", b"\x95\1\2\3\4\5")
    )
    text = hsamd.dump(broken)
    assert ".value_kind:     by_vaiue" in text
    assert ".size:           true" in text
    assert text.isascii() and "\x1b" not in text
    assert hsamd.embed(broken, text).to_bytes() == broken


@pytest.mark.parametrize("gpu", judges.LLVM_22_GPUS)
def test_the_gpu_table_reads_llvms_headers(gpu):
    features = {"xnack": GPUS[gpu].has_xnack, "sramecc": GPUS[gpu].has_sramecc}
    built = judges.assemble("", gpu, "-mattr=-xnack,+sramecc", "--amdhsa-code-object-version=6")
    assert hsamd.load(built).target == gpu + ":sramecc+" * features["sramecc"] + ":xnack-" * features["xnack"]


@pytest.mark.parametrize(("llvm", "version"), [(14, 2), (14, 3), (22, 5)])
def test_the_target_is_comgrs(llvm, version):
    built = compiled(llvm, version)
    assert hsamd.load(built).target_id.full_name == judges.comgr(built)["isa"]


def test_a_gpu_newer_than_the_table_is_named_by_its_note():
    built = bytearray(built_from(assembly()).replace(b"gfx1100", b"gfx1900"))
    built[48] = 0xF0
    assert hsamd.load(built).target == "gfx1900"


def test_kernels_are_picked_by_mangled_or_demangled_name():
    built = compiled(
        source='kernel void a(int x) __asm("_ZN2ns5scaleIfEEvT_"); kernel void a(int x) {} kernel void b() {}', llvm=19
    )
    for glob in ("_ZN2ns*", "ns::scale<float>", "scale", "*scale<f*(float)"):
        assert len(json.loads(hsamd.dump(built, kernel=glob, format="json"))["amdhsa.kernels"]) == 1
    with pytest.raises(hsamd.Error, match="no kernel matches 'c'"):
        hsamd.dump(built, kernel="c")


def _for_machine(machine):
    return compiled()[:18] + machine.to_bytes(2, "little") + compiled()[20:]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "no such file"),
        (lambda: b"", "empty"),
        (lambda: compiled()[:10], "cut short"),
        (lambda: compiled()[:40], "cut short"),
        (lambda: compiled()[:-1], "cut short"),
        (lambda: _for_machine(190), "CUDA cubin"),
        (lambda: _for_machine(62), "x86-64 library"),
        (lambda: "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
    ],
)
@pytest.mark.parametrize(
    "words_after", [["dump"], ["convert", "--to", "json", "-o", "out"], ["set", ".vgpr_count=1", "-o", "out"]]
)
def test_a_wrong_file_gets_one_line(contents, words, words_after):
    if contents:
        saved("in.co", contents())
    result = cli(words_after[0], "in.co", *words_after[1:], status=2)
    (line,) = result.err.splitlines()
    assert line.startswith("hsamd: in.co: ") and words in line
    assert not result.out and not os.path.exists("out")


def test_an_object_without_metadata_says_so():
    assert "k.co: has no metadata" in cli("dump", saved("k.co", built_from(without_metadata(assembly()))), status=2).err


def test_a_closed_pipe_ends_quietly():
    path = saved("k.co", compiled())
    with subprocess.Popen([sys.executable, "-m", "hsamd", "dump", *[path] * 300], stdout=-1, stderr=-1) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.parametrize("command", ["dump", "list --format csv", "kernels --format csv", "args --format csv"])
def test_looking_imports_nothing_heavy(command):
    result = cli(*command.split(), saved("k.co", compiled()), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "msgpack" in imported
    assert not imported & {"pydantic", "yaml", "dataclasses", "zstandard", "shutil", "hsamd.lowering"}
