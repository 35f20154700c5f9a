"""Reading, against `llvm-readelf-22 --notes` on code objects that were extracted for it beforehand."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import hsamd
from benchmarks.timing import Job, command, in_turn
from tests.support import real_files

READELF = ("llvm-readelf-22", "--notes")
EXAMPLES = Path(__file__).parents[1] / "examples"
ONLY_READ = """
import gc, importlib, os, sys
import hsamd
from hsamd.codeobj.kernel import Program
gc.disable()
importlib.import_module(sys.argv[2])
found = [one._payload for one in hsamd.scan(sys.argv[1])]
sizes = [len(one.elf.metadata_notes[0].contents) if one.elf.metadata_notes else 0 for one in found]
child, done, half = os.fork(), 0, sum(sizes) // 2
for payload, size in zip(found, sizes):
    done += size
    if size and (done < half) == bool(child):
        program = Program(payload.elf)
        for kernel in payload.read_document()["amdhsa.kernels"]:
            program.kernel(kernel).descriptor
if child:
    os.wait()
os._exit(0)
"""
"""Two processes that import a command, and read each kernel's metadata and descriptor. They judge and print nothing."""


def floor_of(name: str, library: Path):
    return command(sys.executable, "-P", "-c", ONLY_READ, library, f"hsamd.api.{name}")


def extracted(library: Path, folder: Path) -> Path:
    if not folder.exists():
        subprocess.run(["hsamd", "extract", library, "-o", folder], check=True, stdout=subprocess.DEVNULL)
    return folder


def readelf_of(library: Path, folder: Path):
    return command(*READELF, *sorted(extracted(library, folder).iterdir()))


def _shown(name: str) -> str:
    return "check --no-code" if name == "check" else name


def jobs(scratch: Path) -> Iterator[Job]:
    sparse = real_files.path("rocsparse")
    peer = readelf_of(sparse, scratch / "sparse")
    yield Job("`dump` of librocsparse", command("hsamd", "dump", sparse), peer, 5)
    yield Job("`dump --format json` of librocsparse", command("hsamd", "dump", "--format", "json", sparse), peer)
    yield Job("`list` of librocsparse", command("hsamd", "list", sparse), peer, 8)
    yield Job("`check --no-code` of librocsparse", command("hsamd", "check", "--no-code", sparse), peer, 2)
    yield Job("`kernels --format csv` of librocsparse", command("hsamd", "kernels", "--format", "csv", sparse), peer, 2)
    both = in_turn(peer, peer)
    yield Job(
        "`diff` of librocsparse with itself; the peer prints both", command("hsamd", "diff", sparse, sparse), both
    )

    alone = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)), "hsamd")
    for name, *options in (["dump"], ["check", "--no-code"], ["kernels", "--format", "csv"]):
        yield Job(
            f"`{_shown(name)}` of librocsparse on one core", command(*alone, name, sparse, *options), peer, rounds=3
        )

    (runtime,) = real_files.unzipped("onnxruntime").rglob("libonnxruntime_providers_rocm.so")
    peer = readelf_of(runtime, scratch / "runtime")
    for name, *options in (["dump"], ["check", "--no-code"], ["kernels", "--format", "csv"]):
        goal = 3 if name == "dump" else 2
        yield Job(f"`{_shown(name)}` of ONNX Runtime", command("hsamd", name, runtime, *options), peer, goal)
        if name != "dump":
            yield Job(f"only reading ONNX Runtime, as the floor of `{name}`", floor_of(name, runtime), peer)

    aiter = real_files.unzipped("aiter")
    objects = sorted(path.relative_to(aiter) for path in aiter.rglob("*.co"))
    ours, peer = command("hsamd", "dump", *objects, cwd=aiter), command(*READELF, *objects, cwd=aiter)
    yield Job(f"`dump` of aiter's {len(objects):,} `.co` files", ours, peer, 2, rounds=9)

    largest = max(hsamd.list_entries(scratch / "sparse"), key=lambda row: row.kernels)
    (scratch / "large.s").write_text(hsamd.convert(largest.source, "asm"))
    ours = command("hsamd", "convert", scratch / "large.s", "--to", "msgpack", "-o", scratch / "out")
    assemble = ("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx906", "-filetype=obj", scratch / "large.s")
    yield Job(f"`convert` of {largest.kernels:,} kernels' YAML to a note; peer llvm-mc", ours, command(*assemble), 0.5)
    # llvm-objdump takes one GPU at a time, and gives up on nearly all of this library's descriptors for gfx10.
    ours = command("hsamd", "descriptor", sparse, "--target", "gfx906")
    peer = command("llvm-objdump-22", "-D", "-j", ".rodata", *sorted((scratch / "sparse").glob("*gfx906*")))
    yield Job("`descriptor` of librocsparse for gfx906; peer llvm-objdump", ours, peer, 1)
    ours = command("hsamd", "list", sparse, "--target", "gfx906")
    yield Job("`list` of the same, as the floor of `descriptor`", ours, peer)

    small = EXAMPLES / "saxpy.co"
    yield Job("`dump` of one small code object", command("hsamd", "dump", small), command(*READELF, small), 1 / 3, 50)

    packed = real_files.unzipped("bitsandbytes") / "bitsandbytes" / "libbitsandbytes_rocm72.so"
    peer = readelf_of(packed, scratch / "packed")
    yield Job("`dump` of bitsandbytes (compressed)", command("hsamd", "dump", packed), peer, rounds=9)
    only = ("--target", "gfx1100")
    yield Job("the same with `--target gfx1100`", command("hsamd", "dump", packed, *only), peer, rounds=9)
