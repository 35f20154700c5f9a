"""Show the metadata of every code object, as stored and with its notes merged.

With several code objects, YAML has a '# source' line before each, and JSON is one document a line.

examples:
  hsamd dump examples/saxpy.co
  hsamd dump examples --target gfx942 --kernel 'sax*' --format json
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    shared.add_format(parser, "yaml", "json")


def run(options: Namespace, console: Console) -> None:
    for text in hsamd.iter_dump(shared.scan_paths(options, console), format=options.format, kernel=options.kernel):
        console.print(text)
