"""The errors that reach users as plain messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(Exception):
    """Bad usage, config or environment, as one message per problem."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


class CaseSkipped(Exception):
    """The case cannot run here; the message is the reason."""


class CaseFailed(Exception):
    """The case ran, and its figures cannot be trusted; the message is the reason."""


def suggest(word: object, choices: Iterable[object]) -> str:
    """The end of a message about a misspelt word: the nearest choice, or else all of them."""
    spellings = {str(choice).lower(): str(choice) for choice in choices}
    if nearest := get_close_matches(str(word).lower()[:100], spellings, n=1):
        return f"did you mean '{spellings[nearest[0]]}'?"
    listed = list(spellings.values())
    return "choose from: " + (", ".join(listed[:30]) or "(none)") + (", ..." if len(listed) > 30 else "")
