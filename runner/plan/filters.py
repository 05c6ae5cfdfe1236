"""What `--filter` matches: a case's id and its parts, with any spelling of a number format."""

import re
from collections.abc import Iterable
from fnmatch import translate

from runner.model import Case
from runner.spec import registry
from runner.spec.precisions import PRECISIONS

# Parameters that hold a number format. The first group are what some tools call the precision.
_TYPED = re.compile(r"(?<![^/,])(?:(precision|datatype|dtype)|(\w+_type))=([\w.]+)(?![^,])", re.IGNORECASE)
_OPERANDS, _PRECISION = re.compile(r"\ba_type=(\w+)"), re.compile(r"(?<=\bprecision=)\w+")
_FORMATS = {word: name for name, each in PRECISIONS.items() for word in (name, *each.spellings.split())}


def _respelt(text: str) -> str:
    """Returns an id or a `key=value` with each number format under our own name for it."""

    def respell(match: re.Match[str]) -> str:
        name = _FORMATS.get(match[3].lower())
        return f"{match[2] or 'precision'}={name}" if name else match[0]

    text = _TYPED.sub(respell, text)
    # rocblas-bench ignores its precision where the operands' own type is given.
    operands = _OPERANDS.search(text)
    return _PRECISION.sub(operands[1], text) if operands else text


def _names(case: Case, case_id: str) -> list[str]:
    """Returns the id with and without its config, the suite, and each `key=value`."""
    within = case_id[len(case.config) + 1 :]
    pairs = within[len(case.suite) + 1 :].split(",")
    return [case_id, within, case.suite, f"{case.config}/{case.suite}", *pairs]


def _default_types(case: Case) -> list[str]:
    """Returns the number formats that a case has by default, which its id leaves out."""
    workload = registry.find(case.workload) if case.workload else None
    implied = workload.implied if workload else {}
    keys = (key for key in ("precision", "datatype") if key in implied and f"{key}=" not in case.id)
    return [f"{key}={implied[key]}" for key in keys]


def _names_of(case: Case) -> list[str]:
    """Returns every name that a filter may match a case by."""
    names, respelt = _names(case, case.id), _respelt(case.id)
    return [
        *names,
        *(_names(case, respelt) if respelt != case.id else ()),
        *map(_respelt, _default_types(case)),
    ]


class Filters:
    """Each filter matches as a glob and as plain text, in any letter case."""

    def __init__(self, filters: Iterable[str]) -> None:
        # A script may list thousands of ids, so plain text is looked up and not searched.
        self._by_text: dict[str, list[str]] = {}
        self._globs: list[tuple[str, re.Pattern[str]]] = []
        for given in filters:
            for spelling in {given, _respelt(given)}:
                self._by_text.setdefault(spelling.lower(), []).append(given)
                if not set(spelling).isdisjoint("*?["):
                    self._globs.append((given, re.compile(translate(spelling), re.IGNORECASE)))

    def matching(self, case: Case) -> set[str]:
        """Returns the filters that select a case."""
        names = _names_of(case)
        found = {given for name in names for given in self._by_text.get(name.lower(), ())}
        return found.union(given for given, glob in self._globs if any(map(glob.match, names)))
