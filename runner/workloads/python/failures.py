"""Turns what a user's code raises into a case's outcome."""

import sysconfig
from pathlib import Path
from traceback import FrameSummary, TracebackException

import runner
from runner.errors import CaseFailed, CaseSkipped
from runner.model import Findings
from runner.resources import CONFIGS
from runner.work import Skip

_OURS = Path(runner.__file__).parent
_LIBRARIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_REASON_LENGTH = 300


def outcome_of(error: BaseException) -> Findings:
    """Returns a skip or a failure. An exception's traceback, without runner's frames, is the `log_tail`."""
    if isinstance(error, Skip | CaseSkipped):
        return Findings("skipped", str(error) or "the function raised runner.Skip")
    if isinstance(error, CaseFailed):
        return Findings("failed", str(error))
    trace = TracebackException.from_exception(error)
    _drop_our_frames(trace)
    message = str(error).strip().partition("\n")[0][:_REASON_LENGTH]
    reason = ": ".join(filter(None, [type(error).__name__, message]))
    if own := [frame for frame in trace.stack if not _is_library(frame)]:
        reason += f" ({Path(own[-1].filename).name}:{own[-1].lineno})"
    return Findings("failed", reason, log_tail="".join(trace.format()))


def _drop_our_frames(trace: TracebackException) -> None:
    trace.stack[:] = [frame for frame in trace.stack if not _is_ours(frame)]
    for linked in filter(None, [trace.__cause__, trace.__context__, *(trace.exceptions or ())]):
        _drop_our_frames(linked)


def _is_ours(frame: FrameSummary) -> bool:
    file = Path(frame.filename)
    is_plumbing = frame.filename.startswith("<frozen importlib") or file.parent.name == "importlib"
    return is_plumbing or (file.is_relative_to(_OURS) and not file.is_relative_to(CONFIGS))


def _is_library(frame: FrameSummary) -> bool:
    return any(map(Path(frame.filename).is_relative_to, _LIBRARIES)) or not frame.filename.endswith(".py")
