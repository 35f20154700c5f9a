"""Show where a kernel's arguments lie, with padding and hidden arguments, or write a host struct for them.

PATH may also be an assembly file, or metadata as YAML or JSON. The C is valid C++ too. Each struct asserts its
offsets and its size.

examples:
  hsamd args examples/saxpy.co --kernel saxpy
  hsamd args examples/clear.s --format rust
"""

from argparse import ArgumentParser, Namespace
from itertools import groupby

import hsamd
from hsamd.analysis.names import demangle
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.rows import FORMATS, print_rows, print_table
from hsamd.launch.host_structs import LANGUAGES
from hsamd.schemas.display import printable

_TABLE_COLUMNS = ("offset", "size", "kind", "name", "type")


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    shared.add_format(parser, *FORMATS, *LANGUAGES)


def run(options: Namespace, console: Console) -> None:
    scan = shared.scan_paths(options, console)
    if options.format in LANGUAGES:
        console.print(hsamd.host_struct(scan, options.format, kernel=options.kernel))
        return
    slots = hsamd.argument_layout(scan, kernel=options.kernel)
    if options.format != "table":
        print_rows(console, options.format, hsamd.ArgumentSlot._fields, slots)
        return
    for (layout, kernel, targets), group in groupby(slots, lambda slot: (slot.layout, slot.kernel, slot.targets)):
        if layout > 0:
            console.print("\n")
        console.print(printable(demangle(kernel) + (f" ({targets})" if targets else "")) + "\n")
        rows = [[getattr(slot, column) for column in _TABLE_COLUMNS] for slot in group]
        print_table(console, _TABLE_COLUMNS, rows, {})
