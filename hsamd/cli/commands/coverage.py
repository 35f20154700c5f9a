"""Show a table of libraries against GPUs: the kernels in each cell, and the ROCm releases that load each library.

It ends with the GPUs that all of them serve. In the other formats that is the last row, whose source is "all".

example:
  hsamd coverage examples
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.rows import FORMATS, Row, keep_end, print_rows
from hsamd.schemas.display import printable


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="any file, directory or source with GPU code")
    parser.set_defaults(target=None)
    shared.add_format(parser, *FORMATS)


def run(options: Namespace, console: Console) -> None:
    table = hsamd.coverage(shared.scan_paths(options, console))
    columns = ["source", *table.gpus, "rocm"]
    rows: list[Row] = [(row.source, *map(row.kernels.get, table.gpus), row.rocm) for row in table.rows]
    # What could not be read may serve none of them.
    served = {} if console.has_failed else table.served
    if options.format != "table":
        totals = (sum(row.kernels.get(gpu, 0) for row in table.rows) if gpu in served else None for gpu in table.gpus)
        products = "; ".join(name for names in served.values() for name in names)
        last = ("all", *totals, table.rocm, " ".join(served), products)
        rows = [(*row, None, None) for row in rows]
        rows += [] if console.has_failed else [last]
        print_rows(console, options.format, [*columns, "served", "products"], rows)
        return
    print_rows(console, "table", columns, rows, {"source": keep_end})
    if served:
        console.print("\nServed by all:\n")
        for gpu, names in served.items():
            rocm = f"ROCm {table.rocm_by_gpu[gpu] or 'not known'}"
            console.print(f"  {printable(gpu):<9} {rocm:<19} {', '.join(names)}".rstrip() + "\n")
    elif not console.has_failed:
        console.print("\nNo GPU is served by all.\n")
