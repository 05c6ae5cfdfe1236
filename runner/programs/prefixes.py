"""Removes what launchers and log collectors put before each line, and keeps the ranks' lines apart."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from tempfile import SpooledTemporaryFile

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d++)?+"
_ZONE = r"(?:Z|[-+]\d\d:?\d\d)?+"
_DAY = r"[A-Z][a-z][a-z] [ \d]\d"
_END = r"(?: |$)"  # editors remove the space where the line is empty
_ISO_TIME = rf"\d{{4}}-\d\d-\d\dT{_CLOCK}{_ZONE}"
# GitHub, Azure, Docker and kubectl write the time alone. GitLab and containerd add the stream.
_STAMP = rf"{_ISO_TIME}(?: \d\d[OE][ +]| std(?:out|err) F{_END}|{_END})"
_ASCTIME = rf"[A-Z][a-z][a-z] {_DAY} {_CLOCK} \d{{4}}"
_TIMES = (
    _STAMP,
    rf"\[(?:\d{{4}}-\d\d-\d\d[T ])?+{_CLOCK}{_ZONE}\]{_END}",  # Jenkins, TeamCity
    rf"(?:\d{{4}}-\d\d-\d\d )?+{_CLOCK}{_ZONE}{_END}",
    rf"{_DAY} {_CLOCK}(?: \S++ [^\s\[]++\[\d++\]:)?+{_END}",  # ts, journalctl
    rf"\[?+{_ASCTIME}(?:<std(?:out|err)>:|\]|(?=\[))",  # mpirun --timestamp-output
    rf"[^\t\n]++\t[^\t\n]++\t(?={_ISO_TIME}{_END})",  # gh run view --log: the job and the step
)
_POD = rf"\[pod/[^\]\s]++\]{_END}"  # kubectl logs --prefix
_TASK = rf"\((?:[\w.:=-]++,? ){{1,3}}?pid=\d++(?:, ip=[\w.:]++)?+\){_END}"  # SkyPilot, Ray
_JOBS = (_POD, _TASK, rf"[a-z][\w.-]*[-_]\d++ ++\|{_END}")  # the last is docker compose
_TAG = r"\[[\w.@-]++,\d++\](?:\[[^\]\s]++\])?+<std(?:out|err|diag)>:"  # mpirun --tag-output
_RANKS = (
    _TAG,
    rf"\[\d{{1,5}}\]{_END}",  # MPICH and Intel MPI
    rf"\d{{1,5}}:{_END}",  # srun --label, ctest -V
    r"\[(?:rank|default)\d++\]:",  # torchrun
)
_PREFIX = rf"[ \t]*+(?:{'|'.join(_TIMES)}|({'|'.join(_JOBS)})|({'|'.join(_RANKS)}))"
# Each begins with a newline and not with ^, which makes the search several times quicker.
_has_prefix = re.compile(rf"\n{_PREFIX}", re.MULTILINE).search
_split_lines = re.compile(rf"\n(?:{_PREFIX}){{0,6}}([^\n]*+)", re.MULTILINE).findall
_INDENT = re.compile(r"\n[ \t]++")

# A launcher labels each piece that a program flushes, so a prefix can recur inside a line.
_INNER = re.compile(rf"(?:\[?{_ASCTIME}\]?)?({_TAG})|{_STAMP}|{_POD}|{_TASK}")
_INNER_MPICH = re.compile(r"(?<=[\d, A])(\[\d{1,5}\] )(?!NCCL )")
# "0: " is common in text, so it counts only before a run of figures.
_FIGURES = r"(?: ++(?:[\d.e+-]++|N/A)){3}"
_INNER_SIGNS = [re.compile(sign).search for sign in ("<std", r"\[pod/", "pid=", r"T\d\d:\d\d:")]
_LABEL_SIGNS = [re.compile(sign).search for sign in (r"\] (?<=\d\] )(?!NCCL )", rf": (?<=\d: ){_FIGURES}")]
_HELD_IN_MEMORY_BYTES = 8 * 2**20
_MAX_UNFINISHED_CHARACTERS = 2**20

Label = tuple[str, str]  # a line's job and rank as printed; either can be empty


@dataclass(frozen=True)
class Bare:
    """A block of lines without their prefixes."""

    text: str
    labels: Sequence[Label] = ()  # one for each line, or none if no line names its source


def without_prefix(line: str) -> str:
    return str(_split_lines(f"\n{line}")[0][2])


class Prefixes:
    """Removes prefixes from the blocks of one log.

    With `unindent` all indentation goes too. Otherwise only the margin that the first lines share does.
    """

    def __init__(self, unindent: bool) -> None:
        self._unindent = unindent
        self._margin: str | None = None
        self._unfinished: dict[Label, str] = {}  # lines that another rank's output cut into

    def remove(self, block: str) -> Bare:
        text, labels = f"\n{block}", list[Label]()
        if _has_prefix(text):
            jobs, ranks, lines = zip(*_split_lines(text), strict=True)
            text = "\n" + "\n".join(lines)
            labels = list(zip(jobs, ranks, strict=True)) if any(ranks) or any(jobs) else []
            if self._unfinished or any(sign(text) for sign in _INNER_SIGNS + _LABEL_SIGNS * bool(labels)):
                joined = list(self._rejoined(block.split("\n"), zip(jobs, ranks, strict=True), lines))
                text = "".join(f"\n{line}" for _, line in joined)
                labels = [label for label, _ in joined]
        return Bare(self._unindented(text)[1:], labels)

    def rest(self) -> Iterator[Bare]:
        """The lines that their ranks never finished."""
        for label, line in self._unfinished.items():
            yield Bare(self._unindented(f"\n{line}")[1:], [label])

    def _rejoined(
        self, printed: Iterable[str], labels: Iterable[Label], lines: Iterable[str]
    ) -> Iterator[tuple[Label, str]]:
        for whole, (job, rank), line in zip(printed, labels, lines, strict=True):
            pieces = _pieces(line, rank) if len(line) < len(whole) else [line]
            for piece, next_rank in zip(pieces[:-1:2], pieces[1::2], strict=True):
                so_far = self._unfinished.pop((job, rank), "") + piece
                if len(so_far) > _MAX_UNFINISHED_CHARACTERS:
                    yield (job, rank), so_far
                else:
                    self._unfinished[job, rank] = so_far
                rank = next_rank or rank
            yield (job, rank), self._unfinished.pop((job, rank), "") + pieces[-1]

    def _unindented(self, text: str) -> str:
        if self._unindent:
            return _INDENT.sub("\n", text)
        if self._margin is None and text.strip():
            self._margin = min(re.findall(r"\n([ \t]*+)\S", text), key=len, default="")
        return text.replace(f"\n{self._margin}", "\n") if self._margin else text


def _pieces(line: str, rank: str) -> list[str]:
    """Splits a line at the prefixes inside it. Text alternates with the next rank, or None."""
    if rank.endswith("] "):
        return _INNER_MPICH.split(line)
    if rank.endswith(": ") and rank in line:
        line = re.sub(f"{rank}(?={_FIGURES})", "", line)
    return _INNER.split(line) if any(sign(line) for sign in _INNER_SIGNS) else [line]


@lru_cache(maxsize=4096)
def _source(label: Label) -> str:
    """A name for the process behind a label, which is the same for its stdout and its stderr."""
    job, rank = label
    number = re.search(r"(\d+)(?:\]|:)", rank)
    return " ".join(filter(None, [job.strip("[]()| "), number and f"rank {number[1]}"]))


def _in_order(source: str) -> list[str]:
    return [part.zfill(20) for part in re.findall(r"\d+|\D+", source)]


class Ranks:
    """Holds back labelled lines, to hand out each rank's together. Long logs wait in a temporary file."""

    def __init__(self) -> None:
        self.current: str | None = None  # whose lines are being handed out, if there are several ranks

    def apart(self, blocks: Iterable[Bare]) -> Iterator[str]:
        """Gives the lines that have no label as they come, then those of each rank in turn."""
        spans: dict[str, array[int]] = defaultdict(partial(array, "q"))
        with SpooledTemporaryFile(_HELD_IN_MEMORY_BYTES) as file:
            for block in blocks:
                for source, text in _by_source(block):
                    if source:
                        spans[source].extend((file.tell(), file.write(text.encode())))
                    else:
                        yield text
            for source in sorted(spans, key=_in_order):
                self.current = source if len(spans) > 1 else None
                for start, size in zip(spans[source][::2], spans[source][1::2], strict=True):
                    file.seek(start)
                    yield file.read(size).decode()


def _by_source(block: Bare) -> Iterable[tuple[str, str]]:
    if not block.labels:
        return [("", block.text)]
    sources: dict[str, list[str]] = {}
    lists = {label: sources.setdefault(_source(label), []) for label in dict.fromkeys(block.labels)}
    for label, line in zip(block.labels, block.text.split("\n"), strict=True):
        lists[label].append(line)
    return [(source, "\n".join(lines)) for source, lines in sources.items()]
