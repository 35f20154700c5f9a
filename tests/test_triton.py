import json
import pickle
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import hsamd
from hsamd.analysis.names import shorten
from hsamd.cli.rows import keep_end, shortened_apart
from tests.support.fixtures import cli, compiled, on_a_terminal, real_file, saved
from tests.support.triton_cache import cached, hsaco, options


def figures(sources, **launch):
    rows = hsamd.kernels(sources, **launch)
    return [(row.lds, row.occupancy, row.occupancy_is_upper_bound, row.configuration) for row in rows]


def test_lds_and_the_configuration_come_from_the_files_beside_it():
    path = cached("cache/A", 32768, (128, 64, 32), num_stages=3, waves_per_eu=2)
    expected = [(32768, 2, False, "tile=128x64x32 warps=4 stages=3 waves_per_eu=2")]
    wheel = shutil.make_archive("wheel", "zip", "cache")
    nested = shutil.make_archive("outer/outer", "zip", ".", "wheel.zip")
    for source in ("cache", path, wheel, f"{wheel}!A/matmul.hsaco", Path(wheel).read_bytes(), nested):
        assert figures(source) == expected
    assert ",32768," in cli("kernels", "-", "--format", "csv", input=Path(wheel).read_bytes()).out
    assert pickle.loads(pickle.dumps(hsamd.load(Path(wheel).read_bytes()))).kernel_count == 1


def test_without_a_dot_the_tile_is_the_largest_tensor():
    cached("A", 0)
    saved("A/matmul.ttir", "%a = tt.splat %x : tensor<8xi32>\n%b = tt.load %p : tensor<4x64x!tt.ptr<f32>>\n")
    assert figures("A")[0][3] == "tile=4x64 warps=4 stages=2"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_an_editor_saves_it(encoding):
    cached("A", 0)
    saved("A/matmul.json", json.dumps(json.loads(options(512)), indent=2).replace("\n", "\r\n").encode(encoding))
    assert figures("A")[0][0] == 512


def test_a_kernel_that_cannot_launch_never_fits():
    cached("cache/A", 65536)
    assert hsamd.check("cache", gpu="MI300X") == []
    cached("cache/B", 65537)
    assert [(one.rule, one.kernel) for one in hsamd.check("cache")] == [("triton-lds-limit", "matmul")]
    assert not any(verdict.fits for verdict in hsamd.check_gpu("cache", "MI300X"))
    assert "fits gfx942" not in cli("check", "cache", "--gpu", "MI300X", status=1).out
    assert "cannot launch" in cli("kernels", "cache/B").out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (options(1024)[:-9], "cut short"),
        ("[" * 100_000, "cut short"),
        (options("1024"), "'shared'"),
        (options(-1), "'shared'"),
        ('{"num_warps": 4}', "'shared'"),
        (options(1024, name="other"), "kernel 'other'"),
        (options(1024).replace("gfx942", "gfx950"), "is for gfx950"),
    ],
    ids=range(7),
)
def test_damaged_json_is_damage(text, words):
    cached("cache/A", 0)
    saved("cache/A/matmul.json", text)
    for source in ("cache", shutil.make_archive("wheel", "zip", "cache")):
        for action in (figures, hsamd.check, lambda source: hsamd.diff(source, source)):
            with pytest.raises(hsamd.InputError, match=rf"matmul\.json: .*{words}"):
                action(source)


def test_json_that_fails_its_checksum_is_damage():
    with zipfile.ZipFile("k.whl", "w") as wheel:
        wheel.writestr("matmul.json", options(4096))
        wheel.writestr("matmul.hsaco", hsaco())
    with pytest.raises(hsamd.InputError, match=r"matmul\.json: is damaged"):
        figures(Path("k.whl").read_bytes().replace(b"4096", b"1024"))


@pytest.mark.parametrize("text", [None, "", '{"amdhsa.kernels": []}'])
def test_without_json_the_lds_is_not_known(text):
    path = saved("A/matmul.hsaco", hsaco())
    if text is not None:
        saved("A/matmul.json", text)
    assert figures(path) == [(0, 8, True, None)]
    assert figures(path, dynamic_lds=0) == [(0, 8, False, None)]
    assert [one.rule for one in hsamd.check(path)] == ["unknown-lds"]
    saved("A/matmul.ttir", "tensor<64xf32>")
    assert [one.rule for one in hsamd.check(path)] == ["no-triton-json"]
    saved(path, hsaco(uses_lds=False))
    assert not hsamd.check(path) and not figures(path)[0][2]


def test_a_local_pointer_makes_the_occupancy_a_bound():
    assert [row.occupancy_is_upper_bound for row in hsamd.kernels(compiled())] == [True, False, False]
    assert "≤" in cli("kernels", saved("k.co", compiled())).out


@pytest.mark.parametrize("columns", [20, 60, 100])
@pytest.mark.parametrize("stages", [(2, 2, 2), (1, 2, 3)])
def test_rows_that_share_a_name_are_told_apart(columns, stages):
    for index, count in enumerate(stages):
        cached(f"cache/{'Q' * 30}{index}{'Z' * 30}", 1024, (128, 128, 128), num_stages=count)
    assert len(set(on_a_terminal("kernels", "cache", columns=columns).splitlines()[1:4])) == 3


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        (130, [f"tile={n}x{n}x32 warps=4 stages=2{tag}" for n, tag in ((32, ""), (64, " @AAAAAA"), (64, " @BBBBBB"))]),
        (70, ["32x32x32", "64x64x32 @AAAAAA", "64x64x32 @BBBBBB"]),
    ],
)
def test_namesakes_of_one_configuration_keep_it(columns, labels):
    """Other constexpr values give such kernels, so most real caches have some."""
    for letter, size in zip("ABC", (64, 64, 32), strict=True):
        cached(f"old/{letter * 52}", 1024, (size, size, 32)), cached(f"new/{letter * 52}", 2048, (size, size, 32))
    for command in (["kernels", "old"], ["diff", "old", "new"]):
        cells = re.split(r"  +|\r?\n", on_a_terminal(*command, columns=columns))
        assert list(dict.fromkeys(cell for cell in cells if cell in labels)) == labels


SIGNATURE = (
    '  tt.func public @matmul(%a: !tt.ptr<{}> {{tt.divisibility = 16 : i32}} loc("a"(#loc)), %c: !tt.ptr<f32>, %n: i32)'
    " attributes {{noinline = false}} {{\n"
)


def test_data_types_tell_kernels_apart_for_the_gates():
    for folder, pointee, vgprs in (
        ("old/A", "f16", 64),
        ("old/B", "bf16", 32),
        ("new/A", "f16", 32),
        ("new/B", "bf16", 64),
    ):
        cached(folder, 0, vgprs=vgprs), saved(f"{folder}/matmul.ttir", SIGNATURE.format(pointee))
    worse = [(one.gate, one.configuration) for one in hsamd.diff("old", "new").changes if one.gate]
    assert worse == [("vgprs", "warps=4 stages=2 types=bf16+f32")]


@pytest.mark.filterwarnings("ignore:kernel .matmul.*kernarg")
@pytest.mark.parametrize(
    ("count", "names"), [(5, ["a", "c", "n", "global_scratch", "profile_scratch"]), (6, [None] * 6)]
)
def test_unread_arguments_have_the_names_in_the_ir(count, names):
    arguments = [{".offset": 8 * at, ".size": 8, ".value_kind": "by_value"} for at in range(count)]
    path = cached("A", 0)
    saved(path, hsamd.set_fields(hsaco(), {".args": arguments, ".kernarg_segment_size": 8 * count}, check=False))
    saved("A/matmul.ttir", SIGNATURE.format("f16"))
    assert [one.name for one in next(hsamd.explain(path)).unread_arguments] == names


@given(st.sets(st.text("ab/<", min_size=1, max_size=40), max_size=30), st.integers(12, 30))
def test_texts_that_differ_still_do_once_shortened(texts, width):
    for shortener in (shorten, keep_end):
        short = shortened_apart(texts, width, shortener).values()
        assert len(set(short)) == len(texts) and all(len(text) <= width for text in short)


def test_the_kernels_that_aiter_ships():
    wheel = real_file("aiter")
    rows = list(hsamd.kernels(f"{wheel}!aiter/ops/triton/configs/gemm/aot"))
    with zipfile.ZipFile(wheel) as archive:
        names = [row.source.partition("!")[2] for row in rows]
        stated = [json.loads(archive.read(name.removesuffix("hsaco") + "json")) for name in names]
        alone = saved("k.hsaco", archive.read(names[0]))
    assert len(rows) == 112
    assert [(row.lds, row.configuration.split()[0]) for row in rows] == [
        (one["shared"], f"warps={one['num_warps']}") for one in stated
    ]
    assert [one.rule for one in hsamd.check(alone)] == ["no-triton-json"]


def test_a_new_configuration_that_cannot_launch_trips_the_gate():
    for side in ("old", "new"):
        cached(f"{side}/A", 1024)
    cached("new/B", 65536, num_stages=3)
    assert hsamd.diff("old", "new").tripped() == []
    cached("new/B", 65537, num_stages=3)
    assert hsamd.diff("old", "new").tripped() == ["occupancy"]


def test_the_assembly_in_a_cache_has_the_lds_too():
    path = saved("A/matmul.amdgcn", hsamd.disasm(cached("A", 1 << 17), format="asm"))
    assert "triton-lds-limit" in cli("check", path, "--gpu", "gfx942", status=1).out
