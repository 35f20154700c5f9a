"""`check`: the mistakes in code objects and metadata."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress

from hsamd.api import files
from hsamd.api.entries import CodeObject, Entry
from hsamd.api.gpu_checking import verdicts
from hsamd.api.metadata_input import MetadataInput, is_metadata_alone, read_input
from hsamd.api.names import name_filter
from hsamd.api.scanning import Openable, Scan, Sources, as_scan, is_directory
from hsamd.checks import gpu_fit
from hsamd.checks.judging import judge_code_object, judge_metadata, put_in_words
from hsamd.checks.rules import RULES, Fault, Finding
from hsamd.schemas.document import Document, KeyPath, kernels_of, name_of
from hsamd.schemas.errors import (
    Error,
    InputError,
    TargetError,
    and_more,
    did_you_mean,
    located,
    no_kernel_matches,
    remark,
)
from hsamd.schemas.models import Metadata
from hsamd.schemas.products import parse_gpu
from hsamd.schemas.target import Target


def check(
    sources: Sources | Metadata | Document,
    *,
    target: str | None = None,
    kernel: str | None = None,
    gpu: str | Target | None = None,
    ignore: Collection[str] = (),
    on_verdict: Callable[[gpu_fit.Verdict], None] | None = None,
) -> list[Finding]:
    """Every finding in code objects, or in metadata alone. No finding has a rule named in `ignore`.

    With `gpu`, a library without code for that GPU is an error, and only the code that it would load is judged.
    `on_verdict` then hears of every library, fitting or not.
    """
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    for name in ignored - RULES.keys():
        raise InputError(f"there is no rule '{name}'{did_you_mean(name, list(RULES))}")
    judge = _Judge(kernel)
    if isinstance(sources, Metadata | dict):
        if gpu is not None:
            raise InputError("whether a GPU has code is a question for code objects, not for metadata alone")
        judge.metadata(read_input(sources), Target.parse(target) if target else None)
    else:
        scan = as_scan(sources, target)
        if gpu is not None:
            _check_for_gpu(scan, judge, gpu, on_verdict)
        for source in scan.sources if gpu is None else ():
            _check_source(scan, judge, source)
        scan.raise_unreported()
    if kernel is not None and judge.count and not judge.has_matched:
        raise no_kernel_matches(kernel)
    return [finding for finding in judge.findings if finding.rule not in ignored]


def _check_source(scan: Scan, judge: "_Judge", source: Openable) -> None:
    try:
        if not (isinstance(source, Entry) or is_directory(source)):
            source = files.read(source, may_map=True)
            if is_metadata_alone(source.data):
                return judge.metadata(read_input(source), scan.target)
    except Error as error:
        return scan.report(error)
    inner = Scan([source], scan.target, scan.report, scan.on_progress)
    judged_before = judge.count
    if passed_over := list(filter(None, inner.each(judge.entry, inner.entries()))):
        message = passed_over[0] + and_more(len(passed_over) - 1)
        if judge.count == judged_before:
            return scan.report(InputError(message))
        remark(message)


class _Judge:
    def __init__(self, glob: str | None) -> None:
        self.findings: list[Finding] = []
        self.count = 0
        self.matches = name_filter(glob)
        self.has_matched = glob is None

    def _add(self, faults: list[Fault], document: Document, source_of: Callable[[KeyPath], str]) -> None:
        self.count += 1
        self.has_matched = self.has_matched or any(self.matches(name_of(kernel)) for kernel in kernels_of(document))
        found = put_in_words(faults, document, source_of)
        self.findings += [finding for finding in found if finding.kernel is None or self.matches(finding.kernel)]

    def entry(self, entry: Entry) -> str | None:
        """Says why, if it is passed over."""
        version = entry.version
        if isinstance(entry, CodeObject) and version and version >= 2:
            with located(entry.source):
                self._add(*judge_code_object(entry.elf), lambda path: entry.source)
            return None
        self.count += version == 1
        what = "code object V1" if version else "not HSA code" if entry.kind == "elf" else entry.kind
        return f"{entry.source}: is {what}, for which there are no rules"

    def metadata(self, given: MetadataInput, wanted: Target | None) -> None:
        stated = given.document.get("amdhsa.target")
        with located(given.name):
            if wanted and isinstance(stated, str) and not wanted.describes(Target.parse(stated)):
                raise InputError(f"is for {Target.parse(stated)}, not {wanted}")
        if given.text and ".amdhsa_kernel" in given.text.text:
            remark(f"{given.name}: only its metadata was checked; assemble it to have its descriptors checked too")
        self._add(
            faults_in(given),
            given.document,
            lambda path: f"{given.name}:{given.line_of(path)}" if given.text else given.name,
        )


def _check_for_gpu(
    scan: Scan, judge: _Judge, gpu: str | Target, on_verdict: Callable[[gpu_fit.Verdict], None] | None
) -> None:
    asked = parse_gpu(gpu)
    devices = gpu_fit.devices(asked)

    def judge_if_it_fits(entry: Entry) -> None:
        if any(gpu_fit.rank(gpu_fit.Code(entry.target_id), device) is not None for device in devices):
            list(scan.each(judge.entry, [entry]))

    rule = gpu_fit.NO_CODE_FOR_GPU
    for source in scan.sources:
        for verdict in verdicts(scan, source, asked, judge_if_it_fits):
            if on_verdict:
                on_verdict(verdict)
            if not verdict.fits:
                judge.findings.append(Finding(rule.severity, rule.name, verdict.source, None, verdict.message))


def faults_in(given: MetadataInput) -> list[Fault]:
    """In an assembly file, the directives tell what the ELF header will say."""
    target = version = None
    if given.text and given.text.parts[0].excerpt.in_assembly:
        if stated := re.search(r'(?m)^[ \t]*\.amdgcn_target[ \t]+"(.*?)"', given.text.text):
            with suppress(TargetError):
                target = Target.parse(stated[1])
        if stated := re.search(r"(?m)^[ \t]*\.amdhsa_code_object_version[ \t]+(\d)\b", given.text.text):
            version = int(stated[1])
    return judge_metadata(given.document, target, version)
