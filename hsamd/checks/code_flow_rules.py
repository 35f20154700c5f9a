"""Rules on where machine code goes: into what is no instruction, out of its function, or never to an end."""

from collections.abc import Iterator

from hsamd.checks.code_use_rules import Problem
from hsamd.checks.rules_on_code import BRANCH_TARGET, INVALID_INSTRUCTION, MISSING_WAIT, NO_END
from hsamd.codeobj.bodies import Body
from hsamd.codeobj.isa.code import Role, searcher
from hsamd.codeobj.isa.forms import Flow, Kind

_STORES = searcher(Role.STORE)


def check_flow(body: Body, *, is_kernel: bool) -> Iterator[Problem]:
    code = body.code
    stray = _stray_branches(body)
    is_suspect = bool(stray) or Role.FAULT in code.roles
    must_end = is_kernel and Role.STORE in code.roles
    problems, stores, last_offset = [], False, 0
    for start, offset, last in body.runs() if is_suspect or must_end else ():
        flow = last.form.flow if last else None
        if last and last.form.kind is Kind.INVALID:
            message = "is no instruction on this GPU; assemble for the right one, or branch around data"
            problems.append(Problem(INVALID_INSTRUCTION, body, offset, message))
        elif offset in stray:
            problems.append(Problem(BRANCH_TARGET, body, offset, stray[offset]))
        elif flow is Flow.END or (last and _may_stop(body, offset, len(last.encoding), flow)):
            must_end = False
            if not is_suspect:
                return
        stores = stores or bool(_STORES.search(code.roles, start // 4, offset // 4))
        last_offset = max(last_offset, offset)
    yield from sorted({problem.offset: problem for problem in problems}.values(), key=lambda problem: problem.offset)
    if must_end and stores and not problems:
        while not code.starts_instruction(last_offset):
            last_offset = (last_offset - 1) // 4 * 4
        message = "is as far as the kernel gets: it stores results, but no path reaches an end; add s_endpgm"
        yield Problem(NO_END, body, last_offset, message)


def _may_stop(body: Body, offset: int, size: int, flow: Flow | None) -> bool:
    """Compiled code ends in a trap, or in a call that does not return."""
    if flow is Flow.CALL:
        return offset + size == len(body.code.data)
    return flow is Flow.TRAP or (flow is Flow.INDIRECT and offset not in body.calls.far_jumps)


def _stray_branches(body: Body) -> dict[int, str]:
    code, stray = body.code, {}
    targets, size = code.branches | body.calls.far_jumps, len(code.data)
    if not targets:
        return {}
    astray = set(targets.values())
    astray.difference_update(code.starts_among(astray))
    for offset, target in [branch for branch in targets.items() if branch[1] in astray] if astray else ():
        # LLVM writes no code for a block that cannot be reached, and may branch to where it would have been.
        if offset in body.calls.names or (target == size and body.function.states_size):
            continue
        where = "into the middle of an instruction" if 0 <= target < size else "outside its function"
        stray[offset] = f"goes to {body.function.address + target:#x}, {where}; branch to a label of this function"
    return stray


def check_waits(body: Body, tg_split: bool) -> Iterator[Problem]:
    from hsamd.checks.waits import early_reads

    for read in early_reads(body.code, body.calls.far_jumps, tg_split=tg_split):
        load = f"'{body.code.at(read.load).text}' at {body.function.address + read.load:#x}"
        if read.registers:
            use = "overwrites" if read.overwrites else "reads"
            fault = f"{use} {read.registers[0]}, which {load} may not have filled yet"
        else:
            fault = f"lets other waves go on, but {load} may not have reached LDS yet"
        message = f"{fault}; wait for {read.counter} first"
        yield Problem(MISSING_WAIT, body, read.offset, message)
