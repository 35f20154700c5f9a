"""Output never destroys what it was not asked to."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.containers import zipped
from tests.support.fixtures import EXAMPLES, ROOT, cli, compiled, saved

SAXPY = EXAMPLES / "saxpy.co"


@pytest.mark.parametrize(
    "words",
    [
        ["dump", SAXPY],
        ["list", SAXPY],
        ["check", SAXPY, "--gpu", "gfx942"],
        ["check", SAXPY],
        ["kernels", SAXPY],
        ["diff", SAXPY, SAXPY],
        ["args", SAXPY],
        ["descriptor", SAXPY],
        ["tosa-validate", EXAMPLES / "mlp.mlir", "--format", "json"],
        ["completion", "bash"],
    ],
    ids=lambda words: words[0],
)
def test_every_command_that_prints_takes_a_file(words):
    assert cli(*words, "-o", "out").out == ""
    assert Path("out").read_text() == cli(*words).out


def test_a_no_is_written_and_a_failure_is_not():
    cli("check", SAXPY, "--gpu", "gfx90a", "-o", "out", status=1)
    answer = Path("out").read_text()
    assert "no-code-for-gpu" in answer
    assert "was not written" in cli("dump", *[SAXPY] * 200, "absent", "-o", "out", status=2).err
    assert (os.listdir(), Path("out").read_text()) == (["out"], answer)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link"])
def test_a_log_behind_standard_output_is_appended_to(name):
    os.symlink("/dev/stdout", "link")
    with open(saved("log", "earlier\n"), "a") as log:
        words = [sys.executable, "-m", "hsamd", "convert", SAXPY, "--to", "json", "-o", name]
        subprocess.run(words, stdout=log, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert Path("log").read_text() == "earlier\n" + cli("convert", SAXPY, "--to", "json").out


@pytest.mark.parametrize(
    "line",
    [
        "report saxpy.co -o saxpy.co",
        "report . -o saxpy.co",
        "dump saxpy.co -o link",
        "bundle saxpy.co -o saxpy.co",
        "link saxpy.o -o ./saxpy.o",
        "convert clear.s --to json -o clear.s",
        "embed saxpy.co saxpy.o -o saxpy.o",
        "set x.whl!k.co .vgpr_spill_count=1 -o x.whl",
        "emit spec.yaml -o code.bin",
        "compile mlp.mlir --target spirv -o new.spv --plan mlp.mlir",
    ],
)
def test_only_an_edit_may_name_its_input(line):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    os.symlink("saxpy.co", "link")
    saved("x.whl", zipped({"k.co": compiled()})), saved("code.bin", bytes.fromhex("000081bf"))
    saved(
        "spec.yaml", "{target: gfx942, kernels: [{name: k, resources: {vgprs: 1, sgprs: 4}, code: {file: code.bin}}]}"
    )
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "it is an input" in cli(*line.split(), status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_earlier_result_in_the_folder_is_replaced():
    saved("k.co", compiled()), saved("report.html", "old")
    cli("report", ".", "-o", "report.html")
    assert "<html" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("name", "cause"), [("locked", "read-only"), ("absent/", "not a directory"), ("linked", "2 hard links")]
)
def test_what_cannot_be_replaced_as_it_is(name, cause):
    os.chmod(saved("locked", "old"), 0o444)
    os.link(saved("linked", "old"), "other")
    assert cause in cli("schema", "-o", name, status=2).err
    assert {path.name: path.read_text() for path in Path().iterdir()} == dict.fromkeys(
        ["locked", "linked", "other"], "old"
    )


def test_the_advice_for_a_hard_link_loses_nothing():
    os.link(saved("linked", "old"), "other")
    message = cli("schema", "-o", "linked", status=2).err
    assert "write to a new path" in message and "remove" not in message


def test_an_edit_keeps_the_owner_and_the_mode():
    os.chmod(saved("k.co", compiled()), 0o640)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.getuid(), os.getgroups()[-1] if os.getgroups() else os.getgid())
    os.chown("k.co", *owner)
    cli("set", "k.co", ".vgpr_spill_count=1", "-o", "k.co")
    status = os.stat("k.co")
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (*owner, 0o640)
    assert Path("k.co").read_bytes() != compiled()


@pytest.mark.parametrize("command", ["list", "kernels", "args", "size", "coverage"])
def test_markdown_has_the_rows_of_csv_and_keeps_names_as_text(command):
    path = saved("a|`b` @c.co", compiled())
    heading, rule, *rows = cli(command, path, "--format", "markdown").out.splitlines()
    columns, *records = csv.reader(cli(command, path, "--format", "csv").out.splitlines())
    assert heading.replace("`", "") == f"| {' | '.join(columns)} |" and rule.count("---") == len(columns)
    assert len(rows) == len(records) > 0
    assert all(len(re.split(r"(?<!\\)\|", row)) == len(columns) + 2 for row in rows)
    assert ("`` a\\|`b` @c.co ``" in rows[0]) == (path in records[0])
