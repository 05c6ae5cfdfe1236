"""Records a night that ended in an error, as a run with no devices and no results."""

import io
import os
import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

from runner import __version__
from runner.config.document import read_text
from runner.errors import UsageError, cut_short
from runner.execute.environment import SECRETS
from runner.model import Check, Run, timestamp
from runner.model.facts import RequestFacts
from runner.secrets import Redactor, variables_in
from runner.store.folders import create_run, new_run_id
from runner.store.journal import Journal
from runner.workflow import ci
from runner.workflow.deadline import Terminated
from runner.workflow.run import RunOptions, machine_label
from runner.workflow.selection import Selection

_STORED_PROBLEMS = 20
_MAX_ENV_FILE_BYTES = 2**20
# A name with its value, as in `env.HF_TOKEN=abc` or `env={HF_TOKEN: abc}`.
_ASSIGNMENT = re.compile(r"""\b(?=(\w+)["']?\s*[=:]\s*["']?([^\s,{}"']+))""")


def _problems_of(error: BaseException) -> Sequence[str]:
    if isinstance(error, Terminated):
        return ["it was told to stop before it had finished"]
    return error.problems if isinstance(error, UsageError) else [f"{type(error).__name__}: {error}"]


def _redactor(sets: Iterable[str], problems: Iterable[str]) -> Redactor:
    """Returns a redactor that needs no config, because the config may be what failed to load."""
    assigned = ({name: value} for text in sets for name, value in _ASSIGNMENT.findall(text))
    return Redactor.for_suites([*assigned, *variables_in(problems)], SECRETS)


def record_of(error: BaseException, selection: Selection, options: RunOptions) -> Run:
    """Returns the record of the night. Its configs go by their file names, as they may not have loaded."""
    problems = cut_short(_problems_of(error), _STORED_PROBLEMS)
    redact, now = _redactor(selection.sets, problems), timestamp()
    request = RequestFacts(
        configs=selection.anchored().configs,
        filters=selection.filters,
        device=selection.device,
        nightly=True,
        trial=ci.is_pull_request() if options.trial is None else options.trial,
    )
    return Run(
        new_run_id(),
        now,
        socket.gethostname(),
        {"runner": __version__, "configs": [Path(name).stem for name in selection.configs], "devices": {}},
        finished=now,
        request=request,
        machine=machine_label(options.machine),
        labels=redact({**ci.labels(), **options.labels}),
        check=Check("nothing", problems=redact(tuple(problems))),
    )


def load_sound_lines(env_files: Iterable[str]) -> None:
    """Sets what can be read from env files that failed to load, as one of them may name the webhook."""
    for file in env_files:
        with suppress(UsageError, OSError, ValueError):
            lines = parse_stream(io.StringIO(read_text(Path(file), _MAX_ENV_FILE_BYTES)))
            os.environ.update({line.key: line.value for line in lines if line.key and line.value is not None})


def store(results: Path, record: Run) -> None:
    with Journal(create_run(results, record, ())) as journal:
        journal.add_check(record, ())
        journal.append("end", time=record.finished, state={})
