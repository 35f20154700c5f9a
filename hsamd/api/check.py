"""`check`: the mistakes in code objects and metadata, and whether they run on a GPU."""

from collections.abc import Callable, Collection

from hsamd.analysis.names import name_filter
from hsamd.api.scan import Sources, start_pass
from hsamd.checks import gpu_fit
from hsamd.checks.libraries import verdicts
from hsamd.checks.payloads import Checker, Result, why_no_rules
from hsamd.codeobj.containers.payload import Payload
from hsamd.io.metadata_input import read_input
from hsamd.io.parallel import parallel_map
from hsamd.io.scan import METADATA_FILES, ScanPass, only
from hsamd.schemas.errors import InputError, did_you_mean, located, no_kernel_matches
from hsamd.schemas.findings import RULES, Finding
from hsamd.schemas.gpu.target import Target, parse_gpu
from hsamd.schemas.metadata.document import Document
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
    with start_pass([] if isinstance(sources, Metadata | dict) else sources, target) as scan:
        checker = Checker(None if kernel is None else name_filter(kernel), scan.target)
        if isinstance(sources, Metadata | dict):
            if gpu is not None:
                raise InputError("whether a GPU has code is a question for code objects, not for metadata alone")
            with located((given := read_input(sources)).name):
                results = [checker.check_metadata(given)]
        elif gpu is None:
            results = list(parallel_map(scan, checker.check, only(scan.items(also=METADATA_FILES), why_no_rules)))
        else:
            results, misses = _check_for_gpu(scan, checker, parse_gpu(gpu), on_verdict)
    if results and not any(result.has_match for result in results):
        raise no_kernel_matches(kernel)
    findings = [*(finding for result in results for finding in result.findings), *misses]
    return [finding for finding in findings if finding.rule not in ignored]


def _check_for_gpu(
    scan: ScanPass, checker: Checker, gpu: Target, on_verdict: Callable[[gpu_fit.Verdict], None] | None
) -> tuple[list[Result], list[Finding]]:
    """What is wrong with the code that fits, and the libraries that do not."""
    devices, results, misses = gpu_fit.devices(gpu), [], []

    def check_if_it_fits(code: Payload) -> None:
        fits = any(gpu_fit.rank(gpu_fit.Code(code.target), device) is not None for device in devices)
        if fits and not why_no_rules(code):
            results.append(checker.check(code))

    for source in scan.sources:
        for verdict in verdicts(scan, source, gpu, check_if_it_fits):
            if on_verdict:
                on_verdict(verdict)
            if not verdict.fits:
                misses.append(gpu_fit.NO_CODE_FOR_GPU.at((), verdict.message)._replace(source=verdict.source))
    return results, misses


def check_gpu(sources: Sources, gpu: str | Target) -> list[gpu_fit.Verdict]:
    """For each library, whether all its bundles have code for `gpu`, a target ID or a product name.

    The code objects outside bundles under one source are alternatives, and get one verdict together.
    """
    device = parse_gpu(gpu)
    with start_pass(sources) as scan:
        return [verdict for source in scan.sources for verdict in verdicts(scan, source, device, lambda code: None)]
