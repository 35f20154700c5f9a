"""`check`: the mistakes in code objects and metadata, and whether they run on a GPU."""

from collections.abc import Callable, Collection

from hsamd.api.scan import Sources, start_pass
from hsamd.checks import gpu_fit
from hsamd.checks.libraries import verdicts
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
from hsamd.schemas.gpu.target import Target, parse_gpu
from hsamd.schemas.metadata.document import Document
from hsamd.schemas.metadata.models import Metadata


def check(
    sources: Sources | Metadata | Document,
    *,
    target: Targets = None,
    kernel: Globs = None,
    gpu: Targets = None,
    ignore: Collection[str] = (),
    code: bool = True,
    waits: bool = False,
    on_verdict: Callable[[gpu_fit.Verdict], None] | None = None,
) -> list[Finding]:
    """Every finding in code objects, or in metadata alone. No finding has a rule named in `ignore`.

    `code=False` leaves out the rules on machine code. `waits` adds the one on loads that are not waited for.

    With `gpu`, a library without code for one of those GPUs is an error, and only the code that they would load is
    checked. `on_verdict` then hears of every library and GPU, fitting or not. No filter changes a verdict.
    """
    if waits and not code:
        raise InputError("waits are checked in the machine code, which was to be left out")
    ignored = set(words_in(ignore))
    for name in ignored - RULES.keys():
        raise InputError(f"there is no rule '{name}'{did_you_mean(name, list(RULES))}")
    with start_pass([] if isinstance(sources, Metadata | dict) else sources, target, kernel) as scan:
        scan.sources, scan.is_gate, checker = (
            at_least_one(scan.sources),
            True,
            Checker(scan.kernels, code=code, waits=waits),
        )

        scan.assembles = True

        def check_one(payload: Payload) -> list[Finding]:
            if payload.is_code_object:
                return checker.check(payload)
            if isinstance(payload, UnassembledFile):
                return checker.check_block(payload, scan.targets)
            return checker.check_metadata(read_payload(payload), scan.targets)

        if isinstance(sources, Metadata | dict):
            if gpu is not None:
                raise InputError("whether a GPU has code is a question for code objects, not for metadata alone")
            with located((given := read_input(sources)).name):
                findings = checker.check_metadata(given, scan.targets)
        elif gpu is None:
            items = scan.items(also=METADATA_FILES, why_not=why_no_rules)
            findings = [finding for found in parallel_map(scan, check_one, items, reads_code=code) for finding in found]
        else:
            findings = _check_for_gpus(scan, checker, _gpus(gpu), on_verdict)
    return [finding for finding in findings if finding.rule not in ignored]


def _check_for_gpus(
    scan: ScanPass, checker: Checker, gpus: list[Target], on_verdict: Callable[[gpu_fit.Verdict], None] | None
) -> list[Finding]:
    """What is wrong with the code that fits, and then the libraries that do not."""
    devices, findings, misses = [device for gpu in gpus for device in gpu_fit.devices(gpu)], [], []
    # A verdict needs every bundle, also those with nothing for the targets.
    targets, scan.targets = scan.targets, TargetFilter()

    def check_if_it_fits(code: Payload) -> None:
        fits = any(gpu_fit.rank(gpu_fit.Code(code.target), device) is not None for device in devices)
        if targets.keeps(code.target) and fits and not why_no_rules(code):
            findings.extend(checker.check(code))

    for source in scan.sources:
        for verdict in verdicts(scan, source, gpus, check_if_it_fits):
            if on_verdict:
                on_verdict(verdict)
            if not verdict.fits:
                misses.append(gpu_fit.NO_CODE_FOR_GPU.at((), verdict.message)._replace(source=verdict.source))
    # Where there is no code for the GPU, that is the answer, and not that a filter matches none of it.
    scan.targets, scan.may_match_nothing = targets, bool(misses)
    return findings + misses


def _gpus(given: Targets) -> list[Target]:
    gpus = list(dict.fromkeys(map(parse_gpu, words_in(given))))
    if not gpus:
        raise InputError("name at least one GPU")
    return gpus


def check_gpu(sources: Sources, gpu: Targets) -> list[gpu_fit.Verdict]:
    """For each library and GPU, whether all its bundles have code for it. `gpu` has target IDs or product names.

    The code objects outside bundles under one source are alternatives, and get one verdict together.
    """
    gpus = _gpus(gpu)
    with start_pass(sources) as scan:
        scan.sources, scan.targets = at_least_one(scan.sources), TargetFilter()
        return [verdict for source in scan.sources for verdict in verdicts(scan, source, gpus, lambda code: None)]
