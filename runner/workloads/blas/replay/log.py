"""Counts the calls in the logs of rocBLAS, hipBLASLt, cuBLAS and cuBLASLt, and in problem files."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from math import inf
from pathlib import Path

from runner.config.document import MAX_BYTES
from runner.errors import UsageError
from runner.programs.log import MAX_RECORD_CHARACTERS, Log, saved_blocks
from runner.workloads.blas.replay import arguments
from runner.workloads.blas.replay.arguments import Arguments
from runner.workloads.blas.replay.problems import is_problem_file, read_problems

Logged = tuple[tuple[str, str], ...]  # the items of a call's `Arguments`

MAX_DISTINCT_CALLS = 200_000
# These bound the memory that counting takes.
_BLOCKS_AT_ONCE, _LINES_AT_ONCE = 64, 50_000


@dataclass(frozen=True)
class Format:
    """One way in which a library logs its calls."""

    library: str
    name: str
    start: str  # a pattern for the start of a call
    read: Callable[[str], Arguments]


# Of a library's formats in one file, the first counts. The others repeat its calls.
_LINE_FORMATS = (
    ROCBLAS_BENCH := Format("rocBLAS", "bench", r"rocblas-bench(?:\.exe)?[ \t]", arguments.of_rocblas_bench),
    Format("rocBLAS", "profile", r"rocblas_function[\"']?[ \t]*:", arguments.of_profile),
    Format(
        "hipBLASLt",
        "bench",
        r"hipblaslt-bench(?:\.exe)?[ \t](?=.{0,1000}?(?<=\s)--?(?:m|sizem)\b)",
        arguments.of_hipblaslt_bench,
    ),
    Format("hipBLASLt", "profile", r"function[\"']?[ \t]*:[ \t\"']*matmul", arguments.of_profile),
    Format("hipBLASLt", "trace", r"trace\]\[rocblaslt_matmul\] (?=a=)", arguments.of_lt_trace),
    Format("cuBLASLt", "trace", r"trace\]\[cublaslt\w*matmul\] ", arguments.of_lt_trace),
)
_CUBLAS = Format("cuBLAS", "API", r"I! cuBLAS \([^)\n]*+\) function \w++ cublas", arguments.of_cublas)
_PROBLEMS = Format("YAML", "problem", "", arguments.of_profile)

_mentions_a_call = re.compile("blas|matmul").search
_CALL = re.compile(rf"(?:{'|'.join(f'({each.start})' for each in _LINE_FORMATS)})[^\n]{{0,3000}}")
_CUBLAS_RECORD = re.compile(
    rf"{_CUBLAS.start}(?!Create|Destroy|[SG]et|Logger|Lt)(\w++\([^\n]*+(?:\n++[ \t]*+i![^\n]*+)*+)"
)
_CONTINUATION = re.compile(r"\\[ \t]*+\n")
_has_shell_syntax = re.compile(r"[;|&#\"']").search
_COMMENT = re.compile(r"(?<!\S)#(?!\d).*")  # `docker build` numbers its lines #12
# `sort | uniq -c` is the usual way to shorten a log.
_REPEATS = re.compile(r" *+([1-9]\d{0,8}) \S*-bench")
_ADDRESS = re.compile(r"=0x[0-9a-f]++")
_CUBLAS_VARIABLE = re.compile(r"HEX:[^)]*+|Time: [^\n]*+|(?<=Process=)\d++; Thread=\d++")
# A solver's every call has another alpha. Libraries take a short cut only at 0 and 1.
_SCALAR = re.compile(r"((?:alpha|beta)i?[ \t=]+)(?![01](?:\s|$))-?(?:[01]\.0*[1-9]|[1-9]\d|[2-9]|1e)\S*")


def _whole_calls(blocks: Iterable[str]) -> Iterator[str]:
    """Joins continued lines, and moves the blocks' ends so that none cuts a call of several lines."""
    rest = ""
    for block in blocks:
        text = f"{rest}{block}\n"
        text = _CONTINUATION.sub(" ", text) if "\\" in text else text
        record = text.rfind("I! cuBLAS (")
        end = record if record >= 0 and "Process=" not in text[record:] else text.rfind("\n") + 1
        end = end if len(text) - end < MAX_RECORD_CHARACTERS else len(text)
        yield text[:end]
        rest = text[end:]
    yield rest


def _commands(line: str) -> list[str]:
    """Splits a line of a shell script, so that the flags of one command are not taken for another's."""
    if "-bench" not in line or not _has_shell_syntax(line):
        return [line]
    return re.split("[;|&]", re.sub("[\"']", "", _COMMENT.sub("", line)))


def _count_texts(blocks: Iterator[str], path: Path) -> Counter[tuple[Format, str]]:
    """Counts the calls as text, without addresses and times. Most lines repeat, so few are parsed."""
    texts = Counter[tuple[Format, str]]()
    while True:
        lines, block = Counter[str](), None
        for block in islice(blocks, _BLOCKS_AT_ONCE):
            if "I! cuBLAS (" in block:
                texts.update(
                    (_CUBLAS, _CUBLAS_VARIABLE.sub("", text)) for text in _CUBLAS_RECORD.findall(block)
                )
            lines.update(block.split("\n"))
            if len(lines) > _LINES_AT_ONCE or len(texts) > MAX_DISTINCT_CALLS:
                break
        if block is None:
            return texts
        for line, count in lines.items():
            if not _mentions_a_call(low := line.lower()):
                continue
            repeats = int(counted[1]) if (counted := _REPEATS.match(low)) else 1
            for call in filter(None, map(_CALL.search, _commands(low))):
                text = _SCALAR.sub(lambda scalar: scalar[1] + "2", _ADDRESS.sub("=0", call[0]))
                texts[_LINE_FORMATS[(call.lastindex or 1) - 1], text] += count * repeats
        if len(texts) > MAX_DISTINCT_CALLS:
            raise UsageError(
                f"{path}: more than the limit of {MAX_DISTINCT_CALLS:,} different calls; log a shorter run"
            )


def count_calls(path: Path) -> dict[Format, Counter[Logged]]:
    """Returns the calls of each format that the file holds, in order of preference."""
    saved = saved_blocks(path, inf)
    start = list(islice(saved, 2))  # a last line without an end is a block of its own
    if is_problem_file("\n".join(start)):
        text = "\n".join([*start, *islice(saved, (MAX_BYTES >> 20) + 1)])
        return {_PROBLEMS: Counter(tuple(problem.items()) for problem in read_problems(text, path))}
    found = {each: Counter[Logged]() for each in (*_LINE_FORMATS, _CUBLAS)}
    for (kind, text), count in _count_texts(_whole_calls(Log(chain(start, saved)).blocks), path).items():
        call = kind.read(text)
        count *= int(call.pop("call_count", "1")) if kind.name == "profile" else 1
        if "function" in call and count:
            found[kind][tuple(call.items())] += count
    return {kind: calls for kind, calls in found.items() if calls}
