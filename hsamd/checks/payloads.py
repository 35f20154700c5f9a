"""Checking what a scan finds, for the kernels that a filter keeps."""

from collections.abc import Callable

from hsamd.checks import rules_on_code  # noqa: F401  (so that `--ignore` knows them)
from hsamd.checks.entry_rules import check_entry
from hsamd.checks.kernel_rules import CodeCheck
from hsamd.checks.runner import Checked, check_code_object, check_input
from hsamd.checks.text_rules import check_text
from hsamd.checks.triton_rules import check_triton
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.codeobj.kernel import Program
from hsamd.io.assembly_input import AssembledFile, UnassembledFile
from hsamd.io.filters import KernelFilter, TargetFilter
from hsamd.io.metadata_input import MetadataInput, read_block, read_payload
from hsamd.schemas.errors import AssemblyError, InputError, remark
from hsamd.schemas.findings import Finding
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import KeyPath, kernels_of, name_of

_STOP_A_LAUNCH = frozenset(
    [
        "unreadable-note",
        "triton-lds-limit",
        "no-triton-json",
        "kernel-symbol",
        "lds-limit",
        "vgpr-limit",
        "wave-size",
        "workgroup-size",
        "required-workgroup-size",
    ]
)


def why_no_rules(payload: Payload) -> str | None:
    if payload.type not in KINDS or (payload.version or 0) >= 2:
        return None
    what = "code object V1" if payload.version else "not HSA code" if payload.is_code_object else KINDS[payload.type]
    return f"is {what}, for which there are no rules"


class Checker:
    def __init__(self, kernels: KernelFilter, *, code: bool = True, waits: bool = False) -> None:
        self.kernels, self.code, self.waits = kernels, code, waits
        self._unread: set[str] = set()

    def check(self, payload: Payload) -> list[Finding]:
        return self.check_for_launch(payload)[0]

    def check_for_launch(self, payload: Payload) -> tuple[list[Finding], str | None]:
        """The findings, and why it cannot run if that is so, whichever kernel is the cause."""
        if why_no_rules(payload):
            return [], None
        checked = check_code_object(payload.elf, self._code_check if self.code else None)
        checked.findings.extend([*check_entry(payload), *check_triton(payload, checked.document)])
        fatal = Checked([finding for finding in checked.findings if finding.rule in _STOP_A_LAUNCH], checked.document)
        first = next(fatal.located(str), None)
        fault = first and f"has the error {first.rule}" + (f" in kernel {first.kernel}" if first.kernel else "")
        return self._shown(payload, checked), fault

    def _shown(self, payload: Payload, checked: Checked) -> list[Finding]:
        if isinstance(payload, AssembledFile) and checked.document and (given := read_payload(payload)).text:
            checked.findings.extend(check_text(given.text))
            findings = self._kept(checked, lambda path: f"{given.name}:{given.line_of(path)}" if path else given.name)
        else:
            findings = self._kept(checked, lambda path: payload.source)
        return payload.with_lines(findings) if isinstance(payload, AssembledFile) else findings

    def _code_check(self, program: Program) -> CodeCheck | None:
        from hsamd.checks.code_rules import CodeChecker
        from hsamd.codeobj.isa.table import decodable_gpus

        gpu = program.elf.target.processor
        if gpu in decodable_gpus():
            return CodeChecker(program, self.kernels.keeps, self.waits).check
        if gpu not in self._unread and program.elf.kernel_symbols:
            remark(f"the machine code for {gpu} was not read: hsamd does not know that GPU's instructions")
            self._unread.add(gpu)
        return None

    def check_block(self, file: UnassembledFile, targets: TargetFilter) -> list[Finding]:
        """What the assembler refuses must not pass. If the metadata has an error, our findings say more than it."""
        findings = self._check_alone(read_block(file), targets)
        if self.code and isinstance(file.cause, AssemblyError) and all(one.severity != "error" for one in findings):
            raise file.cause
        remark(f"{file.source}: only its metadata was checked: {file.cause}")
        return findings

    def check_metadata(self, given: MetadataInput, targets: TargetFilter) -> list[Finding]:
        findings = self._check_alone(given, targets)
        if given.text and ".amdhsa_kernel" in given.text.text:
            remark(f"{given.name}: only its metadata was checked; assembly is assembled only from a file that is named")
        return findings

    def _check_alone(self, given: MetadataInput, targets: TargetFilter) -> list[Finding]:
        stated = given.document.get("amdhsa.target")
        if targets and not targets.keeps_metadata_for(Target.parse(stated) if isinstance(stated, str) else None):
            raise InputError(f"is for {Target.parse(str(stated))}, not {targets}")
        return self._kept(
            check_input(given), lambda path: f"{given.name}:{given.line_of(path)}" if given.text else given.name
        )

    def _kept(self, checked: Checked, source_of: Callable[[KeyPath], str]) -> list[Finding]:
        for kernel in kernels_of(checked.document) if self.kernels else ():
            self.kernels.keeps(name_of(kernel))  # So that the filter knows of a match without findings.
        return [one for one in checked.located(source_of) if one.kernel is None or self.kernels.keeps(one.kernel)]
