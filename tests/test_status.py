"""The exit status follows from the answer and the damage, whoever listens and whatever is filtered."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import hsamd
from tests.support.containers import TARGETS, compressed, hip, kpack, split_library, zipped
from tests.support.fixtures import EXAMPLES, ROOT, cli, compiled, real_file, saved

SAXPY = EXAMPLES / "saxpy.co"
HSAMD = [sys.executable, "-m", "hsamd"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


def bad():
    return hsamd.set_fields(compiled(), {".max_flat_workgroup_size": 0}, check=False)


def into_a_closed_pipe(*words):
    ours, theirs = os.pipe()
    os.close(ours)
    result = subprocess.run([*HSAMD, *map(str, words)], stdout=theirs, stderr=subprocess.PIPE, env=ENVIRONMENT)
    os.close(theirs)
    assert b"Traceback" not in result.stderr and b"Exception" not in result.stderr
    return result.returncode


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["check", *["bad.co"] * 300], 1),
        (["diff", "good.co", SAXPY, "--fail-on", "all"], 1),
        (["tosa-validate", EXAMPLES / "mlp.mlir", "--profile", "pro_int"], 1),
        (["dump", *["good.co"] * 300, "cut.co"], 2),
        (["dump", *["good.co"] * 300], 0),
        (["check", "bad.co", "-o", "/dev/stdout"], 1),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else value,
)
def test_a_closed_pipe_changes_no_status(words, status):
    saved("good.co", compiled()), saved("bad.co", bad()), saved("cut.co", compiled()[:-9])
    assert into_a_closed_pipe(*words) == status


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
@pytest.mark.parametrize(
    ("words", "status"),
    [(f"convert {EXAMPLES}/clear.s --to v2", 0), ("dump absent", 2), ("dump --nonsense", 2), ("check bad.co", 1)],
)
def test_a_broken_standard_error_changes_nothing(redirection, words, status):
    saved("bad.co", bad())
    line = f"{' '.join(HSAMD)} {words} {redirection}"
    result = subprocess.run(["sh", "-c", line], stdout=subprocess.PIPE, env=ENVIRONMENT)
    assert (result.returncode, result.stdout) == (status, cli(*words.split(), status=status).stdout)


def test_a_fault_of_ours_does_not_say_no():
    program = "import hsamd, hsamd.cli, sys; hsamd.schema = None; sys.exit(hsamd.cli.main(['schema']))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, env=ENVIRONMENT).returncode == 2


@pytest.mark.parametrize("format", ["csv", "table"])
def test_top_does_not_hide_later_damage(format):
    paths = [saved("good.co", compiled())] * 300 + [saved("cut.co", compiled()[:-9])]
    assert "cut.co" in cli("kernels", *paths, "--top", 1, "--format", format, status=2).err


def test_a_target_filter_hides_no_bundle_from_a_verdict():
    library = saved("lib", hip("--cuda-device-only") + hsamd.bundle([SAXPY]))
    assert "1 of its 2 bundles" in cli("check", library, "--gpu", "gfx942", "--target", "gfx942", status=1).out
    assert not hsamd.check_gpu(hsamd.scan(library, target="gfx942"), "gfx942")[0].fits


@pytest.mark.parametrize("method", ["zstd", "zlib"])
def test_no_flipped_bit_gives_other_output_in_silence(method):
    whole = compressed(hip("--cuda-device-only"), 2, method)
    expected, refused = hsamd.dump(whole, target=TARGETS[0]), 0
    for place in range(len(whole)):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        try:
            assert hsamd.dump(damaged, target=TARGETS[0]) == expected
        except hsamd.Error:
            refused += 1
    assert refused > len(whole) * 0.9


def test_a_gate_does_not_pass_what_it_could_not_look_at():
    bitcode = saved("k.bc", b"BC\xc0\xde amdgcn-amd-amdhsa")
    assert "k.bc: is bitcode" in cli("check", SAXPY, bitcode, status=2).err
    assert "note: k.bc" in cli("dump", SAXPY, bitcode).err


def test_a_split_library_passes_only_with_its_archive():
    library = saved("x.so", split_library("x", ["x_@GFXARCH@.kpack"]))
    assert "kpack archive" in cli("check", library, SAXPY, status=2).err
    cli("check", library, saved("x_gfx906.kpack", kpack({"x#0": {"gfx906": compiled()}})))


@pytest.mark.parametrize(
    "words",
    [
        ["set", "two", ".vgpr_spill_count=1"],
        ["convert", "two", "--to", "json"],
        ["embed", "two", SAXPY],
        ["embed", SAXPY, "two"],
        ["link", "two"],
    ],
    ids=lambda words: words[0],
)
@pytest.mark.parametrize("second", [compiled, lambda: b"\0\1junk" + hip("--cuda-device-only")])
def test_joined_code_objects_are_not_taken_for_the_first(words, second):
    saved("two", (EXAMPLES / "saxpy.o").read_bytes() + second())
    assert "two: " in cli(*words, "-o", "out", status=2).err
    assert os.listdir() == ["two"]


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_llvm_too(number):
    kernel = "define amdgpu_kernel void @k{}(ptr addrspace(1) %p) {{ store i8 0, ptr addrspace(1) %p\nret void }}\n"
    words = [
        *HSAMD,
        "compile",
        saved("k.ll", "".join(map(kernel.format, range(9000)))),
        "--target",
        "gfx942",
        "-o",
        "k",
    ]
    default = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with subprocess.Popen(words, stderr=subprocess.PIPE, env=ENVIRONMENT, **default) as process:
        while not (children := children_of(process)):
            time.sleep(0.01)
        time.sleep(0.5)
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
    assert not os.path.exists(f"/proc/{children[0]}") and os.listdir() == ["k.ll"]


def test_a_signal_undoes_extract():
    words = [*HSAMD, "extract", real_file("rocsparse"), "-o", "out"]
    with subprocess.Popen(words, env=ENVIRONMENT) as process:
        while not (os.path.isdir("out") and os.listdir("out")):
            time.sleep(0.005)
        process.terminate()
    assert (process.returncode, os.listdir()) == (143, [])


@pytest.mark.slow
def test_a_library_that_is_cut_while_it_is_read():
    saved("lib", hsamd.bundle([compiled()]) * 2000)
    with subprocess.Popen([*HSAMD, "dump", "lib"], stdout=-1, stderr=-1, env=ENVIRONMENT) as process:
        process.stdout.read(1)
        os.truncate("lib", 0)
        errors = process.communicate()[1].decode()
    assert (process.returncode, errors) == (2, "hsamd: lib: was cut short or became unreadable while it was read\n")


def test_pyyaml_without_libyaml():
    program = "import sys; sys.modules['yaml._yaml'] = None; import hsamd.cli; sys.exit(hsamd.cli.main())"
    words = [sys.executable, "-c", program, "convert", EXAMPLES / "clear.s", "--to", "json"]
    result = subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT)
    assert result.returncode == 2 and "libyaml" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_what_powershell_writes_is_read(encoding):
    def as_saved(text):
        return (("\ufeff" if encoding.endswith("be") else "") + text.replace("\n", "\r\n")).encode(encoding)

    assert hsamd.embed(SAXPY, as_saved(hsamd.dump(SAXPY))).to_bytes() == SAXPY.read_bytes()
    assert json.loads(hsamd.convert(as_saved(hsamd.dump(SAXPY, format="json")), "json")) == hsamd.load(SAXPY).document
    for name in ("saxpy.ll", "kernels.signature.yaml"):
        text = (EXAMPLES / name).read_text()
        assert hsamd.generate(as_saved(text), "gfx942") == hsamd.generate(text, "gfx942")
    assert hsamd.tosa_validate(as_saved((EXAMPLES / "mlp.mlir").read_text())) == []
    changed = hsamd.set_fields(as_saved(hsamd.dump(SAXPY)), {".vgpr_spill_count": 1})
    assert hsamd.read_metadata(changed).kernels[0].vgpr_spill_count == 1


@pytest.mark.parametrize(
    "gate",
    [
        hsamd.check,
        hsamd.tosa_validate,
        lambda nothing: hsamd.check(hsamd.scan(nothing), gpu="gfx942"),
        lambda nothing: hsamd.check_gpu(nothing, "gfx942"),
        lambda nothing: hsamd.diff(nothing, SAXPY),
    ],
)
def test_a_glob_that_matches_nothing_passes_no_gate(gate):
    with pytest.raises(hsamd.InputError, match="no source was given"):
        gate(Path().glob("*.absent"))


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


@pytest.mark.parametrize(
    ("name", "data", "status"),
    [("a.hsaco", b"", 2), ("a.co", POINTER, 2), ("a.so", POINTER, 2), ("a.png", POINTER, 0), ("a.py", b"", 0)],
)
def test_a_file_that_stands_where_code_should_be_is_damage(name, data, status):
    Path("folder").mkdir()
    saved("folder/k.co", compiled())
    saved(f"folder/{name}", data)
    for path in ("folder", saved("x.whl", zipped({"k.co": compiled(), name: data}))):
        assert (name in cli("check", path, status=status).err) == bool(status)
