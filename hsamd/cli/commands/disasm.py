"""Show machine code, with labels, the names of called functions and the arguments that loads read.

With --kernel, it shows those kernels and the functions that they call. 'asm' is one whole object, for 'link'.

examples:
  hsamd disasm examples/saxpy.co
  hsamd disasm examples/saxpy.co --kernel saxpy --format asm
  hsamd disasm examples/saxpy.co --at saxpy+0x50
"""

import os
from argparse import ArgumentParser, Namespace
from contextlib import closing

from hsamd.api.disasm import encoded
from hsamd.api.scan import start_pass
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    shared.add_format(parser, "listing", "asm", "json")
    parser.add_argument("--source", action="store_true", help="add files and lines from the debug information")
    explanation = "only the code around 0x1720, NAME+0x20, or a running program's PC less the load base, as PC-BASE"
    parser.add_argument("--at", metavar="ADDRESS", help=explanation)


def run(options: Namespace, console: Console) -> None:
    scan = start_pass(shared.scan_paths(options, console), kernel=options.kernel)
    colour = console.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    text = encoded(scan, options.format, options.source, options.at, colour, lambda: not console.is_unheard)
    with closing(text):  # Which ends the workers, whatever ends us.
        for piece in text:
            console.print(piece)
