"""Where control can go within one function."""

from collections.abc import Iterator, Mapping

from hsamd.codeobj.isa.code import Code
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.forms import Flow

_GOES_ON = {Flow.BRANCH, Flow.CALL, Flow.TRAP}
_JUMPS = {Flow.BRANCH, Flow.JUMP}


def successors(code: Code, offset: int, last: Operation | None, far_jumps: Mapping[int, int]) -> list[int]:
    """The instructions that can follow what `Code.run` gave. `far_jumps` has the targets of indirect jumps."""
    if last is None:
        return []
    flow, after = last.form.flow, offset + len(last.encoding)
    following = [after] if flow in _GOES_ON and after < len(code.data) else []
    target = code.branches.get(offset) if flow in _JUMPS else far_jumps.get(offset)
    if target is not None and code.starts_instruction(target):
        following.append(target)
    return following


def reachable_runs(
    code: Code, far_jumps: Mapping[int, int], *entries: int
) -> Iterator[tuple[int, int, Operation | None]]:
    """The start of each run that control can reach, with what `Code.run` gives for it. Jumps are followed first."""
    waiting, seen = list(entries), set(entries)
    while waiting:
        start = waiting.pop()
        offset, last = code.run(start)
        yield start, offset, last
        for following in successors(code, offset, last, far_jumps):
            if following not in seen:
                seen.add(following)
                waiting.append(following)
