"""Convert metadata from any encoding, an assembly file or a code object.

'v2' is YAML with the CamelCase keys of code object V2. The others have V3 keys.

example:
  hsamd convert examples/saxpy.co --to asm
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="YAML, JSON, msgpack, assembly or a code object; - for stdin")
    encodings = ("yaml", "json", "msgpack", "asm", "v2")
    parser.add_argument("--to", required=True, choices=encodings, type=str.lower, help="the encoding to write")


def run(options: Namespace, console: Console) -> None:
    console.deliver(hsamd.convert(options.input, options.to))
