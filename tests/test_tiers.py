"""The quick tier's committed fixtures, and what each tier does about judges."""

import os

import pytest

from tests.support import judges, tiers, wait_cases  # noqa: F401  (it has recipes)
from tests.support.containers import hip
from tests.support.fixtures import compiled, real_file
from tests.support.prebuilt import FOLDER, RECIPES


@pytest.mark.parametrize("name", RECIPES)
def test_a_prebuilt_file_is_what_the_judges_build(name):
    assert (FOLDER / name).read_bytes() == RECIPES[name](), "run tools/build_fixtures.py"


def test_prebuilt_files_are_small_and_have_recipes():
    assert set(os.listdir(FOLDER)) == RECIPES.keys()
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 300_000


def test_a_prebuilt_file_is_found_however_its_arguments_are_spelled():
    assert compiled() == compiled(version=5, llvm=22) == (FOLDER / "opencl-clang22-v5.co").read_bytes()
    assert hip(name="fill") == (FOLDER / "hip-host.o").read_bytes()


@pytest.mark.parametrize(
    "need", [lambda: judges.program("sh"), lambda: judges.comgr(b""), lambda: real_file("aiter"), lambda: hip("-O1")]
)
def test_the_quick_tier_skips_what_it_could_run(need, monkeypatch):
    monkeypatch.setattr(tiers, "full", False)
    with pytest.raises(pytest.skip.Exception, match="tests/run"):
        need()


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("false", pytest.skip), ("true", pytest.fail)])
def test_a_missing_judge_fails_only_in_ci(ci, outcome, monkeypatch):
    monkeypatch.setattr(tiers, "full", True)
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="no-such-judge is missing") as caught:
        judges.program("no-such-judge")
    assert caught.type is outcome.Exception
