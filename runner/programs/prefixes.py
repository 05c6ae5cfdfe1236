"""Removes what launchers and log collectors put before each line, and keeps the ranks' lines apart."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import repeat
from operator import add
from tempfile import SpooledTemporaryFile

# For speed, each alternative below begins with a plain character or set, and each search with a newline.
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d++|)"
_ZONE = r"(?:Z|[-+]\d\d:?\d\d|)"
_DATE = r"\d\d\d\d-\d\d-\d\d"
_DAY = r"[A-Z][a-z][a-z] [ \d]\d"
_END = r"(?: |$)"  # editors remove the space where the line is empty
# GitHub, Azure, Docker and kubectl write the time alone. GitLab and containerd add the stream.
_STAMP = rf"{_DATE}T{_CLOCK}{_ZONE}(?: \d\d[OE][ +]| std(?:out|err) F{_END}|[ \t]|$)"
_ASCTIME = rf"[A-Z][a-z][a-z] {_DAY} {_CLOCK} \d\d\d\d"
_TIMES = (
    _STAMP,
    rf"\d\d\d\d[-/]\d\d[-/]\d\d {_CLOCK}{_ZONE}{_END}",
    rf"{_CLOCK}{_END}",  # Jenkins
    rf"\[(?:{_DATE}[T ]|){_CLOCK}{_ZONE}\]{_END}",  # Jenkins pipelines, TeamCity
    rf"{_DAY} {_CLOCK}(?: \S++ [^\s\[]++\[\d++\]:|){_END}",  # ts, journalctl
    rf"{_ASCTIME}(?:<std(?:out|err)>:|(?=\[))",  # mpirun --timestamp-output
    rf"\[{_ASCTIME}\]",
)
_POD = rf"\[pod/[^\]\s]++\]{_END}"  # kubectl logs --prefix
_TASK = rf"\((?:[\w.:=-]++,? ){{1,3}}?pid=\d++(?:, ip=[\w.:]++|)\){_END}"  # SkyPilot, Ray
_COMPOSE = rf"[a-z][\w.-]*+(?<=\d) ++\|{_END}"  # docker compose
_TAG = r"\[[\w.@-]++,\d++\](?:\[[^\]\s]++\]|)<std(?:out|err|diag)>:"  # mpirun --tag-output
_RANKS = (
    rf"\d\d{{0,4}}+:{_END}",  # srun --label, ctest -V
    _TAG,
    rf"\[\d{{1,5}}+\]{_END}",  # MPICH and Intel MPI
    r"\[(?:rank|default)\d++\]:",  # torchrun
)
_TIME = re.compile(rf"\n[ \t]*+(?:{'|'.join(_TIMES)})", re.MULTILINE)
_LABELS = (*_RANKS, _POD, _TASK, _COMPOSE)
_HOST = rf"(?=[\w.-]*\d)[\w.-]++:{_END}"  # pdsh, clush
_LAST_RANK = re.compile(rf"(.*?)((?<![\w.-])(?:{'|'.join(_RANKS)})|)")
_GH_STEP = re.compile(rf"\n[^\t\n]++\t[^\t\n]++\t(?={_STAMP})", re.MULTILINE)  # gh run view --log
_INDENT = re.compile(r"\n[ \t]++")
_MAX_STACKED = 4
_HEAD_CHARACTERS = 2**14

# A launcher labels each piece that a program flushes, so a prefix can recur inside a line.
_INNER = re.compile(rf"(?:\[?{_ASCTIME}\]?)?({_TAG})|{_STAMP}|{_POD}|{_TASK}")
_INNER_MPICH = re.compile(r"(?<=[\d, A])(\[\d{1,5}\] )(?!NCCL )")
# "0: " is common in text, so it counts only before a run of figures, or before a figure in a CSV row.
_FIGURES = r"(?: ++(?:[\d.e+-]++|N/A)){3}"
_INNER_SIGNS = [re.compile(sign).search for sign in ("<std", r"\[pod/", "pid=", r"T\d\d:\d\d:")]
_LABEL_SIGNS = [
    re.compile(sign).search for sign in (r"\] (?<=\d\] )(?!NCCL )", rf": (?<=\d: ){_FIGURES}", r", *+\d++: ")
]
_HELD_IN_MEMORY_BYTES = 8 * 2**20
_MAX_UNFINISHED_CHARACTERS = 2**20


@dataclass(frozen=True)
class Bare:
    """A block of lines without their prefixes."""

    text: str
    # For each line, the prefixes that name its job or rank. It is empty if no line has any.
    labels: Sequence[str] = ()


@cache
def _label_patterns(hosts: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Returns a pattern that finds a label, and one that splits a block at each line's label, if any."""
    label = rf"[ \t]*+(?:{'|'.join(_LABELS + (_HOST,) * hosts)})"
    return re.compile(rf"\n{label}", re.MULTILINE), re.compile(rf"\n({label}|)", re.MULTILINE)


def _stripped(text: str, hosts: bool = False) -> tuple[str, list[str]]:
    """Takes and returns lines that each begin with a newline. Also returns their labels."""
    labels: list[str] = []
    any_label, each_label = _label_patterns(hosts)
    text = _GH_STEP.sub("\n", text) if "\t2" in text else text
    for _ in range(_MAX_STACKED):
        text, timed = _TIME.subn("\n", text)
        if any_label.search(text):
            parts = each_label.split(text)
            text = "\n".join(parts[::2])
            labels = list(map(add, labels, parts[1::2])) if labels else parts[1::2]
        elif not timed:
            break
    return text, labels


def without_prefix(line: str) -> str:
    return _stripped(f"\n{line}")[0][1:]


def _begins_with_hosts(block: str) -> bool:
    """Returns whether most of the first lines begin with a host's name, as in `node01: `."""
    lines = _stripped(f"\n{block.lstrip()[:_HEAD_CHARACTERS]}")[0].split("\n")
    return 2 * sum(bool(re.match(_HOST, line.lstrip())) for line in lines) > sum(map(bool, lines))


class Prefixes:
    """Removes prefixes from the blocks of one log.

    With `unindent` all indentation goes too. Otherwise only the margin that the first lines share does.
    With `hosts`, a host's name counts as a prefix if most of the first lines have one.
    """

    def __init__(self, unindent: bool, hosts: bool) -> None:
        self._unindent = unindent
        self._hosts = None if hosts else False  # None until the first line has come
        self._margin: str | None = None
        self._unfinished: dict[str, str] = {}  # lines that another rank's output cut into

    def remove(self, block: str) -> Bare:
        if self._hosts is None and block.strip():
            self._hosts = _begins_with_hosts(block)
        text, labels = _stripped(f"\n{block}", bool(self._hosts))
        signs = _INNER_SIGNS + _LABEL_SIGNS * bool(labels)
        if self._unfinished or (len(text) <= len(block) and any(sign(text) for sign in signs)):
            joined = list(self._rejoined(block.split("\n"), labels or repeat(""), text[1:].split("\n")))
            text = "".join(f"\n{line}" for _, line in joined)
            labels = [label for label, _ in joined]
        return Bare(self._unindented(text)[1:], labels)

    def rest(self) -> Iterator[Bare]:
        """The lines that their ranks never finished."""
        for label, line in self._unfinished.items():
            yield Bare(self._unindented(f"\n{line}")[1:], [label])

    def _rejoined(
        self, printed: list[str], labels: Iterable[str], lines: list[str]
    ) -> Iterator[tuple[str, str]]:
        for whole, label, line in zip(printed, labels, lines, strict=False):
            job, rank = _job_and_rank(label)
            pieces = _pieces(line, rank) if len(line) < len(whole) else [line]
            for piece, next_rank in zip(pieces[:-1:2], pieces[1::2], strict=True):
                so_far = self._unfinished.pop(job + rank, "") + piece
                if len(so_far) > _MAX_UNFINISHED_CHARACTERS:
                    yield job + rank, so_far
                else:
                    self._unfinished[job + rank] = so_far
                rank = next_rank or rank
            yield job + rank, self._unfinished.pop(job + rank, "") + pieces[-1]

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
        line = re.sub(rf"{rank}(?={_FIGURES})|(?<=,) *+{rank}(?= *+[\d.e+-]++(?:,|$))", "", line)
    return _INNER.split(line) if any(sign(line) for sign in _INNER_SIGNS) else [line]


@lru_cache(maxsize=4096)
def _job_and_rank(label: str) -> tuple[str, str]:
    found = _LAST_RANK.fullmatch(label)
    assert found
    return found[1].strip(), found[2]


@lru_cache(maxsize=4096)
def _source(label: str) -> str:
    """Names the process behind a label. Its stdout and its stderr get the same name."""
    job, rank = _job_and_rank(label)
    number = re.search(r"(\d+)[\]:]", rank)
    return " ".join(filter(None, [job.strip("[]()|: "), number and f"rank {number[1]}"]))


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
