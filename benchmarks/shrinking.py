"""`repack` against copying the library, and `list` of a package against unpacking it with the system's tool."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Job, command, in_turn
from tests.support import real_files

_AS_LONG_AND_A_BIT = 1 / 1.3


def jobs(scratch: Path) -> Iterator[Job]:
    out = scratch / "shrinking"
    job = partial(Job, prepare=in_turn(lambda: shutil.rmtree(out, ignore_errors=True), out.mkdir), rounds=3)

    sparse = real_files.path("rocsparse")
    repack, copy = ("hsamd", "repack", sparse, "-o", out / "small.so"), command("cp", "--reflink=never", sparse, out)
    yield job("`repack --keep` of librocsparse for one GPU; peer `cp`", command(*repack, "--keep=gfx1030"), copy, 1)
    yield job("`repack --compress` of librocsparse; peer `cp`", command(*repack, "--compress", "--no-check"), copy)
    yield job("`size` of librocsparse; peer `cp`", command("hsamd", "size", sparse), copy)

    for name in ("rocsparse", "rocrand"):
        package = real_files.package(name)
        ours, peer = command("hsamd", "list", package), command("dpkg-deb", "-x", package, out)
        yield job(f"`list` of the package lib{name}.deb; peer dpkg-deb", ours, peer, _AS_LONG_AND_A_BIT)

    for suffix in ("gz", "zst"):
        tarball = scratch / f"bitsandbytes.tar.{suffix}"
        subprocess.run(["tar", "-caf", tarball, "-C", real_files.unzipped("bitsandbytes"), "."], check=True)
        ours, peer = command("hsamd", "list", tarball), command("tar", "-xf", tarball, "-C", out)
        yield job(f"`list` of the package {tarball.name}; peer tar", ours, peer, _AS_LONG_AND_A_BIT)
    ours = command("hsamd", "list", real_files.unzipped("bitsandbytes"))
    yield job("`list` of that package's contents, already unpacked, as the floor; the same peer", ours, peer)
