"""Libraries against GPUs."""

from collections import Counter, defaultdict
from typing import NamedTuple

from hsamd.checks.fit.code import SPIRV
from hsamd.checks.fit.survey import Survey
from hsamd.checks.fit.verdicts import selections
from hsamd.checks.payloads import Checker
from hsamd.io.scan import ScanPass
from hsamd.schemas.gpu import releases
from hsamd.schemas.gpu.products import products_of
from hsamd.schemas.gpu.releases import Bound
from hsamd.schemas.gpu.table import PROCESSORS
from hsamd.schemas.gpu.target import Target


class CoverageRow(NamedTuple):
    source: str
    """A library, or a folder with loose code."""
    kernels: dict[str, int]
    """For each of the table's GPUs that it serves."""
    rocm: str | None
    """The releases that are known to load it, leaving aside which of them know the GPU."""


class Coverage(NamedTuple):
    gpus: list[str]
    """All that there is code for, generic families and SPIR-V included."""
    rows: list[CoverageRow]
    served: dict[str, list[str]]
    """The GPUs that every library serves, each with the names that it is sold under."""
    rocm: str | None
    """The releases that are known to load all the libraries, leaving aside which of them know the GPU."""
    rocm_by_gpu: dict[str, str | None]
    """For each GPU that is served, the releases that are known to load them all on it."""


class _Column(NamedTuple):
    """What one GPU is given, by source."""

    kernels: Counter[str]
    needs: dict[str, set[Bound]]
    lacking: set[str]


def tabulate(scan: ScanPass) -> Coverage:
    checker = Checker(scan.kernels, code=False)
    survey = Survey(scan, lambda code, _: ([], checker.check_for_launch(code)[1]))
    held = {code.label.processor for code in survey.codes if code.label}
    columns = [name for name in PROCESSORS if name in held] + sorted(held - PROCESSORS.keys())
    members = [gpu for gpu in PROCESSORS.values() if not gpu.is_generic and held & {gpu.family, SPIRV}]
    kernels: dict[str, dict[str, int]] = {one.source: {} for root in survey.roots for one in survey.subjects(root)}
    bounds: dict[str, set[Bound]] = defaultdict(set)
    served: dict[str, str | None] = {}
    for name in dict.fromkeys([*columns, *(gpu.name for gpu in members)]):
        column = _column(survey, name)
        for source, needs in column.needs.items():
            bounds[source] |= needs
            if name in held and source not in column.lacking:
                kernels[source][name] = column.kernels[source]
        if not column.lacking and name != SPIRV and not name.endswith("-generic"):
            served[name] = _releases({releases.for_gpu(name)}.union(*column.needs.values()))
    rows = [CoverageRow(source, counts, _releases(bounds[source])) for source, counts in kernels.items()]
    in_order = [name for name in PROCESSORS if name in served] + sorted(served.keys() - PROCESSORS.keys())
    products = {name: products_of(name) for name in in_order}
    return Coverage(columns, rows, products, _releases(set().union(*bounds.values())), served)


def _column(survey: Survey, gpu: str) -> _Column:
    column = _Column(Counter(), defaultdict(set), set())
    for subject in (one for root in survey.roots for one in survey.subjects(root, Target(gpu))):
        fitting = selections(subject, Target(gpu)).values()
        needs = {bound for selection in fitting for bound in selection.bounds}
        if not fitting or releases.together([*needs, releases.for_gpu(gpu)]).is_impossible:
            column.lacking.add(subject.source)
        else:
            column.kernels[subject.source] += max(selection.kernels for selection in fitting)
            column.needs[subject.source] |= needs
    return column


def _releases(bounds: set[Bound]) -> str | None:
    return releases.together(bounds).releases if bounds else None
