"""Compile LLVM IR text or bitcode into a loadable code object.

It needs no LLVM program, only the extra: pip install 'hsamd[compile]'.

example:
  hsamd compile examples/saxpy.ll --target gfx942 -o saxpy.co
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="LLVM IR text or bitcode; - for stdin")
    parser.add_argument("--target", required=True, metavar="ID", help="the GPU, such as gfx942 or gfx90a:xnack-")
    parser.add_argument(
        "--library", action="append", default=[], metavar="FILE", help="bitcode to link in, such as ocml.bc; repeatable"
    )
    parser.add_argument(
        "-O", dest="optimization", type=int, choices=range(4), default=2, help="the optimisation level; default: 2"
    )
    shared.add_version(parser)
    parser.add_argument("--allow-undefined", action="store_true", help="leave undefined symbols for the loader")
    shared.add_no_check(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    code_object = hsamd.compile(
        options.input,
        options.target,
        libraries=options.library,
        optimization=options.optimization,
        code_object_version=options.code_object_version,
        allow_undefined=options.allow_undefined,
        check=options.check,
    )
    console.deliver(code_object, options.output)
