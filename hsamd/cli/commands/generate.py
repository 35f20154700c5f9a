"""Derive metadata from the kernel signatures in LLVM IR text or bitcode, or in a signature YAML.

Register, LDS and scratch figures are left out: 'hsamd embed' takes them from the code object.

example:
  hsamd generate examples/saxpy.ll --target gfx942
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="LLVM IR text or bitcode, or a signature YAML; - for stdin")
    parser.add_argument("--target", required=True, metavar="ID", help="the GPU, such as gfx942 or gfx90a:xnack-")
    shared.add_version(parser)
    shared.add_format(parser, "yaml", "json")


def run(options: Namespace, console: Console) -> None:
    metadata = hsamd.generate(options.input, options.target, code_object_version=options.code_object_version)
    console.deliver(hsamd.convert(metadata, options.format))
