"""The answer for one library or set, one GPU and one release."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hsamd.checks.fit.advice import advise, listed
from hsamd.checks.fit.choice import GFX1250_A0, choose, devices, has_one_dash, is_seen, why_not
from hsamd.checks.fit.code import SPIRV, WITH_REVISIONS, Code
from hsamd.checks.fit.subjects import Subject
from hsamd.schemas.display import counted
from hsamd.schemas.findings import Finding, declare
from hsamd.schemas.gpu import releases
from hsamd.schemas.gpu.releases import Bound, Release, spell
from hsamd.schemas.gpu.table import PROCESSORS
from hsamd.schemas.gpu.target import Target

NO_CODE_FOR_GPU = declare("no-code-for-gpu", "error")
WRONG_ROCM = declare("rocm-release", "error")
_FAR_FEWER = 0.5


class Verdict(NamedTuple):
    source: str
    fits: bool | None
    """None if it cannot be told whether the release that was asked for loads it."""
    message: str
    gpu: str = ""
    kernels: int = 0
    """In the code that the GPU is given."""
    rocm: str | None = None
    """The releases that are known to load it on this GPU, such as `6.2 to 6.4`."""
    rule: str | None = None
    """The one that it breaks."""

    def as_finding(self) -> Finding:
        rule = self.rule or ("fits" if self.fits else "cannot-tell")
        return Finding("error" if self.rule else "note", rule, self.source, None, self.message)


class Selection(NamedTuple):
    """What a device is given."""

    codes: list[Code]
    bounds: list[Bound]
    """Those of the library and the code, but not the GPU's own."""

    @property
    def kernels(self) -> int:
        return sum(code.kernels for code in self.codes)


def select(subject: Subject, device: Target, release: Release | None = None) -> Selection | None:
    """None if it does not fit."""
    bundles, is_old = subject.bundles(device), bool(release and releases.ONE_DASH.admits(release))
    chosen = [code for bundle in bundles if (code := choose(bundle, device, prefers_one_dash=is_old))]
    codes = [code for code in chosen if not why_not(code, device)]
    if not codes or (subject.needs_all and len(codes) < len(bundles)) or any(code.is_stuck for code in chosen):
        return None
    return Selection(codes, _bounds(subject, codes))


def _bounds(subject: Subject, codes: Sequence[Code]) -> list[Bound]:
    bounds = [*subject.bounds, *dict.fromkeys(bound for code in codes for bound in code.bounds)]
    if any(map(has_one_dash, codes)):
        bounds.append(releases.ONE_DASH)
    return bounds


def selections(subject: Subject, asked: Target, release: Release | None = None) -> dict[Target, Selection]:
    """For each setting of the GPU that fits."""
    return {device: found for device in devices(asked) if (found := select(subject, device, release))}


def judge(subject: Subject, asked: Target, release: Release | None) -> Verdict:
    fitting = selections(subject, asked, release)
    if not fitting:
        return Verdict(subject.source, False, _explain_miss(subject, asked), str(asked), rule=NO_CODE_FOR_GPU.name)
    fullest = max(fitting.values(), key=lambda selection: (selection.kernels, len(selection.codes)))
    chosen = {code for selection in fitting.values() for code in selection.codes}
    count = len(fullest.codes)
    if subject.needs_all:
        extent = "its one bundle" if count == 1 else f"all {count} bundles"
    else:
        extent = f"{count:,} of {len(subject.codes):,} {subject.noun}"
    message = f"fits {asked}: {extent}, with {listed(chosen)}"
    if any(code.label and code.label.processor == SPIRV for code in chosen):
        message += ", which is SPIR-V that HIP compiles as it loads"
    else:
        message += f"; {_kernel_count(subject, fullest.kernels)}"
    if asked.processor in WITH_REVISIONS and any(code.needs_b0 for code in chosen):
        message += "; it is built for revision B0, and does not run on A0"
    if len(fitting) < len(devices(asked)):
        message += f"; the GPU must be set to {_needed_settings(asked, list(fitting))}"
    bounds = [
        *dict.fromkeys(bound for one in fitting.values() for bound in one.bounds),
        releases.for_gpu(asked.processor),
    ]
    return _with_releases(Verdict(subject.source, True, message, str(asked), fullest.kernels), bounds, release)


def judge_each_target(subject: Subject, release: Release) -> Iterator[Verdict]:
    """With no GPU named, the release must load all the code that there is."""
    if subject.absence:
        yield Verdict(subject.source, False, subject.absence, rule=NO_CODE_FOR_GPU.name)
    for processor in sorted({code.label.processor if code.label else "" for code in subject.codes}):
        codes = [code for code in subject.codes if (code.label.processor if code.label else "") == processor]
        if causes := [cause for code in codes if (cause := _why_never(code))]:
            message = f"no release loads its code for {listed(codes)}: it {causes[0]}"
            yield Verdict(subject.source, False, message, processor, rule=WRONG_ROCM.name)
            continue
        gpu = PROCESSORS.get(processor)
        bounds = _bounds(subject, codes)
        if processor != SPIRV and not (gpu and gpu.is_generic):
            bounds.append(releases.for_gpu(processor))
        message = f"fits {processor}: {counted(len(codes), 'code object')}"
        kernels = max(_kernels_by_target(codes).values())
        yield _with_releases(Verdict(subject.source, True, message, processor, kernels), bounds, release)


def _why_never(code: Code) -> str | None:
    if not is_seen(code):
        return f"has the ID {code.id}, which HIP passes over"
    causes = [why_not(code, device) for device in devices(code.label)] if code.label else [code.fault]
    return causes[0] if all(causes) else None


def _with_releases(verdict: Verdict, bounds: list[Bound], release: Release | None) -> Verdict:
    both = releases.together(bounds)
    verdict = verdict._replace(rocm=both.releases)
    if both.is_impossible:
        newer, older = max(bounds, key=lambda one: one.earliest), min(bounds, key=lambda one: one.latest)
        message = f"no ROCm release loads it for {verdict.gpu}: {newer}, but only {older}"
        return verdict._replace(fits=False, message=message, rule=WRONG_ROCM.name)
    if release is None or (answer := both.admits(release)):
        return verdict._replace(message=f"{verdict.message}; {_which_releases(both, bounds)}")
    causes = "; ".join(str(bound) for bound in bounds if bound.admits(release) is answer)
    if answer is None:
        causes = "it is newer than any that hsamd knows" if release > releases.NEWEST else causes
        message = f"cannot tell whether ROCm {spell(release)} loads it for {verdict.gpu}: {causes}"
        return verdict._replace(fits=None, message=message)
    message = f"ROCm {spell(release)} cannot load it for {verdict.gpu}: {causes}"
    return verdict._replace(fits=False, message=message, rule=WRONG_ROCM.name)


def _which_releases(both: Bound, bounds: list[Bound]) -> str:
    if both.releases is None:
        return f"hsamd cannot tell which ROCm loads it: {max(bounds, key=lambda bound: bound.first)}"
    is_unsure = releases.OLDEST <= both.earliest < both.first
    return f"ROCm {both.releases}" + (f", and perhaps from {spell(both.earliest)} on" if is_unsure else "")


def _kernels_by_target(codes: Sequence[Code]) -> Counter[Target | None]:
    counts = Counter[Target | None]()
    for code in codes:
        counts[code.label] += code.kernels
    return counts


def _kernel_count(subject: Subject, kernels: int) -> str:
    ((richest, most),) = _kernels_by_target(subject.codes).most_common(1)
    far_fewer = f", far fewer than the {most:,} for {richest}" if kernels < _FAR_FEWER * most else ""
    return counted(kernels, "kernel") + far_fewer


def _needed_settings(asked: Target, fitting: list[Target]) -> str:
    common = set.intersection(*(set(device.features.items()) for device in fitting)) - set(asked.features.items())
    return " and ".join(f"{name}{'+' if on else '-'}" for name, on in sorted(common)) or " or ".join(map(str, fitting))


def _explain_miss(subject: Subject, asked: Target) -> str:
    if subject.absence:
        return f"{subject.absence}; install {subject.to_install} for {asked.processor}"
    by_device = {device: subject.bundles(device) for device in devices(asked)}
    chosen = {device: [choose(bundle, device) for bundle in bundles] for device, bundles in by_device.items()}
    for device, codes in chosen.items():
        for code in filter(None, codes):
            if cause := why_not(code, device):
                rebuild = f". Rebuild with --offload-arch={asked}" if device.processor == GFX1250_A0 else ""
                return f"the code for {asked} does not run: it {cause}{rebuild}"
    held = subject.codes
    if subject.needs_all:
        bundles = next(iter(by_device.values()))
        lacking = [bundle for bundle, *codes in zip(bundles, *chosen.values(), strict=True) if not any(codes)]
        if not lacking:
            return f"no one setting of {asked} suits all its bundles, which hold {listed(held)}; rebuild them alike"
        extent = "its one bundle" if len(bundles) == 1 else f"{len(lacking)} of its {len(bundles)} bundles"
        held = [code for bundle in lacking for code in bundle] or held
        message = f"no code for {asked} in {extent}"
    else:
        message = f"0 of {len(held):,} {subject.noun} fit {asked}"
    if subject.codes is held and any(choose(held, device) for device in by_device):
        return f"{message}; there is code for {listed(held)}, but not in every place where HIP looks for it"
    advice = advise(asked, held, lambda gpu: bool(selections(subject, gpu)))
    return f"{message}; there is code for {listed(held)}. {advice}"
