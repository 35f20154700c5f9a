"""Rebuilds tests/prebuilt from our own sources, with the judges that tests/install-judges installs."""

import importlib
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.prebuilt import FOLDER, RECIPES

for module in ("containers", "fixtures", "wait_cases"):
    importlib.import_module(f"tests.support.{module}")

built = {name: build() for name, build in RECIPES.items()}
FOLDER.mkdir(exist_ok=True)
for path in FOLDER.iterdir():
    path.unlink()
for name, data in built.items():
    (FOLDER / name).write_bytes(data)
print(f"{len(built)} files, {sum(map(len, built.values())):,} bytes")
