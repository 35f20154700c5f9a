"""One run of LLVM's assembler, which is part of the clang inside the `ziglang` package."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import NamedTuple

from hsamd.codeobj.buffers import reason
from hsamd.schemas.errors import AssemblyError, InputError, NotSupportedError
from hsamd.schemas.gpu.target import TRIPLE, Target

_SYMBOL = re.compile(r"[A-Za-z_.$][\w.$]*", re.ASCII)


class Run(NamedTuple):
    relocatable: bytes | None
    """None if it failed."""
    printed: str


def program() -> str:
    spec = find_spec("ziglang")
    if not (spec and spec.origin):
        raise NotSupportedError("assembling needs LLVM's assembler; get it with: pip install 'hsamd[asm]'")
    return os.path.join(os.path.dirname(spec.origin), "zig.exe" if os.name == "nt" else "zig")


def user_options(include_dirs: Sequence[str], symbols: Mapping[str, int]) -> list[str]:
    """No word starts with the user's text, so none can be taken for an option or for an `@file` of options."""
    options = []
    for folder in include_dirs:
        if not os.path.isdir(folder):
            raise InputError(f"cannot include from '{folder}': it is not a directory")
        options.append(f"-I{folder}")
    for name, value in symbols.items():
        if not (isinstance(name, str) and _SYMBOL.fullmatch(name)):
            raise InputError(f"cannot define {name!r}: a symbol has letters, digits, '_', '.' and '$'")
        if not isinstance(value, int) or not -(1 << 63) <= value < 1 << 63:
            raise InputError(f"cannot define '{name}' as {value!r}: expected a signed integer of 64 bits")
        options += ["--defsym", f"{name}={value:d}"]
    return options


def run(text: str, target: Target, version: int, features: Sequence[str], options: Sequence[str]) -> Run:
    """`version` counts only if the text states none."""
    # Without clang's driver, which would read configuration files and the environment.
    command = [program(), "clang", "-cc1as", "-triple", TRIPLE, "-target-cpu", target.table_row.name]
    for feature in [*(f"{'+' if on else '-'}{name}" for name, on in target.features.items()), *features]:
        command += ["-target-feature", feature]
    command += ["-mllvm", f"--amdhsa-code-object-version={version:d}", "-filetype", "obj", *options]
    try:
        with tempfile.TemporaryDirectory(prefix="hsamd-") as folder:  # `.print` writes to standard output.
            output = os.path.join(folder, "out.o")
            done = subprocess.run(
                [*command, "-o", output, "-"],
                input=text.encode(errors="surrogateescape"),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
            printed = done.stderr.decode(errors="replace").replace("\r\n", "\n")
            if done.returncode:
                return Run(None, printed or f"error: the assembler ended with status {done.returncode}")
            with open(output, "rb") as file:
                return Run(file.read(), printed)
    except OSError as error:
        raise AssemblyError(f"cannot run the assembler {command[0]}: {reason(error)}") from error
