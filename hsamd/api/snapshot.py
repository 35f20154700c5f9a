"""`snapshot`: a baseline for `diff`, as text to commit."""

from hsamd.analysis.snapshot import MAX_SIZE, to_snapshot
from hsamd.api.scan import Sources, start_pass
from hsamd.io.builds import read_build
from hsamd.io.filters import Globs, Targets
from hsamd.schemas.errors import InputError


def snapshot(sources: Sources, *, target: Targets = None, kernel: Globs = None) -> str:
    """All that `diff` compares, but the instructions. It does not depend on the names or the order of the files."""
    text = to_snapshot(read_build(start_pass(sources, target, kernel)))
    if len(text) > MAX_SIZE:
        raise InputError(f"the snapshot would be larger than {MAX_SIZE >> 20} MiB; make one for each target")
    return text
