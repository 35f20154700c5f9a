"""Print a script that makes a shell complete hsamd's commands, options and GPUs.

Have the shell read it at start-up: for bash or zsh with 'source', and for fish from its completions folder.

example:
  hsamd completion bash > hsamd.bash
"""

from argparse import ArgumentParser, Namespace

from hsamd.cli import completion
from hsamd.cli.console import Console

_SHELLS = {"bash": completion.bash, "zsh": completion.zsh, "fish": completion.fish}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=_SHELLS, help="the shell to write it for")


def run(options: Namespace, console: Console) -> None:
    console.print(_SHELLS[options.shell]())
