"""With several processes, every function gives what one process gives."""

import os
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import msgpack
import pytest

import hsamd
from hsamd.api.scan import start_pass
from hsamd.io import parallel, workers
from tests.support.fixtures import assembly, built_from, compiled, real_file, saved

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
FUNCTIONS = {
    "dump": hsamd.dump,
    "check": hsamd.check,
    "kernels": lambda scan: list(hsamd.kernels(scan)),
    "next_wave": lambda scan: list(hsamd.next_wave(scan, kernel="second")),
    "descriptors": lambda scan: list(hsamd.descriptors(scan)),
    "diff": lambda scan: hsamd.diff(scan, compiled()),
    "report": hsamd.report,
}


@pytest.fixture
def forks(monkeypatch):
    """The workers so far. Any input is large enough for them."""
    started, fork = [], os.fork

    def counting_fork():
        started.append(fork())
        return started[-1]

    for size in ("OWN_BATCH", "OWN_START", "FINDING"):
        monkeypatch.setattr(parallel, size, 1)
    monkeypatch.setattr(workers, "WORTH_FORKING", 0)
    monkeypatch.setattr(os, "fork", counting_fork)
    return started


@pytest.fixture
def library():
    sound = [compiled(22, 5), built_from(assembly().replace("[1, 2]", "[1, 0]")), compiled(14, 2), compiled(19, 4)]
    unreadable_note = compiled().replace(b"\xa5.args", b"\xc1.args")
    for index, contents in enumerate([*sound, unreadable_note, compiled()[:-8], *sound]):
        saved(f"library/{index}.co", contents)
    return "library"


def outcome(function, library, processes):
    errors = []
    result = function(hsamd.scan(library, on_error=errors.append, processes=processes))
    return result, list(map(str, errors))


def assert_all_ended(children):
    assert children
    for pid in children:
        with pytest.raises(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_and_damage_are_the_same(name, library, forks):
    alone = outcome(FUNCTIONS[name], library, 1)
    assert alone[0] and alone[1] and not forks
    assert outcome(FUNCTIONS[name], library, 3) == alone
    assert_all_ended(forks)


def test_the_first_damage_is_raised_after_everything_sound(library, forks):
    texts = []
    with pytest.raises(hsamd.InputError, match=r"4\.co: metadata note.*and 1 more"):
        texts.extend(hsamd.iter_dump(hsamd.scan(library, processes=2)))
    assert len(texts) == 8


def test_damage_beyond_what_was_asked_for_is_not_told(library, forks):
    errors = []
    rows = hsamd.kernels(hsamd.scan(library, on_error=errors.append, processes=4))
    assert len(list(islice(rows, 8))) == 8
    assert forks and not errors
    rows.close()


def test_a_childs_remark_is_heard(forks):
    binary = compiled().replace(msgpack.packb("OpenCL C"), msgpack.packb(b"OpenCL "))
    with pytest.warns(hsamd.Remark, match="no binary values"):
        assert hsamd.dump(hsamd.scan(compiled(), binary, compiled(), processes=2), format="json").count("\n") == 3
    assert forks


def test_damage_costs_the_workers_only_that_item(library, forks):
    errors = []
    with start_pass(hsamd.scan(library, on_error=errors.append, processes=2)) as scan:
        pids = list(parallel.parallel_map(scan, lambda one: one.read_document() and os.getpid(), scan.items()))
    assert len(errors) == 2
    assert len(pids) == 8 and set(pids) <= set(forks)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_batch_has_its_own_workers(name, library, forks, monkeypatch):
    monkeypatch.setattr(workers, "_MOST_HELD", 1)
    assert outcome(FUNCTIONS[name], library, 2) == outcome(FUNCTIONS[name], library, 1)
    assert len(forks) > 2
    assert_all_ended(forks)


def test_stopping_early_leaves_no_child(library, forks):
    texts = hsamd.iter_dump(hsamd.scan(library, processes=3))
    next(texts), next(texts)
    texts.close()
    assert_all_ended(forks)


def test_the_work_is_done_where_no_fork_succeeds(library, forks, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert outcome(hsamd.dump, library, 3) == outcome(hsamd.dump, library, 1)


def test_ctrl_c_ends_every_process_quietly():
    program = "import hsamd.cli, os, sys; os.sched_getaffinity = lambda _: {0, 1}; sys.exit(hsamd.cli.main())"
    words = [sys.executable, "-c", program, "check", *[real_file("rocsparse")] * 20]
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(words, stderr=subprocess.PIPE, process_group=0, **restore) as process:
        while process.poll() is None and not _has_children(process.pid):
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def _has_children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text()
