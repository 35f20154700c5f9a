"""Write a baseline for diff: sorted text with a line for each kernel, to commit in place of binaries.

example:
  hsamd snapshot examples/saxpy.co -o kernels.lock
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)


def run(options: Namespace, console: Console) -> None:
    text = hsamd.snapshot(shared.scan_paths(options, console), kernel=options.kernel)
    if not console.has_failed:  # A baseline that lacks some kernels would let their regressions through.
        console.print(text)
