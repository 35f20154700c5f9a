"""Find the mistakes that make the runtime refuse a code object, or a kernel misbehave.

PATH may also be an assembly file, or metadata as YAML or JSON. With --gpu, it answers whether each library runs
on that GPU, and with --rocm whether that release loads it.
The exit status is 1 if there is an error, or with --strict a warning.

examples:
  hsamd check examples/saxpy.co examples/clear.s --strict
  hsamd check examples/saxpy.co --gpu MI300X --rocm 6.2
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.findings import is_failure, print_findings
from hsamd.cli.rows import FORMATS, Row, print_rows
from hsamd.schemas.display import printable

_COLUMNS = ("severity", "rule", "source", "kernel", "message", "address", "gpu", "fits", "kernels", "rocm")


def configure(parser: ArgumentParser) -> None:
    shared.add_paths(parser, by_kernel=True)
    parser.add_argument(
        "--gpu", action="append", metavar="ID", help="will it run there? An ID or a name such as MI300X; repeatable"
    )
    parser.add_argument("--rocm", metavar="VERSION", help="will this release load it? Such as 6.2 or 7.1.1")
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
        rocm=options.rocm,
        ignore=options.ignore,
        code=not options.no_code,
        waits=options.waits,
        on_verdict=verdicts.append,
    )
    if verdicts and options.format in ("json", "csv", "markdown"):
        console.answer_is_no = is_failure(findings, strict=options.strict)
        print_rows(console, options.format, _COLUMNS, _rows(findings, verdicts))
        return
    print_findings(console, options.format, findings, strict=options.strict)
    for verdict in verdicts:
        if verdict.fits:
            console.print(printable(f"{verdict.source}: {verdict.message}") + "\n")


def _rows(findings: "list[hsamd.Finding]", verdicts: "list[hsamd.Verdict]") -> Iterator[Row]:
    answers = [verdict.as_finding() for verdict in verdicts]
    among_answers = set(answers)
    yield from ((*finding[:6], None, None, None, None) for finding in findings if finding not in among_answers)
    for answer, verdict in zip(answers, verdicts, strict=True):
        yield *answer[:6], verdict.gpu, verdict.fits, verdict.kernels, verdict.rocm
