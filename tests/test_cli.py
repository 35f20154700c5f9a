"""The command line when its surroundings fail, and in a shell."""

import errno
import os
import resource
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

import hsamd
from tests.support import judges
from tests.support.containers import hip, zipped
from tests.support.fixtures import EXAMPLES, cli, compiled, saved

HSAMD = [sys.executable, "-m", "hsamd"]


def limited(kind, limit):
    return lambda: resource.setrlimit(kind, (limit, limit))


@pytest.mark.parametrize(
    "words",
    [
        ["set", "k.co", ".max_flat_workgroup_size=64", "-o", "k.co"],
        ["link", EXAMPLES / "saxpy.o", "-o", "new.co"],
        ["report", "k.co", "-o", "k.html"],
        ["extract", "k.co", "-o", "."],
        ["extract", "k.co", "-o", "new/folder"],
    ],
    ids=lambda words: words[0],
)
def test_a_full_disk_leaves_nothing_partial(words):
    saved("k.co", compiled())
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would leave its own caches cut short.
    assert "cannot write it" in cli(*words, status=2, preexec_fn=limited(resource.RLIMIT_FSIZE, 1000), env=env).err
    assert os.listdir() == ["k.co"]
    assert Path("k.co").read_bytes() == compiled()


def test_a_full_standard_output():
    with open("/dev/full", "w") as full:
        result = subprocess.run([*HSAMD, "dump", EXAMPLES / "saxpy.co"], stdout=full, stderr=-1, text=True)
    assert (result.returncode, result.stderr) == (
        2,
        "hsamd: cannot write to standard output: no space left on device\n",
    )


@pytest.mark.parametrize("output", ["missing/out.json", "folder", "file/out.json"])
def test_a_place_that_cannot_be_written(output):
    os.mkdir("folder")
    saved("file", "")
    assert f"{output}: cannot write it" in cli("schema", "-o", output, status=2).err
    assert sorted(os.listdir()) == ["file", "folder"] and not os.listdir("folder")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.EROFS, "Read-only"), hsamd.OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_at_the_last_step_leaves_the_old_file(monkeypatch, failure, raised):
    def fail(*_):
        raise failure

    saved("k.co", "old")
    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(raised):
        hsamd.load(compiled()).save("k.co")
    assert os.listdir() == ["k.co"] and Path("k.co").read_text() == "old"


def test_ctrl_c_ends_quietly():
    os.mkfifo("slow")
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*HSAMD, "report", "slow", "-o", "out"], stderr=-1, **restore) as process, open("slow", "wb"):
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")
    assert os.listdir() == ["slow"]


def _bundle_of_zeros(claimed_size, entry_size):
    entry_id = b"hipv4-amdgcn-amd-amdhsa--gfx906"
    table = struct.pack("<24s4Q", b"__CLANG_OFFLOAD_BUNDLE__", 1, 4096, entry_size, len(entry_id)) + entry_id
    stream = zstandard.compress(table + bytes(1 << 20))
    return struct.pack("<4sHHQQ8x", b"CCOB", 3, 1, 32 + len(stream), claimed_size) + stream


def _patched(data, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(layout, data, offset, *values)
    return bytes(data)


def _zip_claiming(size):
    data = zipped({"k.co": compiled()})
    return _patched(data, data.rindex(b"PK\1\2") + 24, "<I", size)


@pytest.mark.parametrize(
    "make",
    [
        lambda: _bundle_of_zeros(1 << 60, 1 << 59),
        lambda: _bundle_of_zeros(7 << 30, 6 << 30),
        lambda: _bundle_of_zeros(250 << 20, 200 << 20),
        lambda: _patched(hip("--cuda-device-only"), 24, "<Q", 1 << 60),
        lambda: _patched(compiled(), 60, "<H", 0xFFFF),
        lambda: compiled().replace(b"\xaeamdhsa.kernels\x93\xde\x00", b"\xaeamdhsa.kernels\xdd\xff\xff", 1),
        lambda: _zip_claiming(100),
        lambda: struct.pack("<4sIQ", b"KPAK", 1, 16) + b"\xdf\xff\xff\xff\xff",
    ],
)
@pytest.mark.parametrize("command", ["dump", "list"])
def test_a_claimed_size_is_not_trusted(command, make):
    result = cli(command, saved("lie", make()), status=2, preexec_fn=limited(resource.RLIMIT_AS, 500 << 20), timeout=60)
    assert result.err.startswith("hsamd: lie") and "out of memory" not in result.err


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ch", "check"),
        ("dump k.co --f", "--format"),
        ("diff --format m", "markdown"),
        ("check --gpu gfx95", "gfx950"),
        ("dump k", ""),
        ("diff --fail-on occ", "occupancy"),
        ("check --ignore no-sym", "no-symtab"),
        ("compile --target sp", "spirv"),
    ],
)
@pytest.mark.slow
def test_completion_in_bash_and_fish(typed, offered):
    words = ["hsamd", *typed.split()]
    script = f'COMP_WORDS=({" ".join(words)}); COMP_CWORD={len(words) - 1}; _hsamd; echo "${{COMPREPLY[@]}}"'
    assert judges.run("bash", "-c", cli("completion", "bash").out + script).decode().strip() == offered
    in_fish = judges.run("fish", "--no-config", "-c", f"{cli('completion', 'fish').out}complete -C 'hsamd {typed}'")
    assert in_fish.decode().split()[:1] == offered.split()


def test_zsh_takes_its_script():
    script = f"autoload -Uz compinit; compinit -u -D\n{cli('completion', 'zsh').out}print $_comps[hsamd]"
    assert b"_hsamd" in judges.run("zsh", "-f", "-c", script)
