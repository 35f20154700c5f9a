"""The package list is kept by hand, so the built wheel must prove that it has everything."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.fixtures import EXAMPLES, ROOT

IMPORT_EVERYTHING = """
import importlib, pkgutil, sys, hsamd
assert hsamd.__file__.startswith(sys.argv[1])
for module in pkgutil.walk_packages(hsamd.__path__, "hsamd."):
    if not module.name.endswith("__main__"):
        assert importlib.import_module(module.name).__file__.startswith(sys.argv[1])
print(hsamd.dump(sys.argv[2]))
from hsamd.codeobj.isa.decoder import decoder_for
assert decoder_for("gfx906").decode(bytes.fromhex("000081bf")).text == "s_endpgm"
"""


@pytest.mark.slow  # It also downloads setuptools.
def test_a_wheel_built_from_the_sdist_has_every_file_and_works():
    shutil.copytree(
        ROOT, "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    )
    subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", "source"], check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        wheel.extractall("site")
        walked = os.walk("source/hsamd", followlinks=True)
        expected = {
            os.path.relpath(os.path.join(folder, name), "source") for folder, _, names in walked for name in names
        }
        assert expected <= set(wheel.namelist())
        tables = [entry for entry in wheel.infolist() if entry.filename.startswith("hsamd/codeobj/isa/tables/")]
        assert {Path(entry.filename).name for entry in tables} == set(os.listdir(ROOT / "codeobj/isa/tables"))
        assert sum(entry.compress_size for entry in tables) <= 1_000_000
    site = os.path.abspath("site")
    words = [sys.executable, "-c", IMPORT_EVERYTHING, site, EXAMPLES / "saxpy.co"]
    assert b"saxpy.kd" in subprocess.run(words, env=os.environ | {"PYTHONPATH": site}, check=True, stdout=-1).stdout
