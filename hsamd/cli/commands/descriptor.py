"""Show kernel descriptors, decoded, and which register holds what when a wave starts.

'asm' is an .amdhsa_kernel block that llvm-mc assembles to the same descriptor. Bits that no directive can express
are named in a comment.

examples:
  hsamd descriptor examples/saxpy.co
  hsamd descriptor examples/saxpy.co --kernel saxpy --format json
"""

import json
from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser)
    shared.add_kernel_filter(parser)
    shared.add_format(parser, "asm", "json")


def run(options: Namespace, console: Console) -> None:
    descriptors = hsamd.descriptors(shared.scan_paths(options, console), kernel=options.kernel)
    if options.format == "json":
        lines = [json.dumps(descriptor._asdict()) for descriptor in descriptors]
        console.print("[\n" + ",\n".join(lines) + "\n]\n" if lines else "")
        return
    for index, descriptor in enumerate(descriptors):
        console.print("\n" * (index > 0) + descriptor.to_assembly())
