"""Packages whose public names are imported when they are first used. Type checkers read the package's stub."""

import sys
from importlib import import_module


def exports(package: str, names_by_module: dict[str, str]) -> tuple[list[str], object, object]:
    """A package's `__all__`, `__getattr__` and `__dir__`. Modules are named from the package; spaces part names."""
    modules = {name: module for module, names in names_by_module.items() for name in names.split()}

    def import_name(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        value = getattr(import_module(f"{package}.{modules[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return sorted(modules), import_name, lambda: [*modules, *vars(sys.modules[package]).keys() & {"__version__"}]
