"""Prints our time, the peer's and the ratio for each job whose name contains the argument. See `benchmarks/run`."""

import sys
import tempfile
from pathlib import Path

from benchmarks import (
    commands_at_scale,
    compiling,
    emitting,
    generating,
    launching,
    linking,
    machine_code,
    models,
    packaging,
    reading,
    reporting,
    scaling,
    shrinking,
    start_up,
    tosa,
    unseen,
)
from benchmarks.timing import HEADING, measure, peak_memory
from tests.support import real_files

_ON_SHIPPED_FILES = (reading, machine_code, unseen, packaging, shrinking, models)
wanted = " ".join(sys.argv[1:])
print(HEADING)
with tempfile.TemporaryDirectory() as scratch:
    for group in (*_ON_SHIPPED_FILES, generating, linking, emitting, compiling, launching, tosa):
        for job in group.jobs(Path(scratch)):
            if wanted in job.name:
                print(measure(job), flush=True)
    if wanted in "start-up":
        print("", start_up.HEADING, *start_up.rows(Path(scratch)), sep="\n")
    if wanted in "scaling":
        print("", commands_at_scale.HEADING, *commands_at_scale.rows(Path(scratch)), sep="\n")
    if wanted in "report":
        print("", reporting.HEADING, *reporting.rows(Path(scratch)), sep="\n")
if wanted in "memory":
    print()
    for name, goal, *options in (
        ("dump", 150),
        ("disasm", 500, "--target=gfx90a:xnack-"),
        ("repack", 300, "--keep=gfx1030", "-o", real_files.CACHE / "repacked.so"),
    ):
        held = peak_memory("hsamd", name, real_files.path("rocsparse"), *options)
        print(f"Memory for `{name}` of librocsparse, mapped files aside: {held / 1e6:.0f} MB (goal: {goal}).")
    (real_files.CACHE / "repacked.so").unlink()
if wanted in "scaling":
    print("", scaling.HEADING, *scaling.rows(), sep="\n")
