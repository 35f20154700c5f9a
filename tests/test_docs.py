"""Runs every command and snippet that the README, the docs and `--help` show."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hsamd
import hsamd.lowering
from hsamd.cli import COMMANDS, command_module
from tests.support import judges
from tests.support.fixtures import EXAMPLES, ROOT, cli, on_a_terminal, real_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w+)(?: title=\"(.+?)\"|( terminal))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
_SHIPPED = {"ort.whl": "onnxruntime", "librocsparse.so": "rocsparse"}
_ABSENT_PROGRAM = re.compile(r"(\S+): command not found|needs the program (\S+) on the PATH")


@pytest.fixture(autouse=True)
def _beside_the_examples(_in_an_empty_folder):
    shutil.copytree(EXAMPLES, "examples")


def shell(line):
    """A program that the shell or hsamd could not find counts as a missing judge."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
        "env": os.environ | {"PATH": path, "COLUMNS": "200", "LANGUAGE": "C"},
    }
    result = subprocess.run(["bash", "-o", "pipefail", "-c", line], **options)
    if absent := _ABSENT_PROGRAM.search(result.stdout):
        judges.missing(absent[1] or absent[2])
    return result


def assert_shows(expected, actual):
    """A line of `...` stands for any lines, and `...` within a line for any text."""
    lines = (
        "(?:.*\n)*?" if line.strip() == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n"
        for line in expected.splitlines()
    )
    assert re.fullmatch("".join(lines), actual), actual


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page):
    program = ""
    for language, title, on_terminal, body in _BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(body)
        elif language == "python":
            program += body
        elif language == "console":
            for line, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                for name in _SHIPPED.keys() & set(line.split()) - set(os.listdir()):
                    os.symlink(real_file(_SHIPPED[name]), name)
                if on_terminal and line.startswith("hsamd "):
                    shown = on_a_terminal(*shlex.split(line)[1:])
                    assert_shows(expected, re.sub(r"(?m)^.*\r", "", shown))  # Progress is written over.
                    continue
                result = shell(line)
                assert_shows(expected, result.stdout)
                assert result.returncode == 0 or re.search("error|hsamd: ", expected), line
    result = shell(shlex.join([sys.executable, "-c", program]))
    assert result.returncode == 0, result.stdout
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_help(name):
    examples = re.findall(r"^  (hsamd .*)", cli(name, "--help").out.rpartition("\nexample")[2], re.MULTILINE)
    assert examples and command_module(name).__doc__
    for line in examples:
        result = shell(line)
        assert result.returncode == 0, result.stdout


def test_the_reference_pages_are_current():
    for name, write in runpy.run_path(ROOT / "tools" / "write_reference.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == write(), "run tools/write_reference.py"


def test_version():
    assert cli("--version").out == f"hsamd {hsamd.__version__}\n"


@pytest.mark.parametrize(
    ("package", "pages"), [(hsamd, ["python.md"]), (hsamd.lowering, ["python.md", "ir.md", "shaders.md"])]
)
def test_every_public_name_exists_is_typed_and_is_documented(package, pages):
    stub = Path(package.__file__).with_suffix(".pyi").read_text()
    reference = "".join((ROOT / "docs" / page).read_text() for page in pages)
    assert sorted(re.findall(r" as (\w+)", stub)) == sorted(package.__all__)
    assert all(getattr(package, name) for name in package.__all__)
    assert [name for name in package.__all__ if not re.search(rf"`{name}\b", reference)] == []
