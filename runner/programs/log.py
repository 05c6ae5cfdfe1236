"""A program's output as clean lines, read once and in pieces."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from runner.errors import UsageError
from runner.programs.patterns import pattern_of

MAX_LOG_BYTES = 2**30
# A longer line is passed over, and a longer JSON document is refused.
MAX_RECORD_CHARACTERS = 8 * 2**20
_BLOCK_CHARACTERS = 2**20
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*+[A-Za-z]|\(B)")
# A log that was copied from a web page has no-break spaces. Within a number they mark thousands.
_PASTED_SPACE = re.compile(r"(?<!\d)\xa0|\xa0(?!\d{3})")
# The block that stands for a line that was too long. No other holds this character.
_OVERLONG = "\0"


def _cleaned(text: str) -> str:
    text = _PASTED_SPACE.sub(" ", text) if "\xa0" in text else text
    return _COLOUR.sub("", text).replace("\0", "").replace("\ufeff", "")


def blocks_of(
    file: TextIO, more: Callable[[], bool] = lambda: False, whole: Callable[[], bool] = lambda: True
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
            yield _cleaned(block)
        if len(rest) > MAX_RECORD_CHARACTERS:
            rest, overlong = "", True
            yield _OVERLONG
    if rest and whole():
        yield _cleaned(rest)


def saved_blocks(path: Path) -> Iterator[str]:
    """`blocks_of` a file in UTF-8 or UTF-16. The path `-` is standard input."""
    try:
        with (Path("/dev/stdin") if str(path) == "-" else path).open("rb") as file:
            encoding = json.detect_encoding(file.peek(4)[:4])
            yield from blocks_of(io.TextIOWrapper(file, encoding, errors="replace"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error


class Log:
    """Hands out lines, and watches meanwhile for the messages that mean failure or success."""

    def __init__(
        self, blocks: Iterable[str], failures: Sequence[str] = (), required: Sequence[str] = ()
    ) -> None:
        self._failures = list(map(pattern_of, failures))
        self._complaint: str | None = None
        self.unseen = list(required)
        self.lost_a_line = False
        self.blocks = self._watched(blocks)

    def _watched(self, blocks: Iterable[str]) -> Iterator[str]:
        """Cuts blocks at failure messages, so that each is noticed when the reader has come that far."""
        for block in blocks:
            if block == _OVERLONG:
                self.lost_a_line = True
                continue
            self.unseen = [text for text in self.unseen if not pattern_of(text).matches(block)]
            done = searched = 0
            matches = (found for pattern in self._failures for found in pattern.matches(block))
            for position in sorted(max(found.start(), found.end() - 1) for found in matches):
                if start := block.rfind("\n", searched, position) + 1:
                    yield block[done : start - 1]
                    done = start
                searched = position
                self._complaint = self._complaint or block[done : done + 300].partition("\n")[0].strip()
            yield block[done:]

    def lines(self, start: str | None = None) -> Iterator[str]:
        """The lines that begin with the pattern. The others, however many, cost no Python."""
        lines = chain.from_iterable(block.split("\n") for block in self.blocks)
        return filter(re.compile(start).match, lines) if start else lines

    def finish(self) -> None:
        for _ in self.blocks:
            pass

    def take_complaint(self) -> str | None:
        """The first failure message since the last call."""
        complaint, self._complaint = self._complaint, None
        return complaint
