"""Link relocatable objects from clang, llc, llvm-mc or llvmlite into one loadable code object.

example:
  hsamd link examples/saxpy.o -o saxpy.co
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("objects", nargs="+", metavar="OBJECT", help="a relocatable object, V3 to V6")
    parser.add_argument("--allow-undefined", action="store_true", help="leave undefined symbols to the loader")
    shared.add_no_check(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    console.deliver(hsamd.link(options.objects, allow_undefined=options.allow_undefined, check=options.check))
