"""Print the JSON Schema of metadata, for editors and other languages.

example:
  hsamd schema -o hsamd.schema.json
"""

import json
from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    """It has no option of its own."""


def run(options: Namespace, console: Console) -> None:
    console.deliver(json.dumps(hsamd.schema(), indent=2) + "\n")
