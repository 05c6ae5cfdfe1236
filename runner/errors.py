"""The errors that reach users as plain messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_LISTED_CHOICES = 12


class UsageError(Exception):
    """Bad usage, config or environment, as one message per problem."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


class CaseSkipped(Exception):
    """The case cannot run here; the message is the reason."""


class CaseFailed(Exception):
    """The case ran, and its figures cannot be trusted; the message is the reason."""


def and_more(left_out: int) -> list[str]:
    """Returns the words that end a list which was cut, if it was."""
    return [f"and {left_out:,} more"] if left_out > 0 else []


def cut_short(items: Sequence[str], shown: int) -> list[str]:
    """Returns the first `shown` items, and then "and N more" if there are others."""
    return [*items[:shown], *and_more(len(items) - shown)]


def first_few(items: Iterable[str], shown: int = 3, separator: str = ", ") -> str:
    """Lists the first distinct items and counts the rest, as in "a, b, c, and 4 more"."""
    return separator.join(cut_short(list(dict.fromkeys(items)), shown))


def suggest(word: object, choices: Iterable[object]) -> str:
    """Returns the end of a message about a misspelt word: the nearest choice, or else the first few."""
    spellings = {str(choice).lower(): str(choice) for choice in choices}
    if nearest := get_close_matches(str(word).lower()[:100], spellings, n=1):
        return f"did you mean '{spellings[nearest[0]]}'?"
    return f"choose from: {first_few(spellings.values(), _LISTED_CHOICES) or '(none)'}"
