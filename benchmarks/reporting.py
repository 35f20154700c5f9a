"""The report on librocsparse: writing it, and using it in headless Chromium."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import command, seconds
from tests.support import real_files
from tests.support.browser import chromium

HEADING = "| The report on librocsparse, one run | Time |\n|---|--:|"


def rows(scratch: Path) -> Iterator[str]:
    page = scratch / "report.html"
    writing = command("hsamd", "report", "--no-code", real_files.path("rocsparse"), "-o", page)
    yield f"| Writing it, with `--no-code` | {seconds(writing, 1):.2f} s |"
    with chromium() as browser:
        for name, action in (
            ("Opening it (goal: 3 s)", lambda: browser.open(page)),
            ("Sorting", lambda: browser.click("#scroller th[data-key=vgprs] button")),
            ("Searching", lambda: (browser.press("/"), browser.type("csrmv"))),
        ):
            yield f"| {name} | {seconds(action, 1):.2f} s |"
