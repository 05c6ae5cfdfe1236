"""Tells a program that crashed from one that found a fault. Only a crash may be tried again."""

import re
import signal
from collections.abc import Sequence

from runner.execute.processes import Ending
from runner.model import Case
from runner.programs.section import Section
from runner.spec.registry import tool_of

# What programs and runtimes print about a device's fault or a wrong result.
_FAULT = re.compile(
    r"\b(?:cuda|hip|cublas|cudnn|nccl|hsa|opencl)[\w ]{0,20}(?:error|fail)|illegal (?:memory|address)"
    r"|launch failure|memory access fault|gpu hang|fallen off|device.side assert|\b(?:xid|ecc|nan)\b"
    r"|mismatch|incorrect|wrong|(?:verif|valid|check|test)\w* ?(?:has )?fail|fail\w* (?:verif|valid)",
    re.IGNORECASE,
)
_SHELL_SIGNALS = range(128 + signal.SIGHUP, 128 + signal.SIGSYS + 1)


def died_by_signal(ending: Ending) -> bool:
    return ending.status is not None and (ending.status < 0 or ending.status in _SHELL_SIGNALS)


def shows_fault(sections: Sequence[Section], log_tail: str | None) -> bool:
    """Whether the output tells of a wrong result or a device's fault, or has a failure message."""
    judged = (section for section in sections if section.quotes_program or section.metrics or section.params)
    return any(section.problem for section in judged) or bool(_FAULT.search(log_tail or ""))


def is_crash(case: Case, ending: Ending, sections: Sequence[Section], log_tail: str | None) -> bool:
    """Whether a program broke off, as opposed to ending with a verdict of its own."""
    own_time = tool_of(case).own_time(case)
    if not ending.status or (own_time and own_time.better == "none") or shows_fault(sections, log_tail):
        return False
    # An exit status is the program's verdict once it has printed figures, or if it is to print none.
    return died_by_signal(ending) or not (own_time or any(section.metrics for section in sections))
