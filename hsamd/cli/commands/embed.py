"""Write metadata into a code object.

What it leaves out is kept. A change that the machine code may not survive, such as less LDS, is refused.
In a bundle, library, wheel or folder, --target and --kernel must pick one code object.

example:
  hsamd generate examples/saxpy.ll --target gfx942 | hsamd embed examples/saxpy.co - -o new.co
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.editing import open_for_editing


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="OBJECT", help="a code object, linked or relocatable, or a container")
    parser.add_argument("metadata", metavar="METADATA", help="anything that 'hsamd convert' reads; - for stdin")
    shared.add_target_filter(parser)
    shared.add_kernel_filter(parser)
    shared.add_no_check(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    source, is_container = open_for_editing(options.object, options, console)
    picks = {"target": options.target, "kernel": options.kernel}
    if is_container:
        hsamd.embed_in_container(source, options.output, options.metadata, **picks, check=options.check)
        return
    if options.kernel:
        hsamd.dump(source, kernel=options.kernel)  # It raises if no kernel matches.
    console.deliver(hsamd.embed(source, options.metadata, check=options.check).to_bytes())
