"""No file imports one that imports it, not even inside a function or for the type checker."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def circle_in(imports):
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return None


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph("hsamd", cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def test_no_files_import_each_other(imports):
    assert circle_in(imports) is None


def test_an_import_inside_a_function_would_close_a_circle(imports):
    assert "hsamd.codeobj.linker.callees" in imports["hsamd.codeobj.linker"]
    assert circle_in(imports | {"hsamd.codeobj.linker.callees": {"hsamd.codeobj.linker"}})
