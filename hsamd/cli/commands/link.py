"""Link assembly, and relocatable objects from clang, llc, llvm-mc or llvmlite, into one loadable code object.

Assembly needs the extra 'asm'. If it has no metadata block, name a signature YAML too.

examples:
  hsamd link examples/saxpy.o -o saxpy.co
  hsamd link examples/clear.s -o clear.co
"""

from argparse import ArgumentParser, Namespace

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console


def configure(parser: ArgumentParser) -> None:
    explanation = "a relocatable object, V3 to V6; an assembly file; or a signature YAML"
    parser.add_argument("objects", nargs="+", metavar="FILE", help=explanation)
    parser.add_argument("--target", metavar="ID", help="the GPU, for assembly that states none")
    explanation = "where .include looks; repeatable"
    parser.add_argument("-I", "--include-dir", action="append", metavar="DIR", help=explanation)
    explanation = "define an integer symbol for the assembly; repeatable"
    parser.add_argument("--defsym", action="append", metavar="NAME=VALUE", help=explanation)
    parser.add_argument("--allow-undefined", action="store_true", help="leave undefined symbols to the loader")
    shared.add_no_check(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    linked = hsamd.link(
        options.objects,
        target=options.target,
        include_dirs=options.include_dir or (),
        defsym=_symbols(options.defsym or []),
        allow_undefined=options.allow_undefined,
        check=options.check,
    )
    console.deliver(linked)


def _symbols(definitions: list[str]) -> dict[str, int]:
    symbols: dict[str, int] = {}
    for definition in definitions:
        name, _, value = definition.partition("=")
        if name in symbols:
            raise hsamd.InputError(f"--defsym defines '{name}' twice")
        try:
            symbols[name] = int(value, 0)
        except ValueError:
            raise hsamd.InputError(f"--defsym {definition}: expected NAME=INTEGER, such as N=64 or N=0x40") from None
    return symbols
