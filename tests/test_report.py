"""The report, as Chromium shows it."""

import copy
import warnings
from collections import Counter
from pathlib import Path

import pytest

import hsamd
from tests.support import judges
from tests.support.browser import chromium
from tests.support.fixtures import EXAMPLES, cli, compiled, real_file, saved

NAMES, ROWS = "#scroller td:first-child", "#scroller tbody tr"
CELLS = "[...it.cells].map(cell => cell.textContent.trim())"
SORT_BY_VGPRS = "#scroller th:nth-child(3) button"


@pytest.fixture(scope="module")
def _chromium():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(_chromium):
    """Whatever a test does, the page must ask for nothing but itself, and nothing in it may fail."""
    yield _chromium
    (request,) = _chromium.heard("Network.requestWillBeSent")
    assert request["request"]["url"].endswith("/report.html")
    assert _chromium.heard("Runtime.exceptionThrown") + _chromium.heard("Log.entryAdded") == []


def show(browser, *arguments, **options):
    result = cli("report", *arguments, "-o", "report.html", **options)
    browser.open("report.html")
    return result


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
    assert browser.each("#targets tbody tr", CELLS) == expected
    browser.click("#targets tr:last-child button")
    assert browser.each("#scroller td:nth-child(2)") == ["gfx1030"] * 3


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
    assert browser.each("#detail tbody tr", CELLS)[0] == ["0", "8", "out int*"]


def test_findings_are_those_of_check_and_lead_to_their_kernel(browser):
    path = saved("k.co", with_first_kernel({".kernarg_segment_size": 4}))
    show(browser, path)
    findings = hsamd.check(path)
    assert sorted(browser.each("#findings li", "it.firstChild.data")) == sorted(f.message for f in findings) != []
    browser.click("#findings details:first-of-type summary")
    browser.click("#findings details:first-of-type li:first-child a")
    assert browser.each(NAMES) == ["first"]


@pytest.mark.parametrize(
    "name", ["</script><img src=x onerror=alert(1)>", "<!--<script>", "\"'&amp; $data ${x} \\", "__proto__", "🚀 é"]
)
def test_names_stay_text(browser, name):
    argument = {".name": name, ".type_name": name, ".offset": 0, ".size": 8, ".value_kind": name}
    show(browser, saved("<img src=x>.co", with_first_kernel({".name": name, ".args": [argument]})))
    assert browser.each(NAMES)[0] == browser.each(".piece")[0] == browser.each("#findings a")[0] == name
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
    browser.open(saved("report.html", hsamd.report(library)), width=380)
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
