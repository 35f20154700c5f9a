"""Timing our way and the peer's side by side."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    name: str
    ours: Callable[[], object]
    peer: Callable[[], object]
    goal: float | None = None
    """The ratio to reach: the peer's time over ours."""
    rounds: int = 5
    calls: int = 1
    """How often a round calls our side, so that a short call is timed warm."""
    prepare: Callable[[], object] = lambda: None
    """Called before each side's turn, and not timed."""


def command(*words: object, cwd: object = None, status: int = 0) -> Callable[[], None]:
    def run() -> None:
        result = subprocess.run(
            [str(word) for word in words], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd=cwd
        )
        if result.returncode != status:
            raise SystemExit(f"{words[0]} gave status {result.returncode}:\n{result.stderr.decode()}")

    return run


def in_turn(*steps: Callable[[], object]) -> Callable[[], object]:
    return lambda: [step() for step in steps]


def on_demand(make: Callable[..., Callable[[], object]], *arguments: object) -> Callable[[], object]:
    """What `make` gives, made in the round that is not counted, so that a job which is left out costs nothing."""
    made = cache(partial(make, *arguments))
    return lambda: made()()


def seconds(function: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - start) / calls


def measure(job: Job) -> str:
    """A table row with the medians of alternating rounds, after one round that warms the file cache."""

    def turn(side: Callable[[], object], calls: int) -> float:
        job.prepare()
        return seconds(side, calls)

    rounds = [(turn(job.ours, job.calls), turn(job.peer, 1)) for _ in range(job.rounds + 1)][1:]
    ours, peer = (statistics.median(side) for side in zip(*rounds, strict=True))
    goal = "" if job.goal is None else f"{job.goal:.2g}" + ("" if peer / ours >= job.goal else " (missed)")
    return f"| {job.name} | {_duration(ours)} | {_duration(peer)} | {peer / ours:.3g} | {goal} |"


def _duration(taken: float) -> str:
    return f"{taken:.2f} s" if taken >= 1 else f"{taken * 1000:.3g} ms"


def peak_memory(*words: object) -> int:
    """The most bytes that a command and its children hold apart from mapped files, sampled from Linux's /proc."""
    process = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(OSError):  # A child may end as it is read.
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            peak = max(peak, _results_waiting(process.pid) + sum(map(_own_memory, [process.pid, *children])))
        time.sleep(0.005)
    return peak


def _own_memory(pid: object) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss_Anon"))


def _results_waiting(pid: int) -> int:
    return sum(file.stat().st_size for file in Path(f"/proc/{pid}/fd").iterdir() if "memfd" in os.readlink(file))


HEADING = f"On {os.cpu_count()} cores:\n\n| Job | hsamd | Peer | Times as fast | Goal |\n|---|--:|--:|--:|--:|"
