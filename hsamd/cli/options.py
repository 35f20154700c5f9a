"""The arguments that several commands share."""

import os
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

import hsamd
from hsamd.cli.console import Console

if TYPE_CHECKING:
    from hsamd.api.scan import Scan

_MAX_PROCESSES = 4
"""A cautious cap, since one process alone finds the code objects and prints for all the others."""


class StoreOnce(Action):
    """For an option that takes one value. If the last one won, the others would be lost in silence."""

    def __call__(self, parser: ArgumentParser, options: Namespace, value: object, flag: str | None = None) -> None:
        given = vars(options).setdefault("given", set())
        if flag and self.dest in given:
            raise ArgumentError(self, "takes one value, but was given twice")
        given.add(self.dest)
        setattr(options, self.dest, value)


def add_paths(parser: ArgumentParser, *, by_kernel: bool = False) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="any file, directory or source with GPU code; - for stdin"
    )
    add_target_filter(parser)
    if by_kernel:
        add_kernel_filter(parser)


def add_target_filter(parser: ArgumentParser) -> None:
    explanation = "only code built for this GPU, such as gfx90a, gfx90a:xnack- or MI250X; repeatable"
    parser.add_argument("--target", action="append", metavar="ID", help=explanation)


def add_kernel_filter(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--kernel",
        action="append",
        metavar="GLOB",
        help="only kernels whose mangled or demangled name matches; repeatable",
    )


def add_format(parser: ArgumentParser, *formats: str) -> None:
    parser.add_argument("--format", choices=formats, type=str.lower, default=formats[0], help=f"default: {formats[0]}")


def add_output(parser: ArgumentParser, *, required: bool) -> None:
    explanation = "the file to write; - for stdout" if required else "the file to write; default: stdout"
    parser.add_argument("-o", "--output", metavar="OUT", required=required, help=explanation)


def add_version(parser: ArgumentParser) -> None:
    explanation = "default: what the input states, else 5, or 6 for a generic target"
    parser.add_argument("--code-object-version", type=int, metavar="N", help=explanation)


def scan_paths(options: Namespace, console: Console, paths: list[str] | None = None) -> "Scan":
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    return hsamd.scan(
        *(paths or options.paths),
        target=options.target,
        on_error=console.report,
        on_progress=lambda entry: console.show_progress(entry.source),
        processes=min(cores, _MAX_PROCESSES),
    )


def add_no_check(parser: ArgumentParser) -> None:
    parser.add_argument("--no-check", dest="check", action="store_false", help="write it even if it has an error")


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ArgumentTypeError(f"expected a whole number, found '{text}'")
    return int(text)


def add_no_code(parser: ArgumentParser) -> None:
    parser.add_argument("--no-code", action="store_true", help="leave out the rules on machine code, the slowest")
