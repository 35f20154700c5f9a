"""Show why a kernel uses what it uses, and where: occupancy, live VGPRs, spills, loops and unread arguments.

It needs only the binary. With debug information it gives source lines, and otherwise addresses.

examples:
  hsamd explain examples/saxpy.co --kernel saxpy
  hsamd explain examples/saxpy.co --kernel saxpy --format json
"""

import json
import os
from argparse import ArgumentParser, Namespace

from hsamd.analysis.explain.results import as_plain
from hsamd.api.explain import explain
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.explain_screen import Screen
from hsamd.cli.rows import print_blocks, terminal_width

_WIDEST = 110


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    shared.add_format(parser, "text", "json")


def run(options: Namespace, console: Console) -> None:
    found = explain(shared.scan_paths(options, console), kernel=options.kernel)
    if options.format == "json":
        print_blocks(console, "json", (), (json.dumps(as_plain(one)).encode() for one in found))
        return
    width = min(terminal_width(), _WIDEST) if console.is_terminal or "COLUMNS" in os.environ else _WIDEST
    colour = console.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    count = 0
    for count, explanation in enumerate(found, 1):
        if count > 1:
            console.print("\n\n")
        console.print(Screen(explanation, width, colour).text())
    if not count and not console.has_failed:
        console.say("no kernel to show")
