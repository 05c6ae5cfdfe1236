"""Finds the first slow commit. Git chooses the commits, and each is compared with the good end."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from runner.config.load import find_config
from runner.errors import UsageError, first_few
from runner.exports.digest import red_lines
from runner.model import Change, Run
from runner.store.durable import write_whole
from runner.workflow.ab.comparison import Options, compare
from runner.workflow.ab.revisions import Builder, BuildFailed, Repository, builds_home, claimed, git
from runner.workflow.ab.sides import Side, check_before_building
from runner.workflow.selection import Selection

Term = Literal["good", "bad", "skip"]  # as `git bisect` takes them


@dataclass(frozen=True)
class Step:
    term: Term
    reason: str


@dataclass
class _Progress:
    """What a search has learned. It is saved after each step."""

    losses: dict[str, float] = field(default_factory=dict)  # each slower case's change between the ends, in %
    steps: dict[str, Step] = field(default_factory=dict)  # by commit


@dataclass(frozen=True)
class Conclusion:
    lines: Sequence[str]
    culprit: str | None = None  # only if it is the one candidate, and is slower than its parent
    run: Run | None = None  # the comparison that the lines rest on


def bisect(selection: Selection, good: str, bad: str, command: str | None, options: Options) -> Conclusion:
    """Searches to the end. If that is interrupted, the same call goes on with the builds and steps so far."""
    check_before_building([selection])
    repository = Repository.here()
    ends = repository.commit(good), repository.commit(bad)
    if git(repository.root, "merge-base", *ends) == ends[1]:
        relation = "is the same commit as" if ends[0] == ends[1] else "is an ancestor of"
        raise UsageError(f"--bad {bad} {relation} --good {good}; the good commit is the earlier one")
    files = [*map(find_config, selection.configs), *map(Path, selection.overrides)]
    request = (
        *(str(repository.root), ends, command, asdict(selection), options.tolerance_percent),
        *(options.allow_missing, [os.fsdecode(file.read_bytes()) for file in files]),
    )
    folder = builds_home() / hashlib.sha256(json.dumps(request).encode()).hexdigest()[:16]
    builder = Builder(repository, command, folder, options.say)
    with claimed(folder) as is_ours:
        if not is_ours:
            raise UsageError("the same search is running in another process")
        try:
            conclusion = _Search(selection, builder, *ends, options).conclude()
        except UsageError:
            builder.clear()  # whatever the user mends, the builds may depend on it
            raise
        except BaseException:
            options.say(f"Stopped. The same command goes on from here, with the builds in {folder}")
            raise
        builder.clear()
    return conclusion


def _slower(run: Run) -> dict[str, float]:
    """Returns the largest loss of each slower case."""
    found = (change for change in reversed(run.changes()) if change.verdict.outcome == "regressed")
    return {change.result.id: change.verdict.change_percent or 0 for change in found}


def _listed(losses: dict[str, float]) -> str:
    return first_few(f"{case} by {-change:.1f}%" for case, change in losses.items())


def _why_red(run: Run) -> str:
    failures = (f"{result.id}: {result.reason}" for result in run.results if result.is_failure)
    return first_few([*failures] or red_lines(run), 1)


def step_of(run: Run, losses: dict[str, float]) -> Step:
    """Sorts a commit by its comparison with the good end. `losses` are those of the bad end."""
    if slower := _slower(run):
        return Step("bad", f"slower: {_listed(slower)}")
    if any(result.is_failure for result in run.results) or not (run.check and run.changes()):
        return Step("skip", f"does not run ({_why_red(run)})")
    if run.check.missing:
        return Step("skip", f"lacks {first_few(each.id for each in run.check.missing)}")

    def may_have_the_loss(change: Change) -> bool:
        verdict = change.verdict
        low = verdict.interval_percent[0] if verdict.interval_percent else -100
        return verdict.outcome == "inconclusive" and low <= losses[change.result.id] / 2

    if len({result.id for result in run.results}) < len(losses) or any(map(may_have_the_loss, run.changes())):
        return Step("skip", "is undecided at the end of --budget")
    return Step("good", "not slower")


class _Search:
    def __init__(self, selection: Selection, builder: Builder, good: str, bad: str, options: Options) -> None:
        self._selection, self._builder, self._options = selection, builder, options
        self._good, self._bad, self._repository = good, bad, builder.repository
        self._file = builder.folder / "progress.json"
        self._progress = _Progress()
        if self._file.exists():
            self._progress = msgspec.convert(json.loads(self._file.read_bytes()), _Progress)
            options.say(f"Going on with an interrupted search, after {len(self._progress.steps)} commit(s)")

    def _save(self) -> None:
        write_whole(self._file, json.dumps(asdict(self._progress)))

    def _compare(self, a: str, b: str) -> Run:
        """Raises UsageError if either commit does not build, or cannot be started."""
        sides = [Side(self._selection).built(self._builder.build(commit)) for commit in (a, b)]
        return compare(sides[0], sides[1], replace(self._options, only=self._progress.losses or None))

    def conclude(self) -> Conclusion:
        if not self._progress.losses:
            run = self._compare(self._good, self._bad)
            if not (losses := _slower(run)):
                why = f": {_why_red(run)}" if run.exit_status else ""
                return Conclusion([f"No case is found slower at --bad than at --good{why}"], run=run)
            self._progress.losses = losses
            self._save()
        self._options.say(
            f"Searching with {len(self._progress.losses)} slower: {_listed(self._progress.losses)}"
        )
        candidates = self._candidates()
        if len(candidates) == 1:
            return self._confirmed(candidates[0])
        steps = self._progress.steps
        lines = [
            f"  {commit} {steps[commit].reason if commit in steps else 'slower'}" for commit in candidates
        ]
        return Conclusion([f"Skipped commits leave {len(lines)} candidates for the first slow one:", *lines])

    def _candidates(self) -> list[str]:
        """Runs git's bisection, whose state is a worktree's own. Saved steps are replayed into it."""
        control = self._builder.folder / "bisection"
        self._repository.add_worktree(control, self._bad, "--no-checkout")
        git(control, "bisect", "start", "--no-checkout", self._bad, self._good, "--")
        slow, fast, skipped = self._bad, [self._good], {self._bad}
        while True:
            commit = git(control, "rev-parse", "BISECT_HEAD")
            term = self._step(commit).term if commit not in skipped else "skip"
            slow = commit if term == "bad" else slow
            fast += [commit] * (term == "good")
            skipped |= {commit} if term != "good" else set()
            left = git(control, "rev-list", "--topo-order", "--reverse", slow, "--not", *fast, "--").split()
            if left and skipped.issuperset(left):  # git would call an end with several of them an error
                return left
            git(control, "bisect", term, commit)

    def _step(self, commit: str) -> Step:
        if commit not in self._progress.steps:
            try:
                step = step_of(self._compare(self._good, commit), self._progress.losses)
            except BuildFailed as error:
                step = Step("skip", f"does not build ({error.problems[0]})")
            except UsageError as error:
                step = Step("skip", f"does not run ({error.problems[0]})")
            self._progress.steps[commit] = step
            self._save()
        step = self._progress.steps[commit]
        self._options.say(f"{step.term}: {self._repository.title(commit)}: {step.reason}")
        return step

    def _confirmed(self, commit: str) -> Conclusion:
        """Compares the candidate with its parent afresh, as one wrong step leads a search astray."""
        title, steps = self._repository.title(commit), self._progress.steps
        parents = git(self._repository.root, "rev-parse", f"{commit}^@").split()
        known = [
            each for each in parents if each == self._good or (each in steps and steps[each].term == "good")
        ]
        parent = (known or parents or [self._good])[0]
        self._options.say(f"Confirming {title} against its parent")
        try:
            run = self._compare(parent, commit)
        except UsageError as error:
            return Conclusion([f"The search ended at {title}, which cannot be confirmed:", *error.problems])
        if not (slower := _slower(run)):
            unconfirmed = f"The search ended at {title}, but that is not found slower than its parent."
            cause = "The loss may be spread over several commits; lower --tolerance, or raise --budget."
            return Conclusion([unconfirmed, cause], run=run)
        lines = [f"The first slow commit is {title}", f"It is slower than its parent: {_listed(slower)}"]
        if others := [case for case in self._progress.losses if case not in slower]:
            lines.append(f"It does not explain {first_few(others)}; search again with --filter for that")
        return Conclusion(lines, commit, run)
