"""The report, as Chromium and Firefox show it."""

import copy
import json
import os
import threading
import warnings
from collections import Counter
from pathlib import Path

import pytest

import hsamd
from tests.support import judges
from tests.support.browser import chromium, firefox, wait_for
from tests.support.fixtures import EXAMPLES, cli, compiled, random_code, real_file, saved
from tests.support.triton_cache import cached

NAMES, ROWS = "#scroller td:first-child", "#scroller tbody tr"
CELLS = "[...it.cells].map(cell => cell.textContent.trim())"
SORT_BY_VGPRS = "#scroller th[data-key=vgprs] button"
SELECTED = "#scroller [aria-selected=true] td:first-child"
TEXT_SEEN = "[...it.childNodes].map(part => part.data ?? '…').join('')"
in_both = pytest.mark.parametrize("browser", ["_chromium", "_firefox"], indirect=True)


@pytest.fixture(scope="module")
def _chromium():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def _firefox():
    with firefox() as browser:
        yield browser


@pytest.fixture
def browser(request):
    """Whatever a test does, the page must ask for nothing but itself, and nothing in it may fail."""
    browser = request.getfixturevalue(getattr(request, "param", "_chromium"))
    yield browser
    assert browser.complaints() == []


def show(browser, *arguments, **options):
    result = cli("report", *arguments, "-o", "report.html", **options)
    browser.open("report.html")
    return result


def show_made(browser, *sources, **options):
    """Quicker than the command."""
    browser.open(saved("report.html", hsamd.report(sources)), **options)


def with_kernels(*changes):
    """Any number of them, each a changed copy of one."""
    code_object = hsamd.load(compiled())
    document = copy.deepcopy(code_object.document)
    document["amdhsa.kernels"] = [document["amdhsa.kernels"][1] | one for one in changes]
    with warnings.catch_warnings(action="ignore", category=hsamd.Remark):
        return code_object.with_metadata(document, check=False).to_bytes()


def named(*names):
    return with_kernels(*({".name": name} for name in names))


def with_first_kernel(changes):
    code_object = hsamd.load(compiled())
    document = copy.deepcopy(code_object.document)
    document["amdhsa.kernels"][0] |= changes
    with warnings.catch_warnings(action="ignore", category=hsamd.Remark):  # Of what follows from the changes
        return code_object.with_metadata(document, check=False).to_bytes()


def test_targets_and_their_sizes_from_standard_input(browser):
    objects = [compiled(gpu="gfx1030"), compiled(gpu="gfx906")]
    show(browser, "-", input=hsamd.bundle(objects))
    sizes = [f"{len(data) / 1000:.1f} kB" for data in objects]
    expected = [["gfx906", "1", "3", sizes[1], ""], ["gfx1030", "1", "3", sizes[0], ""]]
    largest_first = expected[:: -1 if len(objects[0]) > len(objects[1]) else 1]
    assert browser.each("#targets tbody tr", CELLS) == largest_first
    browser.click("#targets th[data-key=target] button")
    assert browser.each("#targets tbody tr", CELLS) == expected
    browser.click("#targets tbody tr:last-child button")
    assert browser.each("#scroller td:nth-child(2)") == ["gfx1030"] * 3
    assert browser.each("#libraries tbody tr", CELLS)[0][:3] == ["<stdin>", "3", "3"]
    assert browser.each("#plot") != []


@in_both
def test_search_and_sort(browser):
    show(browser, saved("k.co", with_first_kernel({".name": "_Z5scaleIfEvPT_", ".vgpr_count": 100})))
    assert browser.each(NAMES) == ["scale<float>", "second", "empty"]
    browser.click("#scroller th:first-child button")
    assert browser.each(NAMES) == ["empty", "scale<float>", "second"]
    for expected in (["scale<float>", "second", "empty"], ["empty", "second", "scale<float>"]):
        browser.click(SORT_BY_VGPRS)
        assert browser.each(NAMES) == expected
    browser.press("/")
    browser.type("FLOAT* _z5")
    assert (browser.each(NAMES), browser.each("#count")) == (["scale<float>"], ["1 of 3"])
    browser.type(" absent")
    assert browser.each(NAMES) == browser.each("#chart > div") == browser.each("#layout") == []


def test_only_spilling_kernels(browser):
    show(browser, saved("k.co", with_first_kernel({".sgpr_spill_count": 2})))
    browser.click("#spilling")
    assert browser.each(NAMES) == ["first"]


@pytest.mark.parametrize(("llvm", "version"), [(14, 2), (22, 5)])
def test_the_layout_is_drawn_to_scale(browser, llvm, version):
    show(browser, saved("k.co", compiled(llvm, version)))
    in_bytes = "[it.offsetLeft, it.offsetWidth].map(x => Math.round(32 * x / it.parentNode.offsetWidth))"
    pieces = browser.each("#layout .piece", f"[it.textContent, ...{in_bytes}]")
    assert pieces[:6] == [["x", 0, 8], ["tile", 8, 4], ["", 12, 4], ["n", 16, 16], ["inf", 0, 8], ["y", 8, 1]]
    browser.click(f"{ROWS}:first-child")
    browser.press("ArrowDown")
    assert browser.each("#arguments tbody tr", CELLS)[0] == ["0", "8", "out", "int*", "global_buffer"]


def test_findings_are_those_of_check_and_lead_to_their_kernel(browser):
    path = saved("k.co", with_kernels({".name": "first"}, {".kernarg_segment_size": 4}))
    show(browser, path)
    findings = hsamd.check(path)
    assert sorted(browser.each("#findings li", "it.firstChild.data")) == sorted(f.message for f in findings) != []
    browser.evaluate("document.querySelectorAll('#findings details').forEach(one => one.open = true)")
    browser.evaluate("[...document.querySelectorAll('#findings a')].findLast(one => one.text == 'second').id = 'link'")
    browser.click("#link")
    wait_for(lambda: browser.each("#chips button"))
    assert browser.each(SELECTED) == ["second"]


@pytest.mark.parametrize(
    "name", ["</script><img src=x onerror=alert(1)>", "<!--<script>", "\"'&amp; $data ${x} \\", "__proto__", "🚀 é"]
)
def test_names_stay_text(browser, name):
    argument = {".name": name, ".type_name": name, ".offset": 0, ".size": 8, ".value_kind": name}
    show(browser, saved("<img src=x>.co", with_first_kernel({".name": name, ".args": [argument]})))
    assert browser.each(NAMES)[0] == browser.each(".piece")[0] == browser.each("#detail h2")[0] == name
    assert name in browser.each("#findings a")
    browser.click(f"{ROWS}:nth-child(2)")
    browser.click(f"{ROWS}:first-child")
    browser.press("/")
    browser.type(name)
    wait_for(lambda: browser.evaluate("new URLSearchParams(location.hash.slice(1)).get('search')") == name)
    browser.reload()
    assert browser.each(NAMES) == browser.each("#search", "it.value") == [name]
    assert (browser.each("h1"), browser.each("img")) == (["<img src=x>.co"], [])


def test_control_characters_are_shown_as_escapes(browser):
    show(browser, saved("k.co", with_first_kernel({".name": "a\n\u202eb"})))
    assert browser.each(NAMES)[0] == r"a\n\u202eb"


@pytest.mark.parametrize(
    "changes",
    [
        {".name": None, ".args": 7, ".vgpr_count": "many", ".kernarg_segment_size": [1]},
        {".args": [3, {".offset": -1, ".size": 4}, {".offset": "x"}], ".vgpr_count": float("nan")},
        {".args": [{".offset": 2**63, ".size": 2**63, ".value_kind": [1]}], ".kernarg_segment_size": 2**64 - 1},
    ],
)
def test_invalid_metadata_is_shown(browser, changes):
    show(browser, saved("k.co", with_first_kernel(changes)))
    assert browser.each(NAMES)[1:] == ["second", "empty"]
    assert browser.each("#findings .error")


def test_damage_is_listed_and_the_rest_is_shown(browser):
    paths = saved("cut.co", compiled()[:200]), saved("whole.co", compiled())
    result = show(browser, *paths, status=2)
    assert [f"hsamd: {message}" for message in browser.each("#damage li")] == result.err.splitlines() != []
    assert browser.each(NAMES) == ["first", "second", "empty"]
    with pytest.raises(hsamd.Error, match=r"cut\.co"):
        hsamd.report(paths)


@pytest.mark.filterwarnings("ignore:the machine code for gfx70")
def test_code_without_metadata_counts_towards_its_target(browser):
    bare = judges.assemble("s_endpgm", "gfx942")
    show(browser, saved("bare.o", bare), real_file("hsa-runtime"))
    assert sum(map(int, browser.each("#targets td:nth-child(2):not(thead *)"))) == 1 + 29


def test_filters(browser):
    paths = saved("a.co", compiled()), saved("b.co", compiled(gpu="gfx1030"))
    show(browser, *paths, "--target", "gfx1030", "--kernel", "s*")
    assert [cells[:2] for cells in browser.each(ROWS, CELLS)] == [["second", "gfx1030"]]


@pytest.mark.parametrize("arguments", [["absent.co"], ["k.co", "--kernel", "absent"], ["k.co", "--target", "gfx942"]])
def test_nothing_is_written_when_nothing_is_found(arguments):
    saved("k.co", compiled())
    cli("report", *arguments, "-o", "report.html", status=2)
    assert not Path("report.html").exists()


def test_the_chart_counts_what_kernels_gives_and_fits_a_phone(browser):
    library = real_file("rocrand")
    browser.open(saved("report.html", hsamd.report(library, code=False)), width=380)
    shown = browser.each("#chart > div", "[+it.lastChild.textContent, +it.firstChild.textContent]")
    assert +Counter(dict(shown)) == Counter(row.occupancy for row in hsamd.kernels(library))
    assert browser.evaluate("document.documentElement.scrollWidth") <= 380


def test_only_the_visible_rows_of_librocsparse_are_drawn(browser):
    browser.open(saved("report.html", hsamd.report(real_file("rocsparse"), code=False)))
    assert browser.each("#count") == ["88,137"]
    browser.click(SORT_BY_VGPRS)
    browser.evaluate("document.querySelector('#scroller').scrollTop = 1e9")
    browser.settle()
    indexes = browser.each(ROWS, "+it.ariaRowIndex")
    assert len(indexes) < 50 and indexes[-1] == 1 + 88_137
    browser.press("/")
    browser.type("csrmv")
    assert {"csrmv" in name for name in browser.each(NAMES)} == {True}


def test_a_kernel_filter_passes_over_objects_without_that_kernel():
    assert "saxpy" in hsamd.report([EXAMPLES / "saxpy.co", compiled()], kernel="saxpy")


def controls_and_list(browser):
    browser.settle()
    values = browser.each(".controls :is(input, select)", "it.type == 'checkbox' ? it.checked : it.value")
    return values, browser.each(ROWS, CELLS), browser.each(SELECTED), browser.each("#detail h2")


@in_both
def test_a_view_survives_reloading_sending_and_going_back(browser):
    spilling = [{".name": f"k{n}", ".vgpr_count": 10 + n, ".vgpr_spill_count": n} for n in range(4)]
    show_made(browser, saved("a.co", with_kernels(*spilling)), saved("b.co", compiled(gpu="gfx1030")))
    untouched = controls_and_list(browser)
    browser.click("#spilling")
    browser.press("/")
    browser.type("k")
    row = 1 + browser.each("#targets tbody button").index("gfx906")
    browser.click(f"#targets tbody tr:nth-child({row}) button")
    browser.click(SORT_BY_VGPRS)
    browser.click(f"{ROWS}:nth-child(2)")
    wait_for(lambda: "kernel=k2" in browser.evaluate("location.hash"))
    view, address = controls_and_list(browser), browser.evaluate("location.href")
    assert (view[0], browser.each(NAMES), view[2]) == (["k", "gfx906", True], ["k3", "k2", "k1"], ["k2"])
    browser.reload()
    assert controls_and_list(browser) == view
    browser.load(Path(saved("elsewhere.html", "<!doctype html>")).resolve().as_uri())
    browser.back()
    assert controls_and_list(browser) == view
    for _ in range(3):
        browser.back()
    assert controls_and_list(browser) == untouched
    browser.open("report.html", view="#" + address.partition("#")[2])
    assert controls_and_list(browser) == view


def test_a_garbled_address_shows_what_it_can(browser):
    show_made(browser, compiled(), view="#sort=,-,__proto__,-vgprs&kernel=%E0%A4%A&targets=x&constructor=1")
    assert len(browser.each(NAMES)) == 3


@in_both
def test_the_export_is_what_kernels_writes_for_the_listed_rows(browser):
    path = saved("+a;b.co", named("=1+1", ' @x,"y"', "a\nb", "_Z5scaleIfEvPT_i", "left out"))
    show_made(browser, path)
    browser.click("#export")
    whole = cli("kernels", "--format", "csv", path).out
    assert browser.downloaded() == whole
    browser.press("/")
    browser.type("scale")
    browser.click("#export")
    assert browser.downloaded().splitlines() == [whole.splitlines()[line] for line in (0, 4)]


@in_both
def test_a_name_can_be_selected(browser):
    show_made(browser, compiled())
    cell = browser.place_of(f"{ROWS}:nth-child(2) td:first-child")
    middle = cell["y"] + cell["height"] / 2
    browser.drag((cell["x"] + 3, middle), (cell["x"] + 90, middle))
    assert browser.evaluate("getSelection().toString()").strip() == "second"


def test_a_pasted_name_finds_only_its_kernel(browser):
    names = ["_Z1fILi1ELi2EEvv", "_Z1fILi2ELi1EEvv", "_Z1fILi1ELi21EEvv", "scale", "scale_rows"]
    page = saved("report.html", hsamd.report(named(*names)))
    for pasted in ("f<1, 2>", "void f<1, 2>()", f" {names[0]}.kd", "<1, 2>"):
        browser.open(page)
        browser.press("/")
        browser.type(pasted)
        assert browser.each(NAMES) == ["f<1, 2>"]
    browser.open(page, view="#search=scale")
    assert browser.each(NAMES) == ["scale"]
    browser.click("#chips button")
    assert browser.each(NAMES) == ["scale", "scale_rows"]


def test_rows_name_their_library_and_search_finds_it(browser):
    paths = [saved(f"{folder}/lib/k.co", compiled()) for folder in ("old", "new")]
    show_made(browser, *paths, view="#search=first")
    assert browser.each("#scroller td:last-child") == paths
    browser.open("report.html", view="#search=new/+sec")
    assert [(cells[0], cells[-1]) for cells in browser.each(ROWS, CELLS)] == [("second", paths[1])]


def test_a_finding_about_a_file_leads_to_its_kernels(browser):
    code_object = hsamd.load(compiled())
    odd = code_object.with_metadata(code_object.document | {"amdhsa.printf": 7}, check=False).to_bytes()
    show_made(browser, saved("k.co", compiled()), saved("odd.co", odd))
    assert [finding.kernel for finding in hsamd.check("odd.co")] == [None]
    browser.click("#findings summary")
    browser.click("#findings a")
    wait_for(lambda: browser.each("#scroller td:last-child") == ["odd.co"] * 3)


@pytest.mark.parametrize(("browser", "width"), [("_firefox", 1280), ("_chromium", 800)], indirect=["browser"])
def test_the_table_fits_and_long_names_stay_apart(browser, width):
    filler = "_".join(["some_long_policy"] * 8)
    names = [f"gemm_{filler}_{middle}_{filler}_{end}" for middle in ("MT64", "MT128") for end in ("f16", "bf16")]
    show_made(browser, saved("a.co", named(*names)), saved("b.co", random_code("gfx90a", 64, 6)), width=width)
    assert len(set(browser.each(NAMES, TEXT_SEEN)[:4])) == 4
    assert browser.each(NAMES)[:4] == names
    assert set(browser.each("#scroller, #scroller td, html", "it.scrollWidth <= it.clientWidth")) == {True}
    assert len(set(browser.each(ROWS, "it.offsetHeight"))) == 1


def test_a_sort_keeps_the_selection_and_the_order_before(browser):
    figures = {"a": (8, 1), "b": (8, 3), "c": (9, 2), "d": (8, 2)}
    show_made(
        browser, with_kernels(*({".name": k, ".vgpr_count": v, ".sgpr_count": s} for k, (v, s) in figures.items()))
    )
    browser.click(f"{ROWS}:last-child")
    browser.click("#scroller th[data-key=sgprs] button")
    browser.click(SORT_BY_VGPRS)
    assert (browser.each(NAMES), browser.each(SELECTED)) == (["c", "b", "d", "a"], ["d"])


@in_both
def test_the_selection_stays_in_the_window(browser):
    show_made(browser, named(*(f"k{n}" for n in range(40))), height=600)
    browser.click(f"{ROWS}:first-child")
    for key, name in (("End", "k39"), ("ArrowUp", "k38"), ("Home", "k0")):
        browser.press(key)
        in_window = "(({top, bottom}) => top >= 0 && bottom <= innerHeight + 1)(it.getBoundingClientRect())"
        assert browser.each(SELECTED, f"[it.textContent, {in_window}]") == [[name, True]]


def test_triton_kernels_have_their_configuration_and_every_limit(browser):
    cached("cache/A", 32768, (64, 64, 32), vgprs=200), cached("cache/B", 1024, (16, 16, 16))
    show_made(browser, "cache", view="#search=64x64")
    (cells,) = browser.each(ROWS, CELLS)
    assert {"tile=64x64x32 warps=4 stages=2", "32,768", "VGPRs + LDS"} <= set(cells)
    assert browser.each("#limits .limiting td:first-child") == ["VGPRs", "LDS"]
    assert browser.each("#saving") == [f"The next wave takes {next(hsamd.next_wave('cache/A'))[1]}."]


@in_both
def test_a_cache_is_listed_by_configuration_and_long_ones_are_whole(browser):
    for folder, size in zip("ABC", (128, 16, 64), strict=True):
        cached(f"cache/{folder}", 1024, (size, size, 32), waves_per_eu=2)
    show_made(browser, "cache")
    labels = [f"tile={size}x{size}x32 warps=4 stages=2 waves_per_eu=2" for size in (16, 64, 128)]
    assert browser.each("#scroller td:nth-child(2)", TEXT_SEEN) == labels
    assert len(set(browser.each(ROWS, "it.offsetHeight"))) == 1


@in_both
def test_the_treemap_is_to_scale_and_narrows_the_list(browser):
    paths = [saved(f"{gpu}.co", random_code(gpu, wave, 6)) for gpu, wave in (("gfx90a", 64), ("gfx1100", 32))]
    show_made(browser, *paths)
    sizes = {path: sum(row.code_size for row in hsamd.kernels(path)) for path in paths}
    share = "it.offsetWidth * it.offsetHeight / it.parentNode.offsetWidth / it.parentNode.offsetHeight"
    shown = dict(browser.each("#treemap > .tile", f"[it.querySelector('span').textContent, {share}]"))
    assert shown == pytest.approx({path: size / sum(sizes.values()) for path, size in sizes.items()}, abs=0.01)
    browser.click("#treemap > :first-child > .tile > button")
    assert {(cells[1], cells[-1]) for cells in browser.each(ROWS, CELLS)} == {
        (max(sizes, key=sizes.get)[:-3], max(sizes, key=sizes.get))
    }


def test_coverage_is_that_of_the_command(browser):
    both = saved("both.bundle", hsamd.bundle([compiled(), compiled(gpu="gfx1030")]))
    paths = both, saved("one.bundle", hsamd.bundle([compiled()]))
    show_made(browser, *paths)
    table = hsamd.coverage(paths)
    expected = [[row.source, *(str(row.kernels.get(gpu, "✕")) for gpu in table.gpus), row.rocm] for row in table.rows]
    assert browser.each("#libraries tbody tr", CELLS) == expected
    assert browser.each("#served li", "it.firstChild.data") == list(table.served) == ["gfx906"]


@in_both
def test_a_kernel_comes_with_its_explanation_and_its_code(browser):
    path = saved("k.co", random_code("gfx1100", 32, 6))
    show_made(browser, path, view="#kernel=k1&in=k.co")
    (explanation,) = hsamd.explain(path, kernel="k1")
    assert f"peak {explanation.peak.total} of {explanation.kernel.vgprs}" in browser.each("#explanation h3")[0]
    assert len(browser.each("#sites tbody tr")) == len(explanation.scratch) > 0
    lines = "".join(browser.each("#code pre")).splitlines()
    shown = {int(line.split()[0], 16): line.split()[2] for line in lines if line.lstrip().startswith("0x")}
    rows = json.loads(hsamd.disasm(path, kernel="k1", format="json"))
    assert shown == {row["address"]: row["text"].split()[0] for row in rows}
    browser.click("#sites tbody tr:first-child button")
    (marked,) = browser.each("#marker", "it.offsetTop / it.offsetHeight")
    assert "scratch_" in lines[round(marked)]


def test_many_kernels_are_not_explained_and_the_page_says_so(browser):
    show_made(browser, named(*(f"k{n}" for n in range(501))))
    assert browser.each("#plot") == [] and "--kernel" in browser.each("#unexplained")[0]


def test_a_named_pipe_is_read_once():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[compiled()], daemon=True).start()
    assert "second" in cli("report", "pipe", "-o", "-", timeout=60).out
