"""Rewrite the GPU code in a bundle, a library or executable, a wheel or zip, or a folder.

What the runtime would choose for a kept GPU stays, byte for byte. The result is read back and compared with the input
before it gets its name.

example:
  hsamd bundle examples/saxpy.co -o k.hipfb && hsamd repack k.hipfb --keep MI300X --compress -o small.hipfb
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.schemas.display import in_bytes, printable


def _replacement(text: str) -> tuple[str, str]:
    source, _, file = text.rpartition("=")
    if not (source and file):
        raise ArgumentTypeError(f"expected SOURCE=FILE, found '{text}'")
    return source, file


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", help="a bundle, a linked library or executable, a wheel, zip or folder")
    parser.add_argument(
        "-o", "--output", dest="destination", metavar="OUT", required=True, help="a file, or a folder for it"
    )
    parser.add_argument("--keep", action="append", metavar="GPUS", help="keep only the code for these; repeatable")
    parser.add_argument("--drop", action="append", metavar="GPUS", help="leave out the code for these; repeatable")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--compress", action="store_const", const=True, help="compress the bundles with zstd")
    either.add_argument("--decompress", dest="compress", action="store_const", const=False, help="store them plain")
    explanation = "put FILE in place of the code object that 'hsamd list' calls SOURCE; repeatable"
    parser.add_argument(
        "--replace", action="append", type=_replacement, default=[], metavar="SOURCE=FILE", help=explanation
    )
    shared.add_no_check(parser)


def run(options: Namespace, console: Console) -> None:
    if options.destination == "-":
        raise hsamd.OutputError("the result is read back before it gets its name, so give -o a file")
    if len(dict(options.replace)) < len(options.replace):
        raise hsamd.InputError("one code object is replaced twice")
    console.inputs.allow_editing(options.input)
    result = hsamd.repack(
        options.input,
        options.destination,
        keep=options.keep,
        drop=options.drop,
        compress=options.compress,
        replace=dict(options.replace),
        check=options.check,
        on_progress=console.show_progress,
    )
    for heading, parts in (("left out", result.left_out), ("stays as it is", result.untouched)):
        for source, size, reason in parts:
            console.print(printable(f"{heading}: {source} ({in_bytes(size)}): {reason}") + "\n")
    share = f" ({result.size_after / result.size_before:.0%})" if result.size_before else ""
    sizes = f"{in_bytes(result.size_before)} before, {in_bytes(result.size_after)} after{share}"
    console.print(f"{printable(options.destination)}: {sizes}\n")
    if result.rocm:
        console.print(f"The rewritten code needs ROCm {result.rocm}.\n")
