"""tests/run and tests/install-judges, on a PATH of stand-ins that print what they are asked to change."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.fixtures import ROOT, saved

# Each system has fish installed, and offers zsh, spirv-tools, Rust and one clang.
OFFERED = "case $name in zsh|spirv-tools|rust|rustc|*clang-19|clang19) ;; *) exit 1;; esac"
LAST = "for name; do :; done; "
INSTALL = 'case "$*" in *"$BROKEN"*) exit 1;; esac; echo "INSTALL $*" >&3'
RPM = LAST + '[ "$name" = fish ]'
SYSTEMS = {
    "apt-get": {
        "apt-get": f'[ "$1" = update ] && exit; {INSTALL}',
        "apt-cache": f'{LAST}({OFFERED}) && echo "  Candidate: 1.0" || echo "  Candidate: (none)"',
        "dpkg-query": f"{RPM} && echo install ok installed",
    },
    "dnf": {"dnf": f'{LAST}case "$*" in *repoquery*) ({OFFERED}) && echo it; exit 0;; esac; {INSTALL}', "rpm": RPM},
    "zypper": {
        "zypper": f'{LAST}case "$*" in *refresh) exit;; *search*) {OFFERED}; exit;; esac; {INSTALL}',
        "rpm": RPM,
    },
    "pacman": {"pacman": f"{LAST}case $1 in -Q) {RPM}; exit;; -Si) {OFFERED}; exit;; esac; {INSTALL}"},
}
INSTALLED = {
    "apt-get": "zsh spirv-tools clang-19 rustc",
    "dnf": "zsh spirv-tools /usr/bin/clang-19 rust",
    "zypper": "zsh spirv-tools clang19 rust",
    "pacman": "zsh spirv-tools clang19 rust",
}


def stand_in(path, body):
    Path(saved(path, f"#!/bin/sh\n{body}\n")).chmod(0o755)


def lines_of(script, programs, broken="no package"):
    Path("tests").mkdir()
    for name in ("run", "install-judges"):
        shutil.copy(ROOT / "tests" / name, "tests")
    for name, body in ({"id": "echo 0"} | programs).items():
        stand_in(f"bin/{name}", body)
    for name in ("dirname", "env", "grep"):
        Path("bin", name).symlink_to(shutil.which(name))
    env = {"PATH": str(Path("bin").absolute()), "BROKEN": broken}
    words = ["/bin/sh", "-c", f"tests/{script} 3>&1 2>&1"]
    return subprocess.run(words, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


def starting(words, lines):
    return [line for line in lines if line.startswith(words)]


@pytest.mark.parametrize("manager", SYSTEMS)
def test_what_is_offered_is_announced_then_installed_and_the_rest_is_named(manager):
    lines = lines_of("install-judges", SYSTEMS[manager])
    (command,), (lacking,) = starting("INSTALL", lines), starting(f"{manager} does not offer:", lines)
    assert command.endswith(f" {INSTALLED[manager]}")
    assert lines[lines.index(command) - 1] == f"Installing with {manager}, as root: {INSTALLED[manager]}"
    assert {"chromium", "spirv-cross"} <= set(lacking.split())
    assert "fish" not in "".join(lines)


def test_one_package_that_fails_does_not_cost_the_others():
    lines = lines_of("install-judges", SYSTEMS["apt-get"], broken="spirv-tools")
    assert [line.split()[-1] for line in starting("INSTALL", lines)] == ["zsh", "clang-19", "rustc"]
    assert "Could not install: spirv-tools" in lines


def test_a_user_goes_through_sudo():
    lines = lines_of("install-judges", SYSTEMS["pacman"] | {"id": "echo 1000", "sudo": 'echo "SUDO $*" >&3'})
    assert starting(("SUDO", "INSTALL"), lines) == [f"SUDO pacman -S --needed --noconfirm {INSTALLED['pacman']}"]


def test_without_a_package_manager_the_judges_are_listed():
    listed, created, libraries = lines_of("install-judges", {"micromamba": ":"})
    assert "install these yourself: chromium" in listed
    assert created.startswith("Installing comgr and ROCr")
    assert libraries.startswith("Installing ROCm's device libraries")


def test_run_says_what_it_installs_before_it_does_and_runs_the_full_tier():
    for name in ("python", "pip", "ruff", "mypy", "lint-imports", "pytest"):
        stand_in(f".venv/bin/{name}", f'echo "RUN {name} $*"')
    lines = lines_of("run -x", SYSTEMS["apt-get"])
    said = "\n".join(lines[: lines.index("Updating apt's package lists.")])
    assert [words for words in ("as root", ".cache/rocm", ".venv", "2 GB") if words not in said] == []
    assert lines[-1] == "RUN pytest --full -n auto -x"
