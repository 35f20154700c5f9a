"""Write one HTML page that works offline: targets, occupancy, sizes, coverage, findings, and the kernels.

Up to 500 kernels come with what 'explain' says and with their code, unless --no-code is given.
What cannot be read is listed on the page and makes the exit status 2. Findings do not change the status.

example:
  hsamd report examples -o report.html
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    shared.add_no_code(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    console.deliver(hsamd.report(shared.scan_paths(options, console), kernel=options.kernel, code=not options.no_code))
