"""Checking what a scan finds, for the kernels that a filter keeps."""

from collections.abc import Callable
from typing import NamedTuple

from hsamd.checks.runner import Checked, check_code_object, check_input
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.io.metadata_input import MetadataInput, read_payload
from hsamd.schemas.errors import InputError, remark
from hsamd.schemas.findings import Finding
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import KeyPath, kernels_of, name_of


class Result(NamedTuple):
    findings: list[Finding]
    has_match: bool
    """Whether the filter keeps a kernel, if there is a filter."""


def why_no_rules(payload: Payload) -> str | None:
    if payload.type not in KINDS or (payload.version or 0) >= 2:
        return None
    what = "code object V1" if payload.version else "not HSA code" if payload.is_code_object else KINDS[payload.type]
    return f"is {what}, for which there are no rules"


class Checker(NamedTuple):
    matches: Callable[[str], bool] | None = None
    target: Target | None = None

    def check(self, payload: Payload) -> Result:
        if payload.is_code_object:
            return self._result(check_code_object(payload.elf), lambda path: payload.source)
        return self.check_metadata(read_payload(payload))

    def check_metadata(self, given: MetadataInput) -> Result:
        stated = given.document.get("amdhsa.target")
        if self.target and isinstance(stated, str) and not self.target.describes(Target.parse(stated)):
            raise InputError(f"is for {Target.parse(stated)}, not {self.target}")
        if given.text and ".amdhsa_kernel" in given.text.text:
            remark(f"{given.name}: only its metadata was checked; assemble it to have its descriptors checked too")
        return self._result(
            check_input(given), lambda path: f"{given.name}:{given.line_of(path)}" if given.text else given.name
        )

    def _result(self, checked: Checked, source_of: Callable[[KeyPath], str]) -> Result:
        findings, matches = list(checked.located(source_of)), self.matches
        if matches is None:
            return Result(findings, True)
        kept = [finding for finding in findings if finding.kernel is None or matches(finding.kernel)]
        return Result(kept, any(matches(name_of(kernel)) for kernel in kernels_of(checked.document)))
