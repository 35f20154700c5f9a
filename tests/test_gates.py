"""`kernels --require` and `check --format github`."""

import json
import os
import shlex
import shutil

import pytest
import yaml

import hsamd
from tests.support.fixtures import EXAMPLES, ROOT, assembly, built_from, cli, compiled, saved
from tests.support.triton_cache import cached

SAXPY = EXAMPLES / "saxpy.co"


@pytest.mark.parametrize(
    ("met", "unmet"),
    [
        ("occupancy>=8", "occupancy>8"),
        (" Waves = 8 ", "waves!=8"),
        ("vgprs<=6", "vgprs<6"),
        ("scratch==0,spills==0", "scratch==0,spills>0"),
        ("hostcall==no", "hostcall==yes"),
        ("code_size<1000", "code_size<10"),
    ],
)
def test_a_budget(met, unmet):
    assert hsamd.over_budget(SAXPY, met) == []
    assert [breach.row.name for breach in hsamd.over_budget(SAXPY, [met, unmet])] == ["saxpy"]


@pytest.mark.filterwarnings("ignore:.*changed too")
def test_what_is_not_known_meets_no_requirement():
    def messages(source, requirement, **options):
        return [breach.message for breach in hsamd.over_budget(source, requirement, **options)]

    assert messages(built_from(assembly()), "spills==0") == ["spills is not known"]
    stack = hsamd.set_fields(SAXPY, {".uses_dynamic_stack": True}, check=False)
    assert messages(stack, "scratch==0") == ["scratch is 0 and a dynamic stack"]
    assert len(messages(compiled(), "occupancy>=1,lds<=4096", kernel="first")) == 2
    assert messages(compiled(), "occupancy>=1,lds<=4096", kernel="first", dynamic_lds=4096) == []
    assert messages(compiled(), "lds<=4096", kernel="first", dynamic_lds=4097) == ["lds is 4097"]


def test_the_command_judges_rows_that_it_does_not_show():
    cached("cache/A", 1024), cached("cache/B", 65536, num_stages=4)
    result = cli("kernels", "cache", "--require", "occupancy>=2", "--top", "1", "--format", "json", status=1)
    assert len(json.loads(result.out)) == 1
    assert "cache/B/matmul.hsaco: matmul, warps=4 stages=4, gfx942: occupancy is 1" in result.err
    cli("kernels", "cache", "--require", "occupancy>=1", "--require", "lds<=65536")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--require", "occupancy"], "is no requirement"),
        (["--require", "ocupancy>=2"], "did you mean 'occupancy'"),
        (["--require", "vgprs<9", "--kernel", "saxpy", "--kernel", "absent"], "no kernel matches"),
        (["--require", "vgprs<9", "--target", "gfx942,gfx1100"], "no code for gfx1100"),
    ],
)
def test_a_budget_that_cannot_be_judged(words, message):
    assert message in cli("kernels", SAXPY, *words, status=2).err


def test_annotations_point_at_a_file_and_a_line():
    text = hsamd.dump(SAXPY).replace(".wavefront_size: 64", ".wavefront_size: 32")
    line = text[: text.index(".wavefront_size")].count("\n") + 1
    path = os.path.abspath(saved("a,b: 100%/k.yaml", text))
    (printed,) = cli(
        "check", path, "--format", "github", status=1, env={"GITHUB_WORKSPACE": os.getcwd()}
    ).out.splitlines()
    assert printed.startswith(f"::error file=a%2Cb%3A 100%25/k.yaml,line={line},title=wave-size::")
    assert not cli("check", SAXPY, "--format", "github").out


def test_an_annotation_for_a_member_stays_one_line():
    cached("cache/A\n::error::x", 1 << 17)
    shutil.make_archive("w", "zip", "cache")
    (printed,) = cli("check", "w.zip", "--format", "github", status=1, env={}).out.splitlines()
    assert printed.startswith(
        "::error file=w.zip,title=triton-lds-limit::w.zip!A\\n::error::x/matmul.hsaco, kernel matmul: "
    )


def test_the_job_in_the_manual():
    text = (ROOT / "docs" / "gates.md").read_text().partition('title="kernels.yml"\n')[2].partition("```")[0]
    steps = [step.get("run", "") for step in yaml.safe_load(text)["jobs"]["kernels"]["steps"]]
    commands = [shlex.split(step.partition(">>")[0])[1:] for step in steps if step.startswith("hsamd ")]
    cached("build/A", 1024)
    cli("snapshot", "build", "-o", "kernels.lock")
    assert len(commands) == 3
    for shared, status in ((1024, 0), (1 << 17, 1)):
        cached("build/A", shared)
        for words in commands:
            cli(*words, status=status)
