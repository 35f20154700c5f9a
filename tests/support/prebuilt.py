"""The committed fixtures in tests/prebuilt, which let the quick tier do without compilers."""

import functools
import inspect
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "prebuilt"
RECIPES = {}
"""For each file's name, a function that has the judges build it. Importing the builders fills it."""


def prebuilt(calls):
    """Decorates a builder. `calls` maps file names to arguments, and a call with those arguments reads the file."""

    def decorate(build):
        signature = inspect.signature(build)

        def key(*arguments, **options):
            bound = signature.bind(*arguments, **options)
            bound.apply_defaults()
            return tuple(bound.arguments.values())

        names = {key(*arguments): name for name, arguments in calls.items()}
        RECIPES.update({name: functools.partial(build, *arguments) for name, arguments in calls.items()})

        @functools.cache
        @functools.wraps(build)
        def read_or_build(*arguments, **options):
            name = names.get(key(*arguments, **options))
            return (FOLDER / name).read_bytes() if name else build(*arguments, **options)

        return read_or_build

    return decorate
