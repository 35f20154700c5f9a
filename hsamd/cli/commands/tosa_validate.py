"""Check TOSA 1.0 graphs, as .tosa flatbuffers or MLIR text: their types, shapes, and the limits of a level.

With --profile, a graph may use only that profile and the extensions that are named. With --profile and --strict, the
verdict is that of MLIR 22's --tosa-validate. The exit status is 1 if there is a finding.

examples:
  hsamd tosa-validate examples/mlp.mlir
  hsamd tosa-validate examples/mlp.mlir --profile pro_fp --extension bf16,fft --strict
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.findings import print_findings
from hsamd.cli.rows import FORMATS
from hsamd.lowering.tosa.options import EXTENSIONS, LEVELS


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="GRAPH", help="a flatbuffer or MLIR text; - for stdin")
    for flag, metavar, explanation in (
        ("--profile", "P,...", "pro_int (or bi), pro_fp (or mi); default: not checked"),
        ("--extension", "E,...", ", ".join(EXTENSIONS)),
    ):
        parser.add_argument(
            flag, action="extend", type=lambda names: names.split(","), metavar=metavar, help=explanation
        )
    parser.add_argument("--level", choices=LEVELS, type=str.lower, default="8k", help="default: 8k")
    parser.add_argument(
        "--strict", action="store_true", help="also check constant operands and the specification's other conditions"
    )
    shared.add_format(parser, *FORMATS)


def run(options: Namespace, console: Console) -> None:
    wanted = hsamd.ValidationOptions(options.profile, options.strict, options.level, options.extension)
    findings = hsamd.tosa_validate(options.paths, wanted, on_error=console.report)
    print_findings(console, options.format, findings, strict=False)
