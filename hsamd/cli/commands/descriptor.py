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
from hsamd.api.descriptor import assembly_blocks
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.rows import print_blocks


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    shared.add_format(parser, "asm", "json")


def run(options: Namespace, console: Console) -> None:
    scan = shared.scan_paths(options, console)
    if options.format == "json":
        found = hsamd.descriptors(scan, kernel=options.kernel)
        print_blocks(console, "json", (), (json.dumps(descriptor._asdict()).encode() for descriptor in found))
        return
    for index, blocks in enumerate(assembly_blocks(scan, options.kernel)):
        console.print("\n" + blocks if index else blocks)
