"""The two tiers of tests.

The quick tier, plain `pytest`, leaves out what needs a judge or a download and what is marked `slow`, so it runs the
same cases on every machine. The full tier, `pytest --full`, leaves out nothing.
"""

import os

import pytest

REASON = "in the full tier, which tests/run or pytest --full runs"

full = True
"""Set by conftest.py. Tools and benchmarks that borrow the fixtures have the judges."""


def in_ci():
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def full_only():
    if not full:
        pytest.skip(REASON)
