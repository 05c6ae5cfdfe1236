"""The environment of the processes that we start."""

import os

# Upload credentials, which no benchmark has any use for.
_SECRETS = ("API_KEY",)


def child_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _SECRETS}
