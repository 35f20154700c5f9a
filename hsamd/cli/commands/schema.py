"""Print the JSON Schema of metadata, for editors and other languages.

example:
  hsamd schema -o hsamd.schema.json
"""

import json
from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    shared.add_output(parser, required=False)


def run(options: Namespace, console: Console) -> None:
    console.deliver(json.dumps(hsamd.schema(), indent=2) + "\n", options.output)
