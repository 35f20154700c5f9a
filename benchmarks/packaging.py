"""Taking code objects out of containers and putting them in, against LLVM's programs and `unzip`."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import hsamd
from benchmarks.reading import READELF, extracted
from benchmarks.timing import Job, command, in_turn
from tests.support import real_files

BUNDLER = ("clang-offload-bundler-22", "--type=bc")
HOST = "host-x86_64-unknown-linux-gnu"


def jobs(scratch: Path) -> Iterator[Job]:
    out = scratch / "packaging"
    job = partial(Job, prepare=in_turn(lambda: shutil.rmtree(out, ignore_errors=True), out.mkdir))

    sparse = real_files.path("rocsparse")
    link = out / sparse.name  # llvm-objdump writes beside its input.
    peer = in_turn(lambda: link.symlink_to(sparse), command("llvm-objdump-22", "--offloading", link))
    ours = command("hsamd", "extract", sparse, "-o", out)
    yield job("`extract` of librocsparse; peer llvm-objdump", ours, peer, 2)
    yield job("the same `extract`; peer `cp`, as the floor", ours, command("cp", "--reflink=never", sparse, out))

    largest = max(hsamd.list_entries(sparse), key=lambda row: row.size).source.rpartition("[")[2].partition("]")[0]
    objects = sorted(extracted(sparse, scratch / "sparse").glob(f"*.{largest}.gfx*"))
    ids = [HOST, *(f"hipv4-amdgcn-amd-amdhsa--{hsamd.load(path).target}" for path in objects)]
    bundler = (*BUNDLER, f"--targets={','.join(ids)}")
    megabytes = sum(path.stat().st_size for path in objects) // 10**6
    for options in ([], ["--compress"]):
        bundle = scratch / "bundle.hipfb"
        inputs = [f"--input={path}" for path in ["/dev/null", *objects]]
        ours = command("hsamd", "bundle", *objects, *options, "-o", out / "ours")
        peer = command(*bundler, "--bundle-align=4096", *options, *inputs, f"--output={out / 'peer'}")
        name = " ".join(["bundle", *options])
        yield job(f"`{name}` of {megabytes} MB; peer clang-offload-bundler", ours, peer, 2)
        bundle.write_bytes(hsamd.bundle(objects, compress=bool(options)))
        ours = command("hsamd", "extract", bundle, "-o", out)
        peer = command(*bundler, "--unbundle", f"--input={bundle}", *(f"--output={out / entry}" for entry in ids))
        yield job(f"`extract` of what `{name}` wrote; the same peer", ours, peer, 2)

    wheel, unzipped = real_files.path("aiter"), real_files.unzipped("aiter")
    names = sorted(path.relative_to(unzipped) for path in unzipped.rglob("*.co"))
    peer = in_turn(command("unzip", "-q", wheel, "*.co", "-d", out), command(*READELF, *names, cwd=out))
    yield job("`dump` of aiter's wheel; peer unzip and llvm-readelf", command("hsamd", "dump", wheel), peer, 2)
