"""The environment of the processes that we start."""

import os
from collections.abc import Iterable

from runner.errors import UsageError
from runner.model import Case
from runner.secrets import MASK, Redactor, variables_in
from runner.spec.registry import variables_of

# For each kind of server: the variables that hold its addresses, and the one that holds its key.
UPLOAD_VARIABLES = {
    "therock": (("BENCHMARK_DB_URL", "BENCHMARK_DB_FALLBACK_URL"), "API_KEY"),
    "http": (("RUNNER_UPLOAD_URL",), "RUNNER_UPLOAD_KEY"),
    "pushgateway": (("RUNNER_PUSHGATEWAY_URL",), "RUNNER_PUSHGATEWAY_KEY"),
    "webhook": (("RUNNER_WEBHOOK_URL",), "RUNNER_WEBHOOK_KEY"),
}
# An address may hold a password or a token, and no benchmark has any use for either.
SECRETS = frozenset(name for urls, key in UPLOAD_VARIABLES.values() for name in (*urls, key))
_COMMAND_KEYS = ("command", "launcher", "setup", "teardown")


def child_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in SECRETS}


def suite_variables(case: Case) -> dict[str, str]:
    """Returns the variables that a suite adds. Raises UsageError if one that it passes by name is not set."""
    variables = variables_of(case)
    for name in (*case.settings.secrets, *(name for name, value in variables.items() if MASK in value)):
        if not os.environ.get(name):
            raise UsageError(
                f"{case.config}/{case.suite} needs the secret {name}; set it, or give an --env-file"
            )
        variables[name] = os.environ[name]
    return variables


def redactor_for(cases: Iterable[Case]) -> Redactor:
    """Returns a redactor that knows every secret which these cases' processes could see."""
    suites = {id(case.settings): case for case in cases}.values()
    words = (word for case in suites for key in _COMMAND_KEYS for word in getattr(case.settings, key, ()))
    variables = [*(case.settings.env or {} for case in suites), *variables_in(words)]
    return Redactor.for_suites(variables, named_secrets(suites))


def named_secrets(cases: Iterable[Case]) -> set[str]:
    """Returns the variables that any suite of these cases' configs lists under `secrets`."""
    return {name for case in cases for name in (*case.settings.secrets, *case.other_secrets)}
