"""Kernel names: demangling them, and picking kernels by them."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

import pycxxfilt


@lru_cache(maxsize=1 << 14)
def demangle(name: str) -> str:
    """A C++ name as its source spells it; any other name as it is."""
    if not name.startswith("_Z"):
        return name
    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name


def without_signature(demangled: str) -> str:
    """`ns::scale<float>` for `void ns::scale<float>(float*, int)`."""
    depth = 0
    if demangled.endswith(")"):
        for bracket in reversed(list(re.finditer(r"[()]", demangled))):
            depth += 1 if bracket[0] == ")" else -1
            if depth == 0:
                return demangled[: bracket.start()].removeprefix("void ")
    return demangled


def shorten(demangled: str, width: int) -> str:
    """Gives up first the signature, then namespaces, then the middle: instances of a template differ at either end."""
    short = demangled if len(demangled) <= width else without_signature(demangled)
    if len(short) > width:
        short = re.sub(r"(?:\b\w+|\(anonymous namespace\))::", "", short)
    if len(short) <= width:
        return short
    end = (width - 1) // 3
    return f"{short[: width - 1 - end]}…{short[len(short) - end :]}"


@lru_cache(maxsize=1 << 14)
def template_of(name: str) -> str:
    """`ns::scale` for every instance and overload of it."""
    return without_signature(demangle(name)).partition("<")[0]


def name_matches(name: str, glob: str) -> bool:
    """Matches a mangled name, or the demangled one with or without its signature, template arguments or namespace."""
    full = demangle(name)
    short = without_signature(full)
    base = short.partition("<")[0]
    return any(form == glob or fnmatchcase(form, glob) for form in (name, full, short, base, base.rpartition("::")[2]))
