"""Find the mistakes that make the runtime refuse a code object, or a kernel misbehave.

PATH may also be an assembly file, or metadata as YAML or JSON. With --gpu, it answers whether each library has code
for that GPU. The exit status is 1 if there is an error, or with --strict a warning.

examples:
  hsamd check examples/saxpy.co examples/clear.s --strict
  hsamd check examples --gpu MI300X
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.findings import print_findings
from hsamd.cli.rows import FORMATS
from hsamd.schemas.display import printable


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    parser.add_argument(
        "--gpu", action="append", metavar="ID", help="will it run there? An ID or a name such as MI300X; repeatable"
    )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument("--ignore", action="append", default=[], metavar="RULE", help="silence a rule; repeatable")
    shared.add_no_code(parser)
    parser.add_argument("--waits", action="store_true", help="also find registers that are read before their wait")
    shared.add_format(parser, *FORMATS, "github")


def run(options: Namespace, console: Console) -> None:
    verdicts: list[hsamd.Verdict] = []
    findings = hsamd.check(
        shared.scan_paths(options, console),
        kernel=options.kernel,
        gpu=options.gpu,
        ignore=options.ignore,
        code=not options.no_code,
        waits=options.waits,
        on_verdict=verdicts.append,
    )
    print_findings(console, options.format, findings, strict=options.strict)
    for line in (f"{verdict.source}: {verdict.message}" for verdict in verdicts if verdict.fits):
        if options.format == "table":
            console.print(printable(line) + "\n")
        else:
            console.say(line)
