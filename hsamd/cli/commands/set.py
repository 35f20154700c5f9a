"""Change metadata or descriptor settings in a code object, or in a text file, which keeps its comments and layout.

A KEY is the root's (amdhsa.target), a kernel's (.vgpr_count) or an argument's (.args[0].name), or a setting
that 'hsamd descriptor' prints (.amdhsa_ieee_mode). KEY= without a value removes the key. In a bundle,
library, wheel or folder, every code object that --target and --kernel pick is changed.

examples:
  hsamd set examples/saxpy.co .max_flat_workgroup_size=128 -o new.co
  hsamd set examples/saxpy.co --kernel saxpy '.args[0].name=alpha' .reqd_workgroup_size=64,1,1 -o new.co
  hsamd set examples/saxpy.co .amdhsa_float_denorm_mode_32=0 -o new.co
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter

import hsamd
from hsamd.cli import options as shared
from hsamd.cli.console import Console
from hsamd.cli.editing import open_for_editing
from hsamd.codeobj.file_types import FileType, identify


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ArgumentTypeError(f"expected KEY=VALUE, found '{text}'")
    return key.strip(), value


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a code object, a container, or metadata as YAML, JSON or assembly"
    )
    parser.add_argument("fields", nargs="+", metavar="KEY=VALUE", type=_assignment, help="a field and its new value")
    shared.add_target_filter(parser)
    shared.add_kernel_filter(parser)
    shared.add_no_check(parser)
    shared.add_output(parser, required=True)


def run(options: Namespace, console: Console) -> None:
    for key, count in Counter(key for key, _ in options.fields).items():
        if count > 1:
            raise hsamd.InputError(f"{key} takes one value, but was given {count}")
    source, is_container = open_for_editing(options.file, options, console)
    if is_container:
        picks = {"target": options.target, "kernel": options.kernel}
        hsamd.set_in_container(source, options.output, dict(options.fields), **picks, check=options.check)
        return
    changed = hsamd.set_fields(source, dict(options.fields), kernel=options.kernel, check=options.check)
    console.deliver(changed.decode(errors="surrogateescape") if identify(changed) is FileType.TEXT else changed)
