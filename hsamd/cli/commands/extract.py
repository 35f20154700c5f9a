"""Write each piece of GPU code to a file of its own, and print the paths.

Names are made from the library and the target. No file is overwritten.

example:
  hsamd extract examples --target gfx942 -o objects
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.schemas.display import printable


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser)
    parser.add_argument(
        "-o", "--output", dest="directory", metavar="DIR", required=True, help="the directory; made if it is missing"
    )


def run(options: Namespace, console: Console) -> None:
    for path in hsamd.extract(shared.scan_paths(options, console), options.directory):
        console.print(printable(path) + "\n")
