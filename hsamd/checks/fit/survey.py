"""All that some `PATH`s hold, and the verdicts on it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from hsamd.checks.fit.advice import listed
from hsamd.checks.fit.choice import devices, rank
from hsamd.checks.fit.code import Code
from hsamd.checks.fit.holdings import File, Folder, Found, find
from hsamd.checks.fit.kpacks import Archives
from hsamd.checks.fit.subjects import Subject, Subjects, binaries_without_host, loose_subject
from hsamd.checks.fit.verdicts import Verdict, judge, judge_each_target, selections
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import FileType
from hsamd.io.filters import TargetFilter
from hsamd.io.parallel import parallel_map
from hsamd.io.scan import Openable, ScanPass, name_of_source
from hsamd.schemas.findings import Finding, declare
from hsamd.schemas.gpu.releases import Release
from hsamd.schemas.gpu.target import Target

LOOSE_CODE = declare("loose-code", "warning")
Inspector = Callable[[Payload, Code], tuple[list[Finding], str | None]]
"""It gives a payload's findings, and the reason if one of them keeps it from running."""


class Survey:
    def __init__(self, scan: ScanPass, inspect: Inspector, *, reads_code: bool = False) -> None:
        self._scan, self._reads_code = scan, reads_code
        self.findings: list[Finding] = []
        # A verdict needs every bundle, also those with nothing for the scan's targets.
        targets, scan.targets = scan.targets, TargetFilter()
        self.roots = [self._read(source, inspect) for source in scan.sources]
        archives = Archives(self.roots, self._read)
        self._subjects = {root: Subjects(root, archives) for root in self.roots}
        self._without_host = list(binaries_without_host(self.roots, archives))
        self.codes = [code for root in self.roots for subject in self.subjects(root) for code in subject.codes]
        scan.targets = targets

    def _read(self, source: Openable, inspect: Inspector | None = None) -> Folder:
        root = Folder(name_of_source(source))
        items = self._scan.items([source], also=[FileType.KPACK_REFERENCE, FileType.EMPTY_BUNDLE])
        look = partial(_look, root.source, inspect)
        for found, findings in parallel_map(self._scan, look, items, reads_code=self._reads_code):
            root.add(found)
            self.findings += findings
        return root

    def _split(self, root: Folder, processor: str | None) -> tuple[list[Subject], list[File]]:
        subjects, loose = self._subjects[root].for_gpu(processor)
        return subjects + [subject for home, subject in self._without_host if home is root], loose

    def subjects(self, root: Folder, gpu: Target | None = None) -> list[Subject]:
        """Loose code is one of them if some of it fits, or if nothing else under the `PATH` does."""
        subjects, loose = self._split(root, gpu and gpu.processor)
        if loose:
            rest = loose_subject(root.source, loose)
            if not gpu or selections(rest, gpu) or not any(selections(subject, gpu) for subject in subjects):
                subjects.append(rest)
        return subjects

    def verdicts(self, gpus: list[Target], release: Release | None) -> Iterator[Verdict]:
        for root in self.roots:
            for gpu in gpus:
                yield from (judge(subject, gpu, release) for subject in self.subjects(root, gpu))
            if release and not gpus:
                yield from (one for subject in self.subjects(root) for one in judge_each_target(subject, release))

    def stray_code(self, gpus: list[Target]) -> Iterator[Finding]:
        """A warning for each file that fits none of them and need not, under a `PATH` where something else fits."""
        for root, gpu in product(self.roots, gpus):
            if not any(selections(subject, gpu) for subject in self.subjects(root, gpu)):
                continue
            loose = set(self._split(root, gpu.processor)[1])
            for file in root.all_files():
                own = (code for code in file.bare if any(rank(code.label, one) is not None for one in devices(gpu)))
                fault = next((code.fault for code in own if code.fault and not file.place.is_host), None)
                if fault or (file in loose and not any(selections(loose_subject("", [file]), one) for one in gpus)):
                    message = fault or f"holds code for {listed(file.bare)}, which {gpu} does not run"
                    yield LOOSE_CODE.at((), message)._replace(source=file.place.source)


def _look(root: str, inspect: Inspector | None, payload: Payload) -> tuple[Found, list[Finding]]:
    found = find(payload, root)
    if not (inspect and isinstance(code := found.content, Code)):
        return found, []
    findings, fault = inspect(payload, code)
    return found._replace(
        content=code._replace(fault=code.fault or fault, is_stuck=bool(fault and not code.fault))
    ), findings
