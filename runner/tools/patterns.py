"""Users' regular expressions. The `regex` package runs them, as `re` cannot be stopped once it backtracks."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

import regex

from runner.errors import CaseFailed

Match = regex.Match[str]

MAX_SECONDS = 1  # of CPU time, for one text
_MAX_MATCHES = 2**17  # in one text: more than any output may have figures
# Compiling writes out each repeat, such as x{3}.
_MAX_REPEATS = 10_000
_REPEAT = regex.compile(r"(\)?)\s*\{(\d{1,30})")


class Pattern:
    def __init__(self, text: str) -> None:
        """Raises ValueError, with a message for users."""
        repeats = [(bool(of_group), int(count) or 1) for of_group, count in _REPEAT.findall(text)]
        single = max((count for of_group, count in repeats if not of_group), default=1)
        try:
            if single * math.prod(count for of_group, count in repeats if of_group) > _MAX_REPEATS:
                raise ValueError(f"its counts multiply to more than the limit of {_MAX_REPEATS:,}")
            self._compiled = regex.compile(text, regex.MULTILINE)
        except (regex.error, RecursionError, ValueError) as error:
            raise ValueError(f"pattern '{text:.60}': {error}") from error
        self.text, self.groups, self.names = text, self._compiled.groups, dict(self._compiled.groupindex)

    def matches(self, texts: Iterable[str]) -> Iterator[Match]:
        # To let other threads run for each line would cost a wait for the interpreter each time.
        search, finditer = self._compiled.search, self._compiled.finditer
        try:
            for text in texts:
                if search(text, concurrent=False, timeout=MAX_SECONDS):
                    # All at once, as the caller's time between matches must not count.
                    yield from list(islice(finditer(text, timeout=MAX_SECONDS), _MAX_MATCHES))
        except TimeoutError:
            raise CaseFailed(
                f"pattern '{self.text:.60}' takes more than the limit of {MAX_SECONDS} s on '{text:.40}'"
            ) from None

    def is_in(self, text: str) -> bool:
        return any(self.matches([text]))


pattern_of = cache(Pattern)
