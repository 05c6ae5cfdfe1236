"""A program's output as clean lines, read once and in pieces."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TextIO

MAX_LOG_BYTES = 2**30
# A longer line is passed over, and a longer JSON document is refused.
MAX_RECORD_CHARACTERS = 8 * 2**20
_BLOCK_CHARACTERS = 2**20
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def blocks_of(
    file: TextIO, more: Callable[[], bool] = bool, whole: Callable[[], bool] = lambda: True
) -> Iterator[str]:
    """Runs of whole lines. `more` waits for the file to grow, and says whether to look again.

    A last line with no end counts only if the output is `whole`: 12 may be the start of 1234.
    """
    rest, overlong = "", False
    while (text := file.read(_BLOCK_CHARACTERS)) or more():
        if overlong:
            _, ended, text = text.partition("\n")
            overlong = not ended
        block, ended, rest = (rest + text).rpartition("\n")
        if ended:
            yield _DECORATION.sub("", block)
        if len(rest) > MAX_RECORD_CHARACTERS:
            rest, overlong = "", True
    if rest and whole():
        yield _DECORATION.sub("", rest)


class Log:
    """Hands out lines, and watches meanwhile for the messages that mean failure or success."""

    def __init__(
        self, blocks: Iterable[str], failures: Sequence[str] = (), required: Sequence[str] = ()
    ) -> None:
        self._failures = [re.compile(pattern, re.MULTILINE) for pattern in failures]
        self._complaint: str | None = None
        self._blocks = self._watched(blocks)
        self.unseen = list(required)

    def _watched(self, blocks: Iterable[str]) -> Iterator[str]:
        """Cuts blocks at failure messages, so that each is noticed when the reader has come that far."""
        for block in blocks:
            self.unseen = [pattern for pattern in self.unseen if not re.search(pattern, block, re.MULTILINE)]
            done = 0
            for position in sorted(found.start() for p in self._failures for found in p.finditer(block)):
                if start := block.rfind("\n", done, position) + 1:
                    yield block[done : start - 1]
                    done = start
                self._complaint = self._complaint or block[done : done + 300].partition("\n")[0].strip()
            yield block[done:]

    def runs(self) -> Iterator[list[str]]:
        """The lines, many at a time."""
        return (block.split("\n") for block in self._blocks)

    def lines(self, start: str | None = None) -> Iterator[str]:
        """The lines that begin with the pattern. The others, however many, cost no Python."""
        lines = chain.from_iterable(self.runs())
        return filter(re.compile(start).match, lines) if start else lines

    def finish(self) -> None:
        for _ in self._blocks:
            pass

    def take_complaint(self) -> str | None:
        """The first failure message since the last call."""
        complaint, self._complaint = self._complaint, None
        return complaint
