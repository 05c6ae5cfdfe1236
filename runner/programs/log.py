"""A program's output as clean lines, read once and in pieces."""

import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from runner.errors import UsageError
from runner.programs.patterns import pattern_of

if TYPE_CHECKING:
    from runner.programs.prefixes import Bare

MAX_LOG_BYTES = 2**30
# A longer line is read in pieces, and a longer JSON document is refused.
MAX_RECORD_CHARACTERS = 8 * 2**20
_MAX_CAPTURES = 64
_BLOCK_CHARACTERS = 2**20
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*+[A-Za-z]|\(B)")
# A log that was copied from a web page has no-break spaces. Within a number they mark thousands.
_PASTED_SPACE = re.compile(r"(?<!\d)\xa0|\xa0(?!\d{3})")


class _TooLarge(Exception):
    pass


def _cleaned(text: str) -> str:
    text = _PASTED_SPACE.sub(" ", text) if "\xa0" in text else text
    text = text.encode().translate(None, b"\0").decode() if "\0" in text else text
    return _COLOUR.sub("", text).replace("\ufeff", "")


def blocks_of(
    file: TextIO,
    more: Callable[[], bool] = lambda: False,
    whole: Callable[[], bool] = lambda: True,
    limit: float = math.inf,
) -> Iterator[str]:
    """Gives runs of whole lines. `more` waits for the file to grow, and says whether to look again.

    A last line with no end counts only if the output is `whole`: 12 may be the start of 1234.
    """
    rest = ""
    while (text := file.read(_BLOCK_CHARACTERS)) or more():
        if (limit := limit - len(text)) < 0:
            raise _TooLarge
        end = text.rfind("\n")
        if end >= 0:
            yield _cleaned(rest + text[:end])
            rest = text[end + 1 :]
        elif len(rest) >= MAX_RECORD_CHARACTERS:
            end = text.rfind(" ") + 1  # so that no number is cut in two
            yield _cleaned(rest + text[:end])
            rest = text[end:]
        else:
            rest += text
    if rest and whole():
        yield _cleaned(rest)


def saved_blocks(path: Path, limit_bytes: float = MAX_LOG_BYTES) -> Iterator[str]:
    """Gives the `blocks_of` a file in UTF-8 or UTF-16. The path `-` is standard input."""
    source = Path("/dev/stdin") if str(path) == "-" else path
    try:
        with source.open("rb") as file:
            if source.stat().st_size > limit_bytes:
                raise _TooLarge
            encoding = json.detect_encoding(file.peek(4)[:4])
            yield from blocks_of(io.TextIOWrapper(file, encoding, errors="replace"), limit=limit_bytes)
    except _TooLarge:
        raise UsageError(f"{path}: larger than the limit of {limit_bytes / 2**30:g} GiB") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error


@dataclass(frozen=True)
class Reading:
    """How a reader wants its lines."""

    unindent: bool = False  # whether lines lose all their indentation, or only a common margin
    hosts: bool = False  # whether `node01: ` may be a prefix; a user's program may print `layer1: `
    ranks_apart: bool = True  # whether ranks take turns, or their lines come in the order printed
    either_form: bool = (
        True  # whether patterns apply to the lines as printed too, as a user's may expect that
    )
    # Tells from a block that what looks like a prefix is the program's own text, which then stays.
    needs_prefixes: Callable[[str], bool] = lambda _block: False


class Log:
    """Hands out lines without their prefixes, and watches for the messages that mean failure or success."""

    def __init__(
        self,
        blocks: Iterable[str],
        failures: Sequence[str] = (),
        required: Sequence[str] = (),
        reading: Reading | None = None,
    ) -> None:
        self.unseen = list(required)
        self._reading = reading or Reading()
        self._failures = list(map(pattern_of, failures))
        self._captures: dict[str, list[str]] = {}
        self._complaint: str | None = None
        self._missed: str | None = None  # a failure message that only the other form of a line showed
        self._read(blocks)

    def _read(self, blocks: Iterable[str]) -> None:
        from runner.programs.prefixes import Ranks  # its patterns take long to compile, and `plan` needs none

        self._ranks = Ranks()
        self.blocks = self._watched(self._ranks.apart(self._bare(blocks)))

    def capture(self, pattern: str) -> list[str]:
        """Returns a list that gains the first few values of the pattern's group, as blocks are read."""
        return self._captures.setdefault(pattern, [])

    def _note_matches(self, block: str) -> None:
        self.unseen = [text for text in self.unseen if not pattern_of(text).matches(block)]
        for pattern, values in self._captures.items():
            if room := _MAX_CAPTURES - len(values):
                values += [found[1] or "" for found in pattern_of(pattern).matches(block)[:room]]

    def _bare(self, blocks: Iterable[str]) -> Iterator["Bare"]:
        from runner.programs.prefixes import Bare, Prefixes

        prefixes, as_printed = Prefixes(self._reading.unindent, self._reading.hosts), False
        for block in blocks:
            as_printed = as_printed or self._reading.needs_prefixes(block)
            if as_printed and not (self._failures or self.unseen or self._captures):
                yield Bare(block)
                continue
            bare = prefixes.remove(block)
            if len(bare.text) != len(block) and self._reading.either_form:
                self._watch_other_form(bare.text if as_printed else block)
            yield Bare(block) if as_printed else bare if self._reading.ranks_apart else Bare(bare.text)
        yield from () if as_printed else prefixes.rest()

    def _watch_other_form(self, block: str) -> None:
        """Applies the patterns to the form of the lines that the reader does not get."""
        self._note_matches(block)
        if not self._missed and (positions := self._failure_positions(block)):
            self._missed = _line_at(block, block.rfind("\n", 0, positions[0]) + 1)

    def _failure_positions(self, block: str) -> list[int]:
        matches = (found for pattern in self._failures for found in pattern.matches(block))
        return sorted(max(found.start(), found.end() - 1) for found in matches)

    def _watched(self, blocks: Iterable[str]) -> Iterator[str]:
        """Splits blocks at failure messages, so that each is reported when the parser reaches it."""
        complained = False
        for block in blocks:
            self._note_matches(block)
            done = searched = 0
            for position in self._failure_positions(block):
                if start := block.rfind("\n", searched, position) + 1:
                    yield block[done : start - 1]
                    done = start
                searched, complained = position, True
                source = f" ({self._ranks.current})" if self._ranks.current else ""
                self._complaint = self._complaint or _line_at(block, done) + source
            yield block[done:]
        if not complained:
            self._complaint = self._complaint or self._missed

    def lines(self, start: str | None = None) -> Iterator[str]:
        """Gives the lines that begin with the pattern. It skips the others without running Python code."""
        lines = chain.from_iterable(block.split("\n") for block in self.blocks)
        return filter(re.compile(start).match, lines) if start else lines

    def finish(self) -> None:
        """Reads what is left, for its messages."""
        for _ in self.blocks:
            pass

    def read_instead(self, blocks: Iterable[str]) -> None:
        """Reads the output only for its messages, and hands out the lines of a results file."""
        self.finish()
        self._missed = None
        self._read(blocks)

    def take_complaint(self) -> str | None:
        """Returns the first failure message since the last call."""
        complaint, self._complaint = self._complaint, None
        return complaint


def _line_at(block: str, start: int) -> str:
    return block[start : start + 300].partition("\n")[0].strip()
