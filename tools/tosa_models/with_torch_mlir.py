"""Exports the PyTorch models as MLIR text. Needs `pip install torch==2.13.0 torch-mlir`.

python tools/tosa_models/with_torch_mlir.py FOLDER [MODEL ...]
"""

import sys
from pathlib import Path

from torch_mlir import fx
from torch_models import IN_HALF, MODELS, build, save_example


def export(path, model, inputs):
    path.with_suffix(".mlir").write_text(str(fx.export_and_import(model, *inputs, output_type="tosa")))
    save_example(path, inputs, model(*inputs))


if __name__ == "__main__":
    folder, wanted = Path(sys.argv[1]), sys.argv[2:]
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, models in (("", MODELS), ("_f16", IN_HALF)):
        for make in models:
            if (name := make.__name__ + suffix) in wanted or not wanted:
                export(folder / name, *build(make, half=bool(suffix)))
