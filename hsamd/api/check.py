"""`check`: the mistakes in code objects and metadata, and whether they run on a GPU."""

from collections.abc import Callable, Collection

from hsamd.api.scan import Sources, start_pass
from hsamd.checks.fit.choice import devices, rank
from hsamd.checks.fit.code import Code
from hsamd.checks.fit.survey import Survey
from hsamd.checks.fit.verdicts import Verdict
from hsamd.checks.payloads import Checker, why_no_rules
from hsamd.codeobj.containers.payload import Payload
from hsamd.io.assembly_input import UnassembledFile
from hsamd.io.filters import Globs, TargetFilter, Targets, words_in
from hsamd.io.inputs import at_least_one
from hsamd.io.metadata_input import read_input, read_payload
from hsamd.io.parallel import parallel_map
from hsamd.io.scan import METADATA_FILES, ScanPass
from hsamd.schemas.errors import InputError, did_you_mean, located
from hsamd.schemas.findings import RULES, Finding
from hsamd.schemas.gpu.releases import parse_release
from hsamd.schemas.gpu.target import Target, parse_gpu
from hsamd.schemas.metadata.document import Document
from hsamd.schemas.metadata.models import Metadata


def check(
    sources: Sources | Metadata | Document,
    *,
    target: Targets = None,
    kernel: Globs = None,
    gpu: Targets = None,
    rocm: str | None = None,
    ignore: Collection[str] = (),
    code: bool = True,
    waits: bool = False,
    on_verdict: Callable[[Verdict], None] | None = None,
) -> list[Finding]:
    """Every finding in code objects, or in metadata alone. No finding has a rule named in `ignore`.

    `code=False` leaves out the rules on machine code. `waits` adds the one on loads that are not waited for.

    With `gpu`, a library without code for one of those GPUs is an error, and only the code that they would load is
    checked. With `rocm`, so is one that this release cannot load; if that is not known, it raises `InputError`.
    `on_verdict` then hears of every library and GPU, fitting or not. No filter changes a verdict on a `gpu`.
    """
    if waits and not code:
        raise InputError("waits are checked in the machine code, which was to be left out")
    ignored = set(words_in(ignore))
    if unknown := ignored - RULES.keys():
        name = min(unknown)
        raise InputError(f"there is no rule '{name}'{did_you_mean(name, list(RULES))}")
    with start_pass([] if isinstance(sources, Metadata | dict) else sources, target, kernel) as scan:
        scan.sources, scan.is_gate, scan.assembles = at_least_one(scan.sources), True, True
        checker = Checker(scan.kernels, code=code, waits=waits)

        def check_one(payload: Payload) -> list[Finding]:
            if payload.is_code_object:
                return checker.check(payload)
            if isinstance(payload, UnassembledFile):
                return checker.check_block(payload, scan.targets)
            return checker.check_metadata(read_payload(payload), scan.targets)

        if isinstance(sources, Metadata | dict):
            if gpu is not None or rocm is not None:
                raise InputError("whether it runs is a question for code objects, not for metadata alone")
            with located((given := read_input(sources)).name):
                findings = checker.check_metadata(given, scan.targets)
        elif gpu is None and rocm is None:
            items = scan.items(also=METADATA_FILES, why_not=why_no_rules)
            findings = [finding for found in parallel_map(scan, check_one, items, reads_code=code) for finding in found]
        else:
            findings, verdicts = _judge(scan, checker, gpu, rocm)
            for verdict in verdicts:
                if on_verdict:
                    on_verdict(verdict)
                if verdict.fits is None:
                    scan.report(InputError(f"{verdict.source}: {verdict.message}"))
                elif not verdict.fits:
                    findings.append(verdict.as_finding())
    return [finding for finding in findings if finding.rule not in ignored]


def _gpus(given: Targets) -> list[Target]:
    gpus = list(dict.fromkeys(map(parse_gpu, words_in(given))))
    if not gpus:
        raise InputError("name at least one GPU")
    return gpus


def _judge(scan: ScanPass, checker: Checker, gpu: Targets, rocm: str | None) -> tuple[list[Finding], list[Verdict]]:
    """What is wrong with the code that the GPUs would load, and the verdicts."""
    gpus, release = [] if gpu is None else _gpus(gpu), None if rocm is None else parse_release(rocm)
    settings, targets = [device for one in gpus for device in devices(one)], scan.targets

    def inspect(payload: Payload, code: Code) -> tuple[list[Finding], str | None]:
        is_loaded = not gpus or any(rank(code.label, device) is not None for device in settings)
        if not is_loaded:
            return [], None
        found, fault = checker.check_for_launch(payload)
        return found if targets.keeps(payload.target) else [], fault

    survey = Survey(scan, inspect, reads_code=checker.code)
    for code in survey.codes:  # A child process cannot tell the filter what it matched.
        targets.keeps(code.target)
    findings = [*survey.findings, *survey.stray_code(gpus)]
    verdicts = list(survey.verdicts(gpus, release))
    if targets and not gpus:
        verdicts = [one for one in verdicts if not one.gpu or any(one.gpu == t.processor for t in targets.targets)]
    # Where there is no code for the GPU, that is the answer, and not that a filter matches none of it.
    scan.may_match_nothing = not all(verdict.fits for verdict in verdicts)
    return findings, verdicts


def check_gpu(sources: Sources, gpu: Targets, *, rocm: str | None = None) -> list[Verdict]:
    """For each library and GPU, whether its code can load and launch there. `gpu` has target IDs or product names.

    Files and folders that are named after GPUs are alternatives, and get one verdict together. So does loose code.
    """
    with start_pass(sources) as scan:
        scan.sources, scan.targets = at_least_one(scan.sources), TargetFilter()
        _, verdicts = _judge(scan, Checker(scan.kernels, code=False), gpu or [], rocm)
    return verdicts
