"""What a program sees of the library: nothing sticks, nothing is shared, and no edit is lost in silence."""

import compileall
import copy
import os
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import yaml

import hsamd
from tests.support import judges
from tests.support.containers import hip, zipped
from tests.support.fixtures import EXAMPLES, ROOT, assembly, built_from, compiled, saved

SAXPY = EXAMPLES / "saxpy.co"


def test_a_filter_does_not_stick_to_a_scan():
    scan = hsamd.scan(SAXPY, compiled())
    assert {row.target for row in hsamd.kernels(scan, target="gfx942")} == {"gfx942"}
    assert {row.target for row in hsamd.kernels(scan)} == {"gfx942", "gfx906"}
    assert [name for name in dir(scan) if not name.startswith("_")] == ["entries"]
    with pytest.raises(AttributeError):
        scan.target = "gfx942"


def test_damage_does_not_stick_to_a_scan():
    scan = hsamd.scan(SAXPY, saved("late.co", b"\0"))
    with pytest.raises(hsamd.InputError, match=r"late\.co"):
        hsamd.dump(scan)
    saved("late.co", compiled())
    assert hsamd.dump(scan).count("---") == 2


def test_a_document_is_plain_dicts_and_lists():
    document = hsamd.load(compiled()).document
    assert yaml.safe_load(yaml.safe_dump(document)) == judges.note(compiled())
    assert "&id" not in yaml.safe_dump(hsamd.load(compiled()).kernels[0].metadata)


USES = {
    "to_bytes": lambda edited: edited.to_bytes(),
    "dump": hsamd.dump,
    "bundle": lambda edited: hsamd.bundle([edited], check=False),
    "check": hsamd.check,
    "kernels": lambda edited: list(hsamd.kernels(edited)),
    "diff": lambda edited: hsamd.diff(edited, SAXPY),
    "convert": lambda edited: hsamd.convert(edited, "json"),
    "set_fields": lambda edited: hsamd.set_fields(edited, {".vgpr_spill_count": 1}),
    "embed from it": lambda edited: hsamd.embed(SAXPY, edited),
    "extract": lambda edited: hsamd.extract(edited, "out"),
    "link": lambda edited: hsamd.link([edited]),
    "a copy": lambda edited: copy.deepcopy(edited).to_bytes(),
    "a pickle": lambda edited: pickle.loads(pickle.dumps(edited)).to_bytes(),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("view", ["metadata", "document"])
def test_nothing_uses_the_old_values_of_an_edited_object(use, view):
    code_object = hsamd.load(EXAMPLES / "saxpy.o")
    (kernel,) = code_object.metadata.kernels if view == "metadata" else code_object.document["amdhsa.kernels"]
    USES[use](code_object)
    if view == "metadata":
        kernel.max_flat_workgroup_size = 64
    else:
        kernel[".max_flat_workgroup_size"] = 64
    with pytest.raises(hsamd.MetadataError, match="with_metadata"):
        USES[use](code_object)
    changed = code_object.with_metadata(getattr(code_object, view))
    assert judges.note(changed.to_bytes())["amdhsa.kernels"][0][".max_flat_workgroup_size"] == 64


@pytest.mark.parametrize(
    "mistake",
    [
        lambda kernel: setattr(kernel, "max_flat_workgroup_sise", 128),
        lambda kernel: kernel.model_copy(update={"max_flat_workgroup_sise": 128}),
        lambda kernel: hsamd.Kernel(name="k", max_flat_workgroup_sise=128),
    ],
)
def test_a_misspelt_field_is_refused(mistake):
    with pytest.raises(hsamd.MetadataError, match="did you mean 'max_flat_workgroup_size'"):
        mistake(hsamd.load(SAXPY).metadata.kernels[0])


def test_a_key_of_ones_own_can_still_be_added():
    code_object = hsamd.load(SAXPY)
    code_object.metadata.kernels[0].model_extra[".tuned"] = 1
    assert code_object.with_metadata(code_object.metadata).document["amdhsa.kernels"][0][".tuned"] == 1


def test_a_product_name_is_a_target_everywhere():
    assert hsamd.load(SAXPY, target="MI300X").target == "gfx942"
    assert [row.name for row in hsamd.kernels(SAXPY, target="AMD Instinct MI300X")] == ["saxpy"]
    assert hsamd.generate(EXAMPLES / "saxpy.ll", "MI300X:xnack-").target.endswith("gfx942:xnack-")
    assert hsamd.load(hsamd.emit(EXAMPLES / "clear.spec.yaml", "RX 7900 XTX")).target == "gfx1100"
    assert hsamd.load(hsamd.compile(EXAMPLES / "saxpy.ll", "MI300X")).target == "gfx942"


@pytest.mark.parametrize("name", ["my_amdgpu_kernel", "target triple", "__global__", "; ModuleID"])
def test_a_kernels_name_does_not_decide_what_a_file_is(name):
    text = hsamd.dump(compiled(14, 2)).replace("Name:            first", f"Name:            '{name}'")
    assert hsamd.read_metadata(text).kernels[0].name == name


@pytest.mark.parametrize(
    "call",
    [
        lambda: hsamd.check(assembly()),
        lambda: hsamd.convert(EXAMPLES / "clear.s", "v2"),
        lambda: list(hsamd.kernels([SAXPY, built_from(assembly().partition(".amdgpu_metadata")[0])])),
    ],
)
def test_a_remark_points_at_the_caller(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    assert {remark.filename for remark in caught} == {__file__}


@pytest.mark.slow
@pytest.mark.parametrize("form", ["zip", "pyc"])
def test_hsamd_works_from_a_zip_and_without_its_sources(form):
    shutil.copytree(ROOT / "hsamd", "site/hsamd", ignore=shutil.ignore_patterns("__pycache__"))
    if form == "pyc":
        assert compileall.compile_dir("site", legacy=True, quiet=1)
        for source in Path("site").rglob("*.py"):
            source.unlink()
    place = os.path.abspath(shutil.make_archive("site", "zip", "site") if form == "zip" else "site")
    program = (
        "import hsamd, hsamd.codeobj, sys; assert hsamd.codeobj.__file__.startswith(sys.argv[1]);"
        "print(len(list(hsamd.scan('k.whl'))), len(hsamd.report('k.whl')) > 0,"
        " hsamd.load(hsamd.compile(sys.argv[2], 'gfx942')).target)"
    )
    saved("k.whl", zipped({"k.o": hip()}))
    words = [sys.executable, "-c", program, place, EXAMPLES / "saxpy.ll"]
    result = subprocess.run(words, env=os.environ | {"PYTHONPATH": place}, capture_output=True, text=True)
    assert result.stdout == "2 True gfx942\n", result.stderr
