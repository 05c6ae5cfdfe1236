"""What sets one side of a comparison apart, and the jobs that it comes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.errors import UsageError, suggest
from runner.execute.launch import Finder
from runner.model import Job
from runner.model.variables import with_variables
from runner.plan.expand import select
from runner.spec.registry import workload_of
from runner.workflow.ab.relocation import relocated
from runner.workflow.ab.revisions import Build
from runner.workflow.machine import Machine
from runner.workflow.placement import place, plan
from runner.workflow.selection import Selection

_KEYS = ("bin-dir", "library", "env.NAME", "set", "rev")


@dataclass(frozen=True)
class Side:
    selection: Selection
    assignments: Sequence[str] = ()  # as the user gave them
    variables: Mapping[str, str] = field(default_factory=dict)
    revision: str | None = None
    build: Build | None = None  # of that revision, once it is made

    @property
    def description(self) -> str:
        words = [*self.assignments, *([f"commit {self.build.commit[:12]}"] if self.build else [])]
        return ", ".join(words) or "as given"

    def built(self, build: Build) -> "Side":
        """Returns the side with its relative --bin-dir and --library starting in a build's worktree."""

        def inside(path: str | None) -> str | None:
            return path and str(build.worktree / Path(path).expanduser())

        selection = self.selection
        moved = replace(selection, bin_dir=inside(selection.bin_dir), library=inside(selection.library))
        return replace(self, selection=moved, build=build)

    def jobs(self, machine: Machine) -> list[Job]:
        """Plans the side. A program that it lacks fails only its own cases, when they run."""
        jobs = place(self.selection, machine, programs_required=False)
        jobs = [replace(job, case=with_variables(job.case, self.variables)) for job in jobs]
        finder = Finder(self.selection.bin_dir)
        return [relocated(job, self.build, finder) for job in jobs] if self.build else jobs


def check_before_building(selections: Sequence[Selection]) -> None:
    """Raises UsageError for a mistake in a config or a filter, which must not cost a build."""
    cases = [case for each in selections for case in plan(replace(each, filters=(), bin_dir=None))]
    # Which tests a program has is known only once it is built.
    if not any((tool := workload_of(case).tool) and tool.listed for case in cases):
        select(cases, selections[0].filters)


def side_of(flag: str, assignments: Sequence[str], shared: Selection) -> Side:
    """Reads the KEY=VALUE words of --a or --b, which apply over the flags that both sides share."""
    single: dict[str, str] = {}
    sets = list(shared.sets)
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        key = key.strip()
        is_variable = key.startswith("env.") and key != "env."
        if not equals:
            raise UsageError(f"{flag} {key:.60}: expected KEY=VALUE, where KEY is one of {', '.join(_KEYS)}")
        key = key if is_variable else key.lower().replace("_", "-")
        if not is_variable and key not in _KEYS:
            raise UsageError(f"{flag}: unknown key '{key:.60}'; {suggest(key, _KEYS)}")
        if not is_variable and not value.strip():
            raise UsageError(f"{flag} {key}: the value is missing")
        if key == "set":
            sets.append(value)
        elif single.setdefault(key, value) != value:
            raise UsageError(f"{flag} {key} is given twice")
    selection = replace(
        shared,
        sets=sets,
        bin_dir=single.get("bin-dir", shared.bin_dir),
        library=single.get("library", shared.library),
    )
    variables = {key.removeprefix("env."): value for key, value in single.items() if key.startswith("env.")}
    return Side(selection, assignments, variables, single.get("rev"))
