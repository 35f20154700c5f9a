"""`disasm` on odd and damaged input, and when its surroundings fail it."""

import json
import os
import random
import re
import subprocess
import sys
from contextlib import suppress

import pytest

import hsamd
from hsamd.disassembly import parts
from hsamd.io import workers
from tests.support import judges
from tests.support.disassembly import features
from tests.support.fixtures import EXAMPLES, assembly, built_from, cli, compiled, on_a_terminal, without_metadata

SAXPY = EXAMPLES / "saxpy.co"
FORMATS = ["listing", "asm", "json"]


def rows(given):
    return json.loads(hsamd.disasm(given, format="json"))


@pytest.mark.parametrize("gpu", ["gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201"])
def test_llvm_assembles_the_assembly(gpu):
    data = compiled(gpu=gpu)
    again = judges.assemble(hsamd.disasm(data, format="asm"), gpu, *features(gpu, 32))
    assert [row["text"] for row in rows(again)] == [row["text"] for row in rows(data)]


def test_without_metadata_a_load_shows_its_offset():
    assert "// kernarg+0x0\n" in hsamd.disasm(built_from(without_metadata(assembly())))


def test_arguments_without_names():
    source = assembly().replace(".name: out, ", "").replace("by_value", "hidden_block_count_x")
    assert "// arg 0 (global_buffer), hidden_block_count_x\n" in hsamd.disasm(
        built_from(source.replace(".name: value, ", ""))
    )


def test_labels_zeros_and_odd_names():
    body = 'again:\n s_cbranch_scc0 again\n s_branch 500\n s_endpgm\n .zero 16\n"a\x1bb":\n s_endpgm\n .byte 1\n'
    data = judges.assemble(".type _Z1fi,@function\n_Z1fi:\n s_nop 1\n" + body, "gfx906")
    listing = hsamd.disasm(data)
    assert "\nf(int):\n" in listing and "s_cbranch_scc0 again\n" in listing and "s_branch 500  // 0x7dc\n" in listing
    assert "// 4 times" in listing and "\na\\x1bb:\n" in listing
    assert [row["address"] for row in rows(data)] == [0, 4, 8, 12, 32, 36]
    with pytest.raises(hsamd.NotSupportedError, match="is not linked"):
        hsamd.disasm(data, format="asm")


def test_missing_lines_are_noted_once():
    assert cli("disasm", SAXPY, EXAMPLES / "saxpy.o", "--source").err.count("no line information") == 1


def test_an_address_in_several_objects():
    result = cli("disasm", SAXPY, EXAMPLES / "saxpy.o", "--at", "saxpy+4")
    assert result.out.count("\n=>") == 2 and "2 places" in result.err


def test_colour(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    shown = on_a_terminal("disasm", SAXPY)
    assert "\x1b[" in shown and re.sub(r"\x1b\[\d+m", "", shown) == hsamd.disasm(SAXPY)
    monkeypatch.setenv("NO_COLOR", "1")
    assert on_a_terminal("disasm", SAXPY) == hsamd.disasm(SAXPY)


@pytest.mark.parametrize("format", ["listing", "json"])
def test_what_workers_cannot_deliver_is_done_again(monkeypatch, format):
    sources = [SAXPY, compiled(), b"no code", compiled(14, 2)] * 3
    errors, forks, fork = [], [], os.fork
    expected = hsamd.disasm(hsamd.scan(sources, on_error=errors.append), format=format)
    monkeypatch.setattr(parts, "PART_SIZE", 100)
    monkeypatch.setattr(workers, "OWN_START", 0)
    monkeypatch.setattr(workers, "WORTH_FORKING", 0)
    monkeypatch.setattr(os, "fork", lambda: forks.append(1) or fork())
    monkeypatch.setattr(os, "pwritev", lambda *_: 0)
    assert hsamd.disasm(hsamd.scan(sources, on_error=errors.append, processes=2), format=format) == expected
    assert len(forks) == 2 and len(errors) == 6


@pytest.mark.slow
def test_a_closed_pipe_leaves_the_status():
    words = [sys.executable, "-m", "hsamd", "disasm", *[SAXPY] * 300, "absent"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
    assert process.returncode == 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hsamd.Remark")
def test_damage_raises_only_our_errors():
    chance = random.Random(1)
    for seed in [SAXPY.read_bytes(), (EXAMPLES / "saxpy.o").read_bytes(), compiled(14, 2)] * 100:
        data = bytearray(seed)
        for _ in range(12):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 255, chance.randrange(256)])
        for options in [*({"format": one} for one in FORMATS), {"kernel": "*", "source": True}, {"at": "*+4"}]:
            with suppress(hsamd.Error):
                hsamd.disasm(data, **options)
