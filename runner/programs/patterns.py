"""Users' regular expressions. The `regex` package runs them, as `re` cannot be stopped once it backtracks."""

import math
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

from runner.errors import CaseFailed

if TYPE_CHECKING:  # it is slow to import, and many commands meet no pattern
    import regex

Match: TypeAlias = "regex.Match[str]"

MAX_SECONDS = 1  # of CPU time, for one text
_MAX_MATCHES = 2**17  # in one text: more than any output may have figures
# Compiling writes out each repeat, such as x{3}.
_MAX_REPEATS = 10_000
_REPEAT = r"(\)?)\s*\{(\d{1,30})"
# An escape, a set or a group, none of which is looked into.
_NOT_PLAIN = r"(?s)\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\]|\((?:(?R)|[^()])*+\)"
# Flags, comments, verbs, fuzzy counts and long escapes change what the text after them means.
_UNUSUAL = r"\(\?[^P:=!<>]|\(\*|\{\}|\{[^}]*[^\d,}]|\\[^\WdswDSWbBt]"


def _needed_text(pattern: str) -> str:
    """Returns plain text that every match holds, or nothing if that is hard to tell."""
    import regex

    outline = regex.sub(_NOT_PLAIN, "\0", pattern)
    if "|" in outline or regex.search(_UNUSUAL, pattern):
        return ""
    certain = regex.sub(r"(?s).(?:[*?]|\{[\d,]*\})", "\0", outline)
    return str(max(regex.findall(r"[\w :=/-]+", certain), key=len, default=""))


class Pattern:
    def __init__(self, text: str) -> None:
        """Raises ValueError, with a message for users."""
        import regex

        repeats = [(bool(of_group), int(count) or 1) for of_group, count in regex.findall(_REPEAT, text)]
        single = max((count for of_group, count in repeats if not of_group), default=1)
        try:
            if single * math.prod(count for of_group, count in repeats if of_group) > _MAX_REPEATS:
                raise ValueError(f"its counts multiply to more than the limit of {_MAX_REPEATS:,}")
            self._compiled = regex.compile(text, regex.MULTILINE)
        except (regex.error, RecursionError, ValueError) as error:
            raise ValueError(f"pattern '{text:.60}': {error}") from error
        self.text, self.groups, self.names = text, self._compiled.groups, dict(self._compiled.groupindex)
        self._needed = _needed_text(text)

    def matches(self, text: str) -> list[Match]:
        """Returns the matches in a text. Raises CaseFailed if the search takes too long."""
        try:
            # Releasing the GIL for each line would cost more than the search.
            if self._needed not in text or not self._compiled.search(
                text, concurrent=False, timeout=MAX_SECONDS
            ):
                return []
            return list(islice(self._compiled.finditer(text, timeout=MAX_SECONDS), _MAX_MATCHES))
        except TimeoutError:
            raise CaseFailed(
                f"pattern '{self.text:.60}' takes more than the limit of {MAX_SECONDS} s on '{text:.40}'"
            ) from None

    def candidates(self, block: str) -> list[str]:
        """Returns the lines that could match, which in a long log are few."""
        needed = self._needed
        return [line for line in block.split("\n") if needed in line] if needed in block else []


pattern_of = cache(Pattern)
