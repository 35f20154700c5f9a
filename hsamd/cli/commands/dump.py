"""Show the metadata of every code object, as stored and with its notes merged.

With several code objects, YAML has a '# source' line before each, and JSON is one document a line.

examples:
  hsamd dump examples/saxpy.co
  hsamd dump examples --target gfx942 --kernel 'sax*' --format json
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from hsamd.api.dump import documents
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    shared.add_format(parser, "yaml", "json")


def run(options: Namespace, console: Console) -> None:
    encode = partial(str.encode, errors="surrogateescape")  # in the workers, which saves three copies
    for text in documents(shared.scan_paths(options, console), options.format, None, options.kernel, encode):
        console.print(text)
