"""Takes secrets out of `--set` flags that must be written down to be run later."""

from collections.abc import Sequence
from dataclasses import replace

from runner.errors import UsageError
from runner.execute.environment import redactor_for
from runner.model import Case
from runner.workflow.selection import Selection


def take_out(selection: Selection, cases: Sequence[Case]) -> tuple[Selection, dict[str, str]]:
    """Returns the selection with its secrets masked, and the variables that must be set when it is run."""
    redact, variables = redactor_for(cases), dict[str, str]()
    given = {pair for case in cases for pair in (case.settings.env or {}).items()}
    for text in (text for text in selection.sets if redact(text) != text):
        found = [(name, value) for name, value in given if value and value in text and redact(value) != value]
        if not found or any(variables.setdefault(name, value) != value for name, value in found):
            raise UsageError(
                f"--set {redact(text)}: this secret would be stored; "
                "put it in a variable of its own, and list that under the suite's `secrets`"
            )
    return replace(selection, sets=redact(selection.sets)), variables
