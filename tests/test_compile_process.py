"""The child processes that run LLVM: deaths, threads, forks, Ctrl-C, exit, and a Python without llvmlite."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import hsamd
from tests.support import judges
from tests.support.fixtures import EXAMPLES, saved

PRELUDE = """
import os, signal, sys, threading
import hsamd
from hsamd.lowering.llvm import process

def module(count):
    return "".join(f"define amdgpu_kernel void @k{n}() {{ ret void }}\\n" for n in range(count))

def build(count=1):
    return hsamd.compile(module(count), "gfx942")

def worker():
    (only,) = process._started
    return only._process

first = build()
"""


def python(program):
    """The output of a program, which has no `__main__` guard and must end without a complaint."""
    command = [sys.executable, "-P", "-X", "dev", "-c", program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_one_worker_is_kept_and_ends_with_the_program():
    program = "pid = worker().pid; build(2); assert worker().pid == pid and 'llvmlite' not in sys.modules; print(pid)"
    with pytest.raises(ProcessLookupError):
        os.kill(int(python(PRELUDE + program)), 0)


def test_a_worker_that_died_while_idle_is_replaced():
    python(PRELUDE + "worker().kill(); worker().wait(); assert build() == first")


def test_a_crash_is_an_error():
    program = """
worker().send_signal(signal.SIGSTOP)  # So it cannot answer before it is killed.
threading.Timer(0.5, worker().kill).start()
try:
    build(2)
except hsamd.CompileError as error:
    print(error)
assert build() == first
"""
    assert "LLVM crashed with signal 9" in python(PRELUDE + program)


def test_ctrl_c_leaves_no_stale_reply():
    program = """
busy = worker()
busy.send_signal(signal.SIGINT)
assert build() == first and worker() is busy
busy.send_signal(signal.SIGSTOP)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
try:
    build(2)
except KeyboardInterrupt:
    print("interrupted")
assert busy.poll() is not None and build() == first
"""
    assert python(PRELUDE + program) == "interrupted\n"


@pytest.mark.slow
def test_a_fork_has_workers_of_its_own():
    program = """
kept = worker()
child = os.fork()
count = 3 if child else 2
assert all(len(hsamd.load(build(count)).metadata.kernels) == count for _ in range(10))
assert (worker() is kept) == bool(child)
if child:
    assert os.waitpid(child, 0)[1] == 0 and build() == first and worker() is kept
"""
    python(PRELUDE + program)


@pytest.mark.slow
def test_each_thread_gets_its_own_result():
    def name_of_built(name):
        built = hsamd.compile(f"define amdgpu_kernel void @{name}() {{ ret void }}\n", "gfx942")
        return judges.note(built)["amdhsa.kernels"][0][".name"]

    names = [f"k{index}" for index in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(name_of_built, names)) == names


def test_modules_in_the_current_directory_are_not_imported():
    for name in ("llvmlite", "ctypes", "signal", "re"):
        saved(f"{name}.py", "raise SystemExit('the wrong module')")
    python("import os; os.environ['PYTHONPATH'] = os.getcwd()" + PRELUDE)


@pytest.mark.parametrize("arguments", [["compile", "-o", "k.co"], ["generate"]], ids=lambda words: words[0])
def test_without_llvmlite(arguments):
    source = saved("k.bc", judges.run("llvm-as-22", input=(EXAMPLES / "saxpy.ll").read_bytes()))
    program = f"""
import sys
from hsamd.cli import main
sys.modules["llvmlite"], sys.stderr = None, sys.stdout
assert main({[*arguments, source, "--target", "gfx942"]}) == 2
"""
    assert "pip install 'hsamd[compile]'" in python(program)
