"""Coverage-guided fuzzing of one subject of tests/test_robustness.py, starting from that subject's own fixture.

Needs `pip install atheris`. Run it in an empty folder: python tools/fuzz.py "code object" -max_total_time=60
"""

import sys
import warnings
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).parents[1]))

import hsamd
from tests.test_robustness import SUBJECTS, refusals

make, _, actions = SUBJECTS[sys.argv[1]]


def run(data):
    refusals(data, actions)


warnings.simplefilter("ignore", hsamd.Remark)
seed = make()
with atheris.instrument_imports(include=["hsamd"]):
    run(seed)
Path("corpus").mkdir(exist_ok=True)
Path("corpus/seed").write_bytes(seed)
atheris.Setup([sys.argv[0], "corpus", "-timeout=10", "-rss_limit_mb=500", *sys.argv[2:]], run)
atheris.Fuzz()
