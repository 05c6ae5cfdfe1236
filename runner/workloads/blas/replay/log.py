"""Counts the calls in the logs that rocBLAS writes under ROCBLAS_LAYER=2 (bench) or 4 (profile)."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

from runner.errors import UsageError
from runner.programs.log import saved_blocks

# A call's arguments, with lower-case names: `function` and whichever of the others were logged.
Logged = tuple[tuple[str, str], ...]

MAX_DISTINCT_CALLS = 200_000
# These bound the memory that counting takes.
_BLOCKS_AT_ONCE, _LINES_AT_ONCE = 64, 50_000
# A call's line has some 400 characters. What precedes it, such as mpirun's tag, is ignored.
_CALL = re.compile(r"rocblas(?:-bench[ \t][^\n]{0,2000}|_function[\"']?[ \t]*:[^\n]{0,2000})", re.IGNORECASE)
_PAIR = re.compile(r"(\w+)[\"']?[ \t]*:[ \t]*[\"']?([^\s,}\"']+)")
_FLAG = re.compile(r"[ \t]--?([a-z]\w*)[ \t=]+(?!--?[a-z])(\S+)")
# A solver's every call has another alpha. Libraries take a short cut only at 0 and 1.
_SCALAR = re.compile(r"(--(?:alpha|beta)i?[ \t]+)(?![01](?:\s|$))-?(?:[01]\.0*[1-9]|[1-9]\d|[2-9]|1e)\S*")
_NAMES = {
    **{"f": "function", "rocblas_function": "function", "r": "precision"},
    **{"transposea": "transa", "transposeb": "transb", "sizem": "m", "sizen": "n", "sizek": "k"},
}


def _count_lines(path: Path) -> Counter[str]:
    """The calls' lines, with their scalars made general. Most repeat, so they are counted before all else."""
    lines, blocks = Counter[str](), saved_blocks(path)
    while True:
        raw: Counter[str] = Counter()
        for block in islice(blocks, _BLOCKS_AT_ONCE):
            raw.update(block.split("\n"))
            if len(raw) > _LINES_AT_ONCE:
                break
        if not raw:
            return lines
        for line, count in raw.items():
            for call in _CALL.findall(line) if "rocblas" in line.lower() else ():
                lines[_SCALAR.sub(lambda scalar: scalar[1] + "2", call)] += count
        if len(lines) > MAX_DISTINCT_CALLS:
            raise UsageError(f"{path}: more than {MAX_DISTINCT_CALLS:,} different calls; log a shorter run")


def count_calls(path: Path) -> tuple[Counter[Logged], Counter[Logged]]:
    """Those of the file's bench lines, and those of its profile lines."""
    bench: Counter[Logged] = Counter()
    profile: Counter[Logged] = Counter()
    for line, count in _count_lines(path).items():
        is_bench = line[len("rocblas")] == "-"
        pairs = (_FLAG if is_bench else _PAIR).findall(line.lower())
        arguments = {_NAMES.get(name, name): value for name, value in pairs}
        if not is_bench:
            times = arguments.pop("call_count", "1")
            # Without its closing brace, the line was cut off.
            if "}" not in line or not re.fullmatch(r"[0-9]{1,18}", times):
                arguments, times = {"function": arguments.get("function", "")}, "1"
            count *= int(times)
        if "function" in arguments and count:
            (bench if is_bench else profile)[tuple(arguments.items())] += count
    return bench, profile
