"""Put code objects into an offload bundle, one for each target, as HIP loads them.

example:
  hsamd bundle examples/saxpy.co --compress -o saxpy.hipfb
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("objects", nargs="+", metavar="OBJECT", help="a code object")
    parser.add_argument("--compress", action="store_true", help="compress the bundle with zstd")
    shared.add_no_check(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    console.deliver(hsamd.bundle(options.objects, compress=options.compress, check=options.check))
