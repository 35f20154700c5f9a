"""List each piece of GPU code: where it lies, its kind, target, version, size and kernel count, and how it is stored.

example:
  hsamd list examples --format csv
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.rows import FORMATS, keep_end, print_rows, print_table


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser)
    shared.add_format(parser, *FORMATS)


def run(options: Namespace, console: Console) -> None:
    rows = hsamd.list_entries(shared.scan_paths(options, console))
    if options.format == "table":
        dispensable = ("offset", "compiler", "kind", "stored", "compression")
        print_table(console, hsamd.EntryRow._fields, list(rows), {"source": keep_end}, dispensable)
    else:
        print_rows(console, options.format, hsamd.EntryRow._fields, rows)
