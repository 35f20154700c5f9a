"""`check`: the mistakes in code objects and metadata."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeGuard

from hsamd.analysis.names import name_filter
from hsamd.api.check_gpu import verdicts
from hsamd.api.entries import CodeObject, Entry
from hsamd.checks import gpu_fit
from hsamd.checks.rules import RULES, Fault, Finding
from hsamd.checks.runner import judge_code_object, judge_metadata, put_in_words
from hsamd.io.metadata_input import MetadataInput, read_input, without_text
from hsamd.io.parallel import spread
from hsamd.io.scan import Scan, Sources, as_scan
from hsamd.schemas.errors import (
    InputError,
    TargetError,
    and_more,
    did_you_mean,
    located,
    no_kernel_matches,
    remark,
)
from hsamd.schemas.gpu.products import parse_gpu
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document, KeyPath, kernels_of, name_of
from hsamd.schemas.metadata.models import Metadata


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
    misses: list[Finding] = []
    if isinstance(sources, Metadata | dict):
        if gpu is not None:
            raise InputError("whether a GPU has code is a question for code objects, not for metadata alone")
        results = [_judge_text(read_input(sources), Target.parse(target) if target else None, kernel)]
    else:
        scan = as_scan(sources, target)
        results, misses = (_check(scan, kernel), []) if gpu is None else _check_for_gpu(scan, kernel, gpu, on_verdict)
        scan.raise_unreported()
    if results and not any(result.has_match for result in results):
        raise no_kernel_matches(kernel)
    findings = [*(finding for result in results for finding in result.findings), *misses]
    return [finding for finding in findings if finding.rule not in ignored]


class _Result(NamedTuple):
    findings: list[Finding]
    has_match: bool
    """Whether a kernel matches the glob, if there is one."""


def _check(scan: Scan, glob: str | None) -> list[_Result]:
    texts: list[_Result] = []
    passed_over: list[str] = []
    versions: set[int | None] = set()

    def sort(entry: Entry) -> CodeObject | None:
        versions.add(entry.version)
        if has_rules(entry):
            return entry
        what = "code object V1" if entry.version else "not HSA code" if entry.kind == "elf" else entry.kind
        passed_over.append(f"{entry.source}: is {what}, for which there are no rules")
        return None

    entries = without_text(scan, lambda given: texts.append(_judge_text(given, scan.target, glob))).entries()
    results = list(spread(scan, partial(judge_code, glob=glob), filter(None, scan.each(sort, entries))))
    if passed_over:
        message = passed_over[0] + and_more(len(passed_over) - 1)
        if any(versions) or texts:
            remark(message)
        else:
            scan.report(InputError(message))
    return results + texts


def _check_for_gpu(
    scan: Scan, glob: str | None, gpu: str | Target, on_verdict: Callable[[gpu_fit.Verdict], None] | None
) -> tuple[list[_Result], list[Finding]]:
    """What is wrong with the code that fits, and the libraries that do not."""
    asked, rule = parse_gpu(gpu), gpu_fit.NO_CODE_FOR_GPU
    devices = gpu_fit.devices(asked)
    results: list[_Result] = []
    misses = []

    def judge_if_it_fits(entry: Entry) -> None:
        fits = any(gpu_fit.rank(gpu_fit.Code(entry.target_id), device) is not None for device in devices)
        if fits and has_rules(entry):
            results.extend(scan.each(partial(judge_code, glob=glob), [entry]))

    for source in scan.sources:
        for verdict in verdicts(scan, source, asked, judge_if_it_fits):
            if on_verdict:
                on_verdict(verdict)
            if not verdict.fits:
                misses.append(Finding(rule.severity, rule.name, verdict.source, None, verdict.message))
    return results, misses


def has_rules(entry: Entry) -> TypeGuard[CodeObject]:
    return isinstance(entry, CodeObject) and (entry.version or 0) >= 2


def judge_code(code_object: CodeObject, glob: str | None) -> _Result:
    with located(code_object.source):
        return _result(*judge_code_object(code_object.elf), lambda path: code_object.source, glob)


def _judge_text(given: MetadataInput, wanted: Target | None, glob: str | None) -> _Result:
    stated = given.document.get("amdhsa.target")
    with located(given.name):
        if wanted and isinstance(stated, str) and not wanted.describes(Target.parse(stated)):
            raise InputError(f"is for {Target.parse(stated)}, not {wanted}")
    if given.text and ".amdhsa_kernel" in given.text.text:
        remark(f"{given.name}: only its metadata was checked; assemble it to have its descriptors checked too")

    def source_of(path: KeyPath) -> str:
        return f"{given.name}:{given.line_of(path)}" if given.text else given.name

    return _result(faults_in(given), given.document, source_of, glob)


def _result(faults: list[Fault], document: Document, source_of: Callable[[KeyPath], str], glob: str | None) -> _Result:
    matches = name_filter(glob)
    found = put_in_words(faults, document, source_of)
    return _Result(
        [finding for finding in found if finding.kernel is None or matches(finding.kernel)],
        glob is None or any(matches(name_of(kernel)) for kernel in kernels_of(document)),
    )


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
