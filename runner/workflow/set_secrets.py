"""Takes secrets out of `--set` flags that are written down."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from runner.config.document import Place, parse_yaml
from runner.errors import UsageError
from runner.execute.environment import redactor_for
from runner.model import Case
from runner.secrets import MASK, Redactor, secrets_in
from runner.workflow.selection import Selection


def _without_secrets(value: Any, path: Sequence[str], redact: Redactor) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item, (*path, key), redact) for key, item in value.items()}
    if isinstance(value, str) and path[-2:-1] == ("env",):
        return Redactor({*redact.secrets, *secrets_in({path[-1]: value})})(value)
    return redact(value)


def _masked_flag(text: str, redact: Redactor) -> str:
    target, _, spelt = text.partition("=")
    path = tuple(target.strip().split("."))
    value = parse_yaml(spelt, Place("--set", []), path[-2:])
    if (safe := _without_secrets(value, path, redact)) == value:
        return redact(text)
    return f"{target}={MASK if safe == MASK else json.dumps(safe, ensure_ascii=False)}"


def masked(sets: Sequence[str], redact: Redactor) -> list[str]:
    """Returns the flags with their secrets masked, however they are quoted, and even if no case uses them."""
    return [_masked_flag(text, redact) for text in sets]


def take_out(selection: Selection, cases: Sequence[Case]) -> tuple[Selection, dict[str, str]]:
    """Returns the selection with its secrets masked, and the variables that must be set when it is run."""
    redact, variables = redactor_for(cases), dict[str, str]()
    given = {pair for case in cases for pair in (case.settings.env or {}).items()}
    sets = masked(selection.sets, redact)
    for text in (safe for safe, typed in zip(sets, selection.sets, strict=True) if safe != typed):
        found = [(name, value) for name, value in given if value and name in text and redact(value) != value]
        is_env = "env" in text.partition("=")[0].strip().split(".")
        if not is_env or any(variables.setdefault(name, value) != value for name, value in found):
            raise UsageError(
                f"--set {text}: this secret would be stored; "
                "put it in a variable of its own, and list that under the suite's `secrets`"
            )
    return replace(selection, sets=sets), variables
