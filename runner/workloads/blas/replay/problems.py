"""Expands the YAML problem files that rocblas-bench and hipblaslt-bench take with --yaml."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from runner.config.document import MAX_BYTES, Place, parse_yaml, read_text
from runner.errors import UsageError
from runner.workloads.blas.replay.arguments import Arguments, of_matmul, renamed

Choices = list[tuple[str, Sequence[Any]]]  # each key with its values

MAX_PROBLEMS = 200_000
_MAX_INCLUDES = 100
_INCLUDE = re.compile(r"^include\s*:\s*[\"']?([-.\w/]+).*", re.MULTILINE)
_RANGE = re.compile(r"\s*(-?\d{1,18})\s*\.\.\s*(-?\d{1,18})\s*(?:\.\.\s*(-?[1-9]\d{0,17})\s*)?")
_LIST_START = re.compile(r"(?:[ \t]*+(?:#.*+|---)?+\n)*+[ \t]*+- ")
# The clients' own files, for which `_standard_anchors` stands in where they are absent.
_STANDARD_INCLUDES = re.compile(r"(?:rocblas|hipblaslt)_common\.yaml|known_bugs\.yaml")
# A dimension with this value takes the value of `scan`.
_SCAN = "-999"
# The types of A and B, of C and D, and of the sums.
_PRECISIONS = {
    "half_precision": "f16_r f16_r f16_r",
    "hpa_half_precision": "f16_r f16_r f32_r",
    "hpa_half_in_single_out_precision": "f16_r f32_r f32_r",
    "bf16_precision": "bf16_r bf16_r bf16_r",
    "hpa_bf16_precision": "bf16_r bf16_r f32_r",
    "hpa_bf16_in_single_out_precision": "bf16_r f32_r f32_r",
    "int8_precision": "i8_r i32_r i32_r",
    "xf32_precision": "f32_r f32_r c_xf32_r",
    "single_precision": "f32_r f32_r f32_r",
    "double_precision": "f64_r f64_r f64_r",
    "single_precision_complex": "f32_c f32_c f32_c",
    "double_precision_complex": "f64_c f64_c f64_c",
}
_REAL, _COMPLEX = "single_precision double_precision", "single_precision_complex double_precision_complex"
_HALVES = "hpa_half_precision hpa_half_in_single_out_precision half_precision"
_GROUPS = {
    "single_double_precisions": _REAL,
    "single_double_precisions_complex": _COMPLEX,
    "single_double_precisions_complex_real": f"{_REAL} {_COMPLEX}",
    "real_precisions_2b": "hpa_half_precision hpa_bf16_precision",
    "single_precision_complex_real": "single_precision single_precision_complex",
    "double_precision_complex_real": "double_precision double_precision_complex",
    "int8_half_single_precisions": "int8_precision half_precision single_precision",
    "half_single_precisions": "half_precision single_precision",
    "half_single_double_precisions": f"half_precision {_REAL}",
    "hpa_half_single_precisions": f"{_HALVES} single_precision",
    "hpa_half_single_double_precisions": f"{_HALVES} {_REAL}",
    "half_single_double_precisions_complex_real": f"half_precision {_REAL} {_COMPLEX}",
    "hpa_half_single_double_precisions_complex_real": f"{_HALVES} {_REAL} {_COMPLEX}",
}
# Lists of these say how to run a problem, not which.
_NOT_OF_THE_PROBLEM = ("name", "category", "api", "threads_streams", "os_flags", "gpu_arch")


def is_problem_file(start: str) -> bool:
    """Tells from a file's first lines. A profile log is a YAML list too, but it counts its calls."""
    if re.search(r"^Tests\s*:", start, re.MULTILINE):
        return True
    return bool(_LIST_START.match(start)) and "function" in start and "call_count" not in start.lower()


def read_problems(text: str, path: Path) -> list[Arguments]:
    """Returns each different problem once."""
    place = Place(str(path), [])
    if _LIST_START.match(text):
        text = re.sub(r"^---", "", text, flags=re.MULTILINE)
        text = f"{_standard_anchors()}\nTests:\n{text}"
    try:
        document = parse_yaml(_with_includes(text, path, []), place)
    except UsageError as error:
        hint = ["copy rocblas_common.yaml beside the file, if it defines that"] * ("no anchor" in str(error))
        raise UsageError(*error.problems, *hint) from error
    tests = document.get("Tests") if isinstance(document, dict) else None
    if not isinstance(tests, list) or not all(isinstance(test, dict) for test in tests):
        raise UsageError(
            f"{path}: expected a list of problems, each a mapping such as {{function: gemm, M: 64}}"
        )
    defaults = document["Defaults"] if isinstance(document.get("Defaults"), dict) else {}
    choices = [_choices(defaults | test) for test in tests]
    _check_count(sum(map(_count, choices)), path)
    found: dict[tuple[tuple[str, str], ...], None] = {}
    for count, problem in enumerate(problem for each in choices for problem in _expanded(each, path)):
        _check_count(count + 1, path)  # ranges inside a list's entries were not counted above
        found[tuple(_arguments(problem).items())] = None
    return list(map(dict, found))


def _count(choices: Choices) -> int:
    return math.prod(len(values) for _, values in choices)


def _check_count(count: int, path: Path) -> None:
    if count > MAX_PROBLEMS:
        raise UsageError(f"{path}: more than the limit of {MAX_PROBLEMS:,} problems")


def _standard_anchors() -> str:
    """Defines the usual anchors of rocblas_common.yaml, on one line so that line numbers stay right."""
    types = "{{a_type: {0}, b_type: {0}, c_type: {1}, d_type: {1}, compute_type: {2}}}"
    anchors = [f"&{name} {types.format(*names.split())}" for name, names in _PRECISIONS.items()]
    anchors += [f"&{name} [*{', *'.join(members.split())}]" for name, members in _GROUPS.items()]
    return f"Standard anchors: [&c_scan_value {_SCAN}, {', '.join(anchors)}]"


def _with_includes(text: str, path: Path, included: list[Path]) -> str:
    def content(include: re.Match[str]) -> str:
        included.append(target := path.parent / include[1])
        if len(included) > _MAX_INCLUDES:
            raise UsageError(
                f"{path}: more than the limit of {_MAX_INCLUDES} includes; does a file include itself?"
            )
        if _STANDARD_INCLUDES.fullmatch(target.name) and not target.exists():
            return _standard_anchors()
        return _with_includes(re.sub(r"(?m)^(?:---|\.\.\.)", "", read_text(target)), target, included)

    if len(whole := _INCLUDE.sub(content, text)) > MAX_BYTES:
        raise UsageError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB for a problem file")
    return whole


def _choices(test: dict[str, Any]) -> Choices:
    """Returns what each key can be, without listing ranges. Mappings come last, as their keys win."""
    choices: Choices = []
    for key, value in test.items():
        if key in _NOT_OF_THE_PROBLEM:
            continue
        if isinstance(value, str) and (span := _RANGE.fullmatch(value)):
            value = range(int(span[1]), int(span[2]) + 1, int(span[3] or 1))
        values = value if isinstance(value, list | range) else [value]
        if key == "function" and isinstance(values, list):  # a mapping gives each function its own precisions
            values = [found for each in values for found in _functions(each)]
        choices.append((key, values))
    return sorted(choices, key=lambda choice: any(isinstance(value, dict) for value in choice[1][:1]))


def _functions(entry: Any) -> list[Any]:
    if not isinstance(entry, dict):
        return [entry]
    return [{"function": name, "precision": types} for name, types in entry.items()]


def _expanded(choices: Choices, path: Path) -> Iterator[dict[str, Any]]:
    _check_count(count := _count(choices), path)
    for row in product(*(values for _, values in choices)) if count else ():
        test: dict[str, Any] = {}
        for (key, _), value in zip(choices, row, strict=True):
            test |= value if isinstance(value, dict) else {key: value}
        if any(
            isinstance(v, dict | list) or (isinstance(v, str) and _RANGE.fullmatch(v)) for v in test.values()
        ):
            yield from _expanded(_choices(test), path)
        else:
            yield test


def _arguments(problem: dict[str, Any]) -> Arguments:
    given = renamed({key.lower(): str(value).lower() for key, value in problem.items()})
    given = {key: given.get("scan", value) if value == _SCAN else value for key, value in given.items()}
    # The clients fill in a leading dimension or an increment of 0, and * stands for an unused letter.
    unset = [
        key for key, value in given.items() if value == "*" or (value == "0" and key[:2] in ("ld", "in"))
    ]
    given = {"function": "", "m": "128", "n": "128", "k": "128"} | given
    for key in (*unset, *(["compute_type"] if given.get("compute_type") == "-1" else [])):
        del given[key]
    return of_matmul(given) if given["function"] == "matmul" else given
