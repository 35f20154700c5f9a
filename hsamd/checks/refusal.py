"""The refusal to write a code object that `check` would find an error in."""

from collections.abc import Callable, Collection, Iterator

from hsamd.checks.kernel_rules import CodeCheck
from hsamd.checks.runner import Checked, check_code_object
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.kernel import Program
from hsamd.schemas.errors import CheckError, and_more, remark
from hsamd.schemas.findings import Finding
from hsamd.schemas.metadata.dialects import path_in
from hsamd.schemas.metadata.document import Document, kernels_of


def refuse_errors(code_object: bytes, *, remark_on: Collection[str] = ()) -> None:
    """For a code object that was just made. `remark_on` has the rules whose warnings are passed on."""
    elf = AmdgpuElf(memoryview(code_object))
    # Of the rules on loading, the writer can break only that on several notes, by passing an input's V2 note on.
    findings, document = check_code_object(elf, _code_check, loads=len(elf.metadata_notes) < 2)
    _refuse(findings, document)
    _remark_once_each([finding for finding in findings if finding.rule in remark_on], document)


def refuse_errors_in_code(code_object: bytes, document: Document) -> None:
    """For a code object whose metadata, `document`, and descriptors are known to be sound."""
    program = Program(AmdgpuElf(memoryview(code_object)))
    check = _code_check(program)
    kernels = enumerate(map(program.kernel, kernels_of(document)))
    _refuse([one.under("amdhsa.kernels", index) for index, kernel in kernels for one in check(kernel)], document)


def _code_check(program: Program) -> CodeCheck:
    from hsamd.checks.code_rules import CodeChecker

    return CodeChecker(program, lambda name: True, waits=False).check


def refuse_new_errors(after: Checked, before: Callable[[], Checked]) -> None:
    """For an edit: what the input had already is let through, and new warnings are remarks."""
    known = set(_identities(before())) if after.findings else set()
    new = [
        finding for finding, identity in zip(after.findings, _identities(after), strict=True) if identity not in known
    ]
    _refuse(new, after.document)
    _remark_once_each(new, after.document)


def _remark_once_each(findings: list[Finding], document: Document) -> None:
    for finding in {finding.rule: finding for finding in reversed(findings)}.values():
        remark(_describe(finding, document))


def _identities(checked: Checked) -> Iterator[tuple[object, ...]]:
    """A finding stays the same one if its figures change, or its kernel moves within the list."""
    for one in checked.located(str):
        yield (one.rule, one.kernel, one.path[2:]) if one.kernel else (one.rule, one.path or one.message)


def _describe(finding: Finding, document: Document) -> str:
    return f"{finding._replace(path=path_in(document, finding.path)).describe(document)} [{finding.rule}]"


def _refuse(findings: list[Finding], document: Document) -> None:
    if errors := [finding for finding in findings if finding.severity == "error"]:
        error = CheckError(_describe(errors[0], document) + and_more(len(errors) - 1), errors[0].path)
        error.findings = list(Checked(errors, document).located(lambda path: "<output>"))
        raise error
