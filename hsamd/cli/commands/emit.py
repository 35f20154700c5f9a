"""Write a loadable code object from a YAML spec: kernel signatures, resources and raw machine code.

The argument layout, the metadata and the kernel descriptors all follow from the spec.

example:
  hsamd emit examples/clear.spec.yaml -o clear.co
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="a spec YAML; - for stdin")
    parser.add_argument("--target", metavar="ID", help="the GPU, such as gfx90a:xnack-; default: what the spec states")
    shared.add_version(parser)
    shared.add_no_check(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    code_object = hsamd.emit(
        options.spec, options.target, code_object_version=options.code_object_version, check=options.check
    )
    console.deliver(code_object)
