"""Takes every code object under the given paths to assembly and back, as tests/test_round_trip.py does with a sample.

    python tools/compile_triton_kernels.py .cache/triton
    python tools/prove_round_trip.py .cache/triton .cache/real/rocrand .cache/real/aiter

It fails if an object comes back changed, or if 1% of a path's objects are refused.
"""

import hashlib
import sys
import warnings
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import hsamd
from tests.support.round_trip import assert_comes_back, out


def distinct_objects(path):
    seen = set()
    for entry in hsamd.scan(path):
        data = entry.to_bytes()
        if data.startswith(b"\x7fELF") and (digest := hashlib.sha256(data).digest()) not in seen:
            seen.add(digest)
            yield entry.source, data


def verdict(original):
    try:
        text = out(original)
    except hsamd.Error as error:
        return "refused", error
    try:
        assert_comes_back(original, text)
    except (AssertionError, hsamd.Error) as error:
        return "wrong", error
    return "same", None


def holds(path):
    counts = Counter()
    for source, original in distinct_objects(path):
        result, cause = verdict(original)
        counts[result] += 1
        if cause:
            print(f"{source}: {result}: {cause}", flush=True)
    print(f"{path}: {counts['same']} the same, {counts['refused']} refused, {counts['wrong']} wrong", flush=True)
    return not counts["wrong"] and counts["refused"] < counts.total() / 100


warnings.simplefilter("ignore", hsamd.Remark)
results = [holds(path) for path in sys.argv[1:]]
sys.exit(0 if results and all(results) else 1)
