"""Finds the secrets among environment variables, and keeps them out of whatever is stored or sent."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

T = TypeVar("T")

# Takes a secret's place. As the value of a suite's variable, it stands for the variable of that name in
# runner's own environment, so a run whose `--set` held a secret can be resumed.
MASK = "<secret>"
_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRETS?|PASSW(?:OR)?D|PASSPHRASE|SSHPASS|_PWD|WEBHOOK|(?:API|ACCESS|ACCOUNT|PRIVATE|SECRET)KEY"
    r"|(?<![A-Z])(?:KEY|PASS|PAT|JWT|AUTH|CREDENTIALS?|COOKIE))"
    r"(?![A-Z])(?!\w*_(?:FILE|PATH|DIR|SOCK|SIZE|LENGTH|COUNT|D?TYPE|MODE|FORMAT|LAYOUT|ORDER)$)",
    re.IGNORECASE,
)
# A well-known token, the password in an address, and a token in its query. A name such as
# hf_transformers_benchmark has a token's prefix, but no long stretch of letters and digits.
_SECRET_VALUE = re.compile(
    r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|(?:hf_|sk-)(?=[\w-]{0,80}[^\W_]{16}))[\w-]{16,})"
    r"|://[^/\s:@]*:([^/\s@]+)@"
    r"|[?&](?:\w{0,20}token|api_?key|sig)=([\w%+/=.~-]{8,})"
)
# A variable with its value, as in `env HF_TOKEN=abc ./bench`.
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]*)=["']?([^\s"'$;][^\s"';]*)""")
# A switch, a count, a training pass or a template.
_HARMLESS = re.compile(r".{0,4}|[\d.]{1,7}|false|(?:en|dis)abled|(?:for|back)ward|.*\{[{%].*", re.IGNORECASE)


def _is_harmless(value: str) -> bool:
    """Whether a value is no secret, whatever its name. Masking such a one would garble figures and paths."""
    return bool(_HARMLESS.fullmatch(value)) or (value[0] == "/" and os.path.exists(value))  # noqa: PTH110


def secrets_in(variables: Mapping[str, str | None], named: Collection[str] = ()) -> set[str]:
    """Returns the secret values: those of `named` variables, and those whose name or form gives them away."""
    found = set()
    for name, value in variables.items():
        if value and (name in named or (_SECRET_NAME.search(name) and not _is_harmless(value))):
            found |= {value, *(line for line in value.splitlines() if not _is_harmless(line))}
        found |= {"".join(groups) for groups in _SECRET_VALUE.findall(value or "")}
    return {value for value in found if len(value) > 3} - {MASK}


def variables_in(words: Iterable[str]) -> list[dict[str, str]]:
    """Returns the variables that a command or a message assigns, and each word as one without a name."""
    return [{"": word, **dict(_ASSIGNMENT.findall(word))} for word in words]


class Redactor:
    """Replaces secrets by `MASK`."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = sorted(secrets, key=len, reverse=True)

    @classmethod
    def for_suites(cls, variables: Iterable[Mapping[str, str | None]], named: Collection[str]) -> "Redactor":
        """Returns one that knows the secrets of runner's own environment, and of each suite's variables."""
        return cls(set().union(*(secrets_in(each, named) for each in (os.environ, *variables))))

    def __call__(self, record: T) -> T:
        """Returns text, or a record with text at any depth, with its secrets masked."""
        masked: T = self._masked(record) if self.secrets else record
        return masked

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret in self.secrets:
                value = value.replace(secret, MASK)
            return value
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._masked, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{each.name: self._masked(getattr(value, each.name)) for each in fields(value)}
            )
        return value
