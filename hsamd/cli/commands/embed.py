"""Write metadata into a code object.

What it leaves out is kept. A change that the machine code may not survive, such as less LDS, is refused.

example:
  hsamd generate examples/saxpy.ll --target gfx942 | hsamd embed examples/saxpy.co - -o new.co
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="OBJECT", help="a code object, linked or relocatable")
    parser.add_argument("metadata", metavar="METADATA", help="anything that 'hsamd convert' reads; - for stdin")
    shared.add_no_check(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    console.inputs.allow_editing(options.object)
    console.deliver(hsamd.embed(options.object, options.metadata, check=options.check).to_bytes())
