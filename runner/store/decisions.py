"""Applies the user's decisions that journals hold: baselines, known problems and renames."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from runner.model import Result, Run
from runner.model.runs import time_order
from runner.store.lines import Mark, Renamed


def standing_marks(copies: Iterable[Sequence[Mark]]) -> tuple[Mark, ...]:
    """Returns the decisions on a run that none of its copies has taken back, oldest first."""
    made: dict[Mark, None] = {}
    revoked: set[Mark] = set()
    for marks in copies:
        for position, mark in enumerate(marks):
            if mark.action == "clear":
                revoked.update(each for each in marks[:position] if each.action in mark.of)
            else:
                made[mark] = None
    return tuple(sorted((mark for mark in made if mark not in revoked), key=lambda m: time_order(m.time)))


def is_within(case_id: str, name: str) -> bool:
    """Whether a case belongs to the config, `config/suite` or case that has this name."""
    return case_id == name or case_id.startswith(f"{name}/")


def _new_id(case_id: str, rename: Renamed) -> str:
    return rename.new + case_id[len(rename.old) :] if is_within(case_id, rename.old) else case_id


def _renamed_result(result: Result, rename: Renamed) -> Result:
    if not is_within(result.id, rename.old):
        return result
    config, suite, *_ = (case_id := _new_id(result.id, rename)).split("/")
    return replace(result, id=case_id, config=config, suite=suite)


def renamed(run: Run, marks: Sequence[Mark], renames: Iterable[Renamed]) -> tuple[Run, Sequence[Mark]]:
    """Returns a run and its decisions under the names that `runner history rename` gave its cases."""
    for rename in renames:
        results = tuple(_renamed_result(result, rename) for result in run.results)
        left = {result.config for result in run.results} - {result.config for result in results}
        configs = dict.fromkeys([*run.environment["configs"], *(result.config for result in results)])
        run = replace(
            run,
            results=results,
            environment={**run.environment, "configs": [name for name in configs if name not in left]},
        )
        if run.check:
            missing = tuple(replace(each, id=_new_id(each.id, rename)) for each in run.check.missing)
            run = replace(run, check=replace(run.check, missing=missing))
        marks = [
            structs.replace(
                mark, cases=mark.cases and frozenset(_new_id(case, rename) for case in mark.cases)
            )
            for mark in marks
        ]
    return run, marks
