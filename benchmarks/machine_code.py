"""`disasm` and the rules on code, against `llvm-objdump -d` on objects that are already extracted."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.reading import EXAMPLES
from benchmarks.timing import Job, command
from tests.support import real_files

ONLY_DECODE = """
import gc, os, sys
import hsamd
from hsamd.codeobj.isa.code import reader_for
from hsamd.codeobj.isa.decoder import decoder_for
gc.disable()
found = list(hsamd.scan(sys.argv[1], target=sys.argv[2]))
reader = reader_for(decoder_for(sys.argv[2].partition(":")[0]))
child, seen = os.fork(), set()
for code_object in found[: len(found) // 2] if child else found[len(found) // 2 :]:
    elf = code_object._payload.elf
    for _, symbol in elf.function_symbols():
        start = elf.file_offset(symbol, symbol.size)
        if (code := bytes(elf.data[start : start + symbol.size])) not in seen:
            seen.add(code)
            reader.read(code)
if child:
    os.wait()
os._exit(0)
"""
"""Two processes that decode each distinct function, and read no metadata and apply no rule."""


def objdump_of(library: Path, target: str, folder: Path):
    subprocess.run(["hsamd", "extract", library, "--target", target, "-o", folder], check=True, capture_output=True)
    options = ["--mattr=+real-true16"] if target.startswith("gfx12") else []
    return command("llvm-objdump-22", "-d", *options, *sorted(folder.iterdir()))


def jobs(scratch: Path) -> Iterator[Job]:
    sparse, target = real_files.path("rocsparse"), "gfx90a:xnack-"
    peer = objdump_of(sparse, target, scratch / "sparse-gfx90a")
    for name, goal in (("disasm", 3), ("check", 8)):
        ours = command("hsamd", name, sparse, "--target", target)
        yield Job(f"`{name}` of librocsparse for gfx90a", ours, peer, goal, rounds=3)
    ours = command(sys.executable, "-P", "-c", ONLY_DECODE, sparse, target)
    yield Job("only decoding that code, as the floor of `check`", ours, peer, rounds=3)

    library = max(real_files.unzipped("bitsandbytes").rglob("*rocm*.so"), key=lambda path: path.stat().st_size)
    for target in ("gfx1100", "gfx1201"):
        ours = command("hsamd", "disasm", library, "--target", target)
        peer = objdump_of(library, target, scratch / f"bitsandbytes-{target}")
        yield Job(f"`disasm` of bitsandbytes for {target}", ours, peer, 2, rounds=3)
        ours = command(sys.executable, "-P", "-c", ONLY_DECODE, library, target)
        yield Job(f"only decoding bitsandbytes for {target}, as the floor", ours, peer, rounds=3)

    (runtime,) = real_files.unzipped("onnxruntime").rglob("libonnxruntime_providers_rocm.so")
    ours = command("hsamd", "disasm", runtime, "--target", "gfx1201")
    peer = objdump_of(runtime, "gfx1201", scratch / "runtime-gfx1201")
    yield Job("`disasm` of ONNX Runtime for gfx1201", ours, peer, 2, rounds=3)

    small = EXAMPLES / "saxpy.co"
    ours, peer = command("hsamd", "disasm", small), command("llvm-objdump-22", "-d", small)
    yield Job("`disasm` of one small kernel", ours, peer, 0.125, rounds=15)
