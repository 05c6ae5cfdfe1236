"""The environment of the processes that we start."""

import os
from collections.abc import Iterable

from runner.errors import UsageError
from runner.model import Case
from runner.secrets import MASK, Redactor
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
    suites = {id(case.settings): case.settings for case in cases}.values()
    named = {name for settings in suites for name in settings.secrets}
    return Redactor.for_suites((settings.env for settings in suites if settings.env), named)
