"""The command line. It parses arguments, calls the library and prints."""

import argparse
import gc
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from types import ModuleType

from hsamd import __version__
from hsamd.cli.console import Console, tell
from hsamd.cli.guards import Stopped, replace_closed_standard_error, unwinding_on_signals
from hsamd.cli.options import StoreOnce, add_output
from hsamd.codeobj.buffers import input_watcher
from hsamd.schemas.errors import CheckError, Error, Remark

_TASKS = {
    "Will it run?": {
        "check": "find mistakes in kernels, and ask about a GPU or a ROCm release",
        "coverage": "show which GPUs each library serves, and which ROCm it needs",
    },
    "Look inside": {
        "list": "list the GPU code in files, libraries, wheels and packages",
        "dump": "show the metadata of every code object",
        "disasm": "show machine code, or what is at an address",
        "args": "show a kernel's argument layout, or a host struct for it",
        "descriptor": "decode kernel descriptors",
        "report": "write one HTML page about a library",
    },
    "Tune and gate kernels": {
        "kernels": "show each kernel's registers, spills, LDS and occupancy",
        "explain": "show why a kernel uses what it uses, and where",
        "diff": "show what changed between two builds, or gate on it",
        "snapshot": "write a baseline for diff, to commit",
    },
    "Shrink and package": {
        "size": "show where the bytes of GPU code go",
        "repack": "drop GPUs from a library or wheel, compress it, or replace its code",
        "extract": "take code objects out of their containers",
        "bundle": "put code objects into an offload bundle",
    },
    "Write metadata": {
        "set": "change metadata fields or descriptor settings",
        "embed": "write metadata into a code object",
        "generate": "derive metadata from LLVM IR or kernel signatures",
        "convert": "convert metadata between YAML, JSON, msgpack, assembly and V2",
        "schema": "print the JSON Schema of metadata",
    },
    "Build code objects": {
        "link": "link relocatable objects and assembly into a loadable code object",
        "emit": "write a loadable code object from signatures and raw machine code",
        "compile": "compile LLVM IR or a TOSA graph into a code object or shaders",
        "tosa-validate": "check a TOSA graph against a profile and a level",
    },
    "Set up a shell": {"completion": "print a completion script for bash, zsh or fish"},
}
COMMANDS = {name: summary for commands in _TASKS.values() for name, summary in commands.items()}
"""Each is the module of that name in `commands`, with `configure(parser)` and `run(options, console)`."""

# With a fixed width, argparse need not import shutil, which takes longer than dumping a small file.
_Formatter = partial(argparse.RawDescriptionHelpFormatter, width=100)


def command_module(name: str) -> ModuleType:
    return import_module(f"hsamd.cli.commands.{name.replace('-', '_')}")


def command_parser(name: str) -> argparse.ArgumentParser:
    module = command_module(name)
    description, _, examples = (module.__doc__ or "").partition("\nexample")
    parser = argparse.ArgumentParser(
        f"hsamd {name}", description=description, epilog="example" + examples, formatter_class=_Formatter
    )
    parser.register("action", None, StoreOnce)
    module.configure(parser)
    if "-o" not in parser._option_string_actions:
        add_output(parser, required=False)
    return parser


def _top_parser() -> argparse.ArgumentParser:
    lines = ["Read, check, shrink and write AMD GPU code objects, without ROCm or LLVM."]
    for task, commands in _TASKS.items():
        lines += "", task, *(f"  {name:<15}{summary}" for name, summary in commands.items())
    parser = argparse.ArgumentParser(
        "hsamd",
        description="\n".join(lines),
        epilog="example:\n  hsamd dump saxpy.co\n\n'hsamd COMMAND --help' explains a command.\n"
        "Exit status: 0 fine, 1 the answer is no, 2 could not do it.",
        formatter_class=_Formatter,
    )
    parser.add_argument("--version", action="version", version=f"hsamd {__version__}")
    parser.add_argument("command", metavar="COMMAND", choices=COMMANDS, help=argparse.SUPPRESS)
    parser.usage = "hsamd [-h] [--version] COMMAND ..."
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    replace_closed_standard_error()
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    # Documents have no cycles, and looking for them among millions of objects would be a third of the work.
    gc.set_threshold(1_000_000)
    console = Console()
    watching = input_watcher.set(console.inputs)
    try:
        if name not in COMMANDS:
            _top_parser().parse_args([name])
        options = command_parser(name).parse_intermixed_args(rest)
        with unwinding_on_signals(), console.printing_to(getattr(options, "output", None)), warnings.catch_warnings():
            warnings.simplefilter("default", Remark)
            warnings.showwarning = lambda message, *_: console.say(f"note: {message}")
            command_module(name).run(options, console)
    except Error as error:
        console.report(error)
        if isinstance(error, CheckError):
            console.say("nothing was written; --no-check writes it all the same")
    except MemoryError:
        console.report(Error("out of memory"))
    except BrokenPipeError:  # From a named pipe among the outputs
        pass
    except KeyboardInterrupt as interruption:
        return 128 + (interruption.number if isinstance(interruption, Stopped) else signal.SIGINT)
    except Exception:  # Python's own status would be 1, which says that the answer is no.
        from traceback import format_exc

        tell(format_exc())
        console.report(Error("this is a fault in hsamd; please report it"))
    finally:
        input_watcher.reset(watching)
        tell("")  # What argparse could not write must not change its status.
    gc.freeze()  # Nor is there a reason to look for cycles on the way out.
    return console.status
