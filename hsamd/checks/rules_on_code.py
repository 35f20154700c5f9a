"""The names of the rules on machine code. They stand apart so that naming one does not load the decoder."""

from hsamd.schemas.findings import declare

CODE_VGPRS = declare("code-vgprs", "error")
CODE_AGPRS = declare("code-agprs", "error")
CODE_SGPRS = declare("code-sgprs", "error")
KERNARG_OVERRUN = declare("kernarg-overrun", "error")
INVALID_INSTRUCTION = declare("invalid-instruction", "error")
BRANCH_TARGET = declare("branch-target", "error")
NO_END = declare("no-end", "error")
UNDERSTATED_COUNT = declare("understated-count", "warning")
UNLISTED_LOAD = declare("unlisted-load", "warning")
MISSING_WAIT = declare("missing-wait", "warning")
