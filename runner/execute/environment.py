"""The environment of the processes that we start."""

import os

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
