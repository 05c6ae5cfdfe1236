"""One paired comparison, from planning both sides to the stored result."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.errors import UsageError, first_few
from runner.execute.environment import redactor_for
from runner.execute.launch import Finder
from runner.execute.locks import holding
from runner.judge.limits import Expectations
from runner.judge.missing import cases_matching
from runner.judge.paired import gate
from runner.judge.paired.record import CaseRecord
from runner.judge.verdicts import TOLERANCE_PERCENT
from runner.model import Difference, Job, Result, Run, timestamp
from runner.model.facts import RequestFacts
from runner.model.settings import resume_settings
from runner.model.variables import BLAS_LIBRARY
from runner.plan.expand import select
from runner.spec.registry import scope_of
from runner.store.folders import create_run, require_writable
from runner.store.journal import Journal
from runner.workflow import run as running
from runner.workflow.ab.relocation import require_own_files
from runner.workflow.ab.revisions import Repository, scratch_builder
from runner.workflow.ab.sides import Side, check_before_building
from runner.workflow.ab.turns import Contender, Rounds
from runner.workflow.machine import Machine
from runner.workflow.programs import require_programs


@dataclass(frozen=True)
class Options:
    results: Path
    say: Callable[[str], None]
    budget_seconds: float | None = None
    tolerance_percent: float | None = None  # in place of each suite's own
    allow_missing: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    only: Collection[str] | None = None  # the ids of the cases to measure, if not all that are selected


@contextmanager
def built(a: Side, b: Side, command: str | None, say: Callable[[str], None]) -> Iterator[tuple[Side, Side]]:
    """Yields the sides with their revisions built, and removes those builds afterwards."""
    if not a.revision and not b.revision:
        if command:
            raise UsageError("--build builds a revision, and neither side has one; add --a rev=REVISION")
        yield a, b
        return
    check_before_building([a.selection, b.selection])
    repository = Repository.here()
    commits = {side.revision: repository.commit(side.revision) for side in (a, b) if side.revision}
    with scratch_builder(repository, command, say) as builder:

        def ready(side: Side) -> Side:
            return side.built(builder.build(commits[side.revision])) if side.revision else side

        yield ready(a), ready(b)


def _contenders(a: Side, b: Side, machine: Machine, only: Collection[str] | None) -> list[Contender]:
    """Plans both sides. A filter need only match a case of one."""
    planned = [replace(side, selection=replace(side.selection, filters=())).jobs(machine) for side in (a, b)]
    chosen = {case.id for case in select([job.case for jobs in planned for job in jobs], b.selection.filters)}
    chosen = chosen if only is None else chosen.intersection(only)
    return [
        Contender(name, {job.key: job for job in jobs if job.case.id in chosen}, side.selection.bin_dir)
        for name, side, jobs in zip("AB", (a, b), planned, strict=True)
    ]


def _require_on_one_side(a: Contender, b: Contender) -> None:
    """Refuses a case that neither side could start. On one side alone, that is a finding."""
    finders, problems = [Finder(side.bin_dir) for side in (a, b)], list[str]()
    for key in (key for key, job in b.jobs.items() if key in a.jobs and not job.skip_reason):
        refusals = []
        for side, finder in zip((a, b), finders, strict=True):
            try:
                require_programs([side.jobs[key]], finder)
            except UsageError as error:
                refusals.append(error.problems)
        problems += refusals[1] if len(refusals) == 2 else ()
    if problems:
        raise UsageError(*problems)


def _require_revisions(sides: Sequence[Side], contenders: Sequence[Contender], records: gate.Records) -> None:
    """Raises UsageError unless each side that names a revision measured that revision."""
    results = [
        {key: result for key, record in records.items() if (result := (record.a, record.b)[at])}
        for at in (0, 1)
    ]
    of_a, of_b = ({r.software.path for r in each.values() if r.software} for each in results)
    for side, contender, own in zip(sides, contenders, results, strict=True):
        # A case that fails may be the one that uses the revision, and its failure says more.
        if side.build and not any(result.is_failure for result in own.values()):
            passed = [(contender.jobs[key], r) for key, r in own.items() if r.status == "passed"]
            require_own_files(side.build, passed, of_a & of_b)


def _setup(job: Job) -> object:
    """Returns what decides a job's figures, apart from the file that it measures."""
    settings = job.case.settings
    env = {name: value for name, value in (settings.env or {}).items() if name != BLAS_LIBRARY}
    return job.backend, job.case.params, resume_settings(type(settings), {**vars(settings), "env": env})


def _sameness_notes(a: Contender, b: Contender, records: gate.Records) -> list[str]:
    """Says which cases ran the same file in the same way on both sides, which is seldom what was meant."""
    compared = [key for key, record in records.items() if record.is_comparable]
    same, elsewhere = [], False
    for key in compared:
        old, new = (result and result.software for result in (records[key].a, records[key].b))
        libraries = [side.facts[key[1]].get("libraries") for side in (a, b)]
        is_set_up_alike = _setup(a.jobs[key]) == _setup(b.jobs[key]) and libraries[0] == libraries[1]
        if old and new and old.sha256 and old.sha256 == new.sha256 and is_set_up_alike:
            same.append(key[0])
            elsewhere |= old.path != new.path or a.jobs[key].case.directory != b.jobs[key].case.directory
    scope = "" if len(same) == len(compared) else f", in {len(same)} case(s) ({first_few(same)})"
    caveat = " Other files that it reads or loads were not compared." * elsewhere
    return [f"Both sides are byte for byte the same program and settings{scope}.{caveat}"] if same else []


def _is_only_worktrees(difference: Difference, a: Side, b: Side) -> bool:
    """Whether a path or command differs only in the temporary folders that the revisions were built in."""
    if not (a.build and b.build and difference.before):
        return False
    return difference.before.replace(str(a.build.worktree), str(b.build.worktree)) == difference.after


def _header(side: Side, contender: Contender, options: Options, request: RequestFacts) -> Run:
    jobs = list(contender.jobs.values())
    labels = {**({"commit": side.build.commit} if side.build else {}), **options.labels}
    filed = running.RunOptions(running.machine_label(None), labels, check=True, trial=True, request=request)
    return running.new_run(
        side.selection, filed, running.environment_of(jobs, contender.facts, contender.bin_dir), jobs
    )


def _store(run: Run, jobs: Sequence[Job], logs: Path, results: Path) -> Run:
    folder = create_run(results, replace(run, check=None), jobs)
    for each in logs.iterdir():
        shutil.move(each, folder)
    with Journal(folder) as journal:
        for result in run.results:
            journal.add(result)
        journal.add_check(run, ())
        journal.append("end", time=(finished := timestamp()), state={})
    return replace(run, folder=folder, finished=finished)


def compare(side_a: Side, side_b: Side, options: Options) -> Run:
    """Measures both sides in turns. Returns B's run with verdicts against A, stored as a trial."""
    machine, started = Machine(), timestamp()
    a, b = _contenders(side_a, side_b, machine, options.only)
    _require_on_one_side(a, b)
    if not (jobs := {**a.jobs, **b.jobs}):
        raise UsageError("neither side has any of the cases")
    allowed = (
        cases_matching([case for case, _ in jobs], options.allow_missing) if options.allow_missing else ()
    )
    records = {key: CaseRecord(_tolerance(job, options)) for key, job in jobs.items()}
    require_writable(options.results)  # the run is stored only once it is measured
    others = machine.survey.gpus if any(scope_of(job.case) == "node" for job in jobs.values()) else ()
    devices = dict.fromkeys(job.device for job in jobs.values())
    with holding([*devices, *others], options.say), tempfile.TemporaryDirectory() as scratch:
        options.say(f"Comparing {len(jobs)} case(s) on {first_few(device.name for device in devices)}")
        Rounds(a, b, records, Path(scratch), options.say).measure(options.budget_seconds)
        if any(side.jobs and not side.facts for side in (a, b)):
            raise UsageError("the budget ended before both sides were ready; raise --budget")
        _require_revisions((side_a, side_b), (a, b), records)
        request = RequestFacts(a=side_a.assignments, b=side_b.assignments)
        run_a = _header(side_a, a if a.jobs else b, options, request)
        run_b = _header(side_b, b if b.jobs else a, options, request)
        limits = {d.id: Expectations([j.case for j in b.jobs.values() if j.device == d]) for d in devices}

        def enforce(result: Result) -> Result:
            return limits[result.device].enforce(result)

        run = gate.judge(run_a, replace(run_b, started=started), records, allowed, enforce)
        assert run.check
        sides = f"A: {side_a.description}; B: {side_b.description}"
        notes = (sides, *_sameness_notes(a, b, records), *run.check.notes)
        changed = tuple(
            each for each in run.check.differences if not _is_only_worktrees(each, side_a, side_b)
        )
        check = replace(run.check, notes=notes, differences=changed)
        redact = redactor_for(job.case for side in (a, b) for job in side.jobs.values())
        run = replace(run, check=redact(check), request=redact(run.request))
        return _store(run, list(b.jobs.values()), Path(scratch), options.results)


def _tolerance(job: Job, options: Options) -> float:
    given = (options.tolerance_percent, job.case.settings.tolerance_percent)
    return next((each for each in given if each is not None), TOLERANCE_PERCENT)
