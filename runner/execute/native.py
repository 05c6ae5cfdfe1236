"""The native back end: runs cases through programs, alone or many to a process."""

import hashlib
import os
import re
import shlex
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from runner.errors import UsageError
from runner.execute import pilot
from runner.execute.launch import Finder, Invocation, showing_only
from runner.execute.processes import Aborted, Ending, Processes, tail_of
from runner.model import Case, Device, Findings, Job
from runner.programs.log import Log
from runner.programs.section import TIME, Section, combine, findings_of
from runner.programs.tool import Command, Tool
from runner.spec.programs import adapt, scope_of

_LOGS = "logs"
_LISTING_SECONDS = 60


class Native:
    """Runs the programs of one device."""

    def __init__(self, device: Device, finder: Finder) -> None:
        self._device, self._finder, self._processes = device, finder, Processes()
        self._only = showing_only([device], os.environ)
        self.abort, self.close = self._processes.abort, self._processes.close

    def run(self, jobs: Sequence[Job], folder: Path | None) -> Iterator[tuple[Job, Findings]]:
        """Runs jobs of one suite, in any order. With no folder, no log is kept."""
        if folder is None:
            with tempfile.TemporaryDirectory() as scratch:
                yield from ((job, replace(found, log=None)) for job, found in self.run(jobs, Path(scratch)))
            return
        self._folder = folder.absolute()
        (folder / _LOGS).mkdir(exist_ok=True)
        tool, by_id = adapt(jobs[0].case)[0], {job.case.id: job for job in jobs}
        cases = [adapt(job.case)[1] for job in jobs]
        with suppress(Aborted):
            if pilot.is_needed(cases[0]):
                ready = []
                for case, findings in self._measure(tool, [pilot.trial(case) for case in cases]):
                    if findings.status == "passed":
                        ready.append(pilot.sized(adapt(by_id[case.id].case)[1], findings))
                    else:
                        yield by_id[case.id], replace(findings, metrics=(), method=pilot.method(case))
                cases = ready
            for case, findings in self._measure(tool, cases):
                yield by_id[case.id], pilot.described(case, findings)

    def _measure(self, tool: Tool, cases: Sequence[Case]) -> Iterator[tuple[Case, Findings]]:
        groups: dict[object, list[Case]] = {}
        for case in cases:
            groups.setdefault(self._group_of(tool, case), []).append(case)
        for left in groups.values():
            while len(left) > 1:
                before = len(left)
                left = yield from self._batch(tool, left)
                if len(left) == before or not self._ending().problem:
                    break
                # It died part of the way, most likely of the first case that is left.
                yield from ((case, self._repeat(tool, case)) for case in left[:1])
                left = left[1:]
            yield from ((case, self._repeat(tool, case)) for case in left)

    def _group_of(self, tool: Tool, case: Case) -> object:
        """Cases of one group share a process."""
        settings = case.settings
        # A user's message could not be put down to one case of several.
        alone = settings.get("repeats", 1) > 1 or settings.get("fail_on") or settings.get("require")
        if not alone and (key := tool.batch_key(case)) is not None:
            with suppress(UsageError):  # a templated launcher or environment can differ from case to case
                return key, repr(self._launch(tool, replace(self._command(tool, case), arguments=()), case))
        return case.id

    def _batch(self, tool: Tool, cases: list[Case]) -> Generator[tuple[Case, Findings], None, list[Case]]:
        """Gives each sound result as it comes. Returns the cases with none, whose own runs will say why."""
        try:
            launch = self._launch(tool, tool.batch(cases, self._device.vendor), cases[0])
        except UsageError:
            return cases
        log = self._new_log(cases[0], f"{cases[0].config}/{cases[0].suite}")
        allowed = cases[0].timeout_seconds
        left, match, last = dict(enumerate(cases)), tool.matcher(cases), None
        self._processes.start(launch, log, time.monotonic() + allowed)
        for section in tool.sections(self._processes.output(), cases):
            position, findings = match(section) if section.params else None, findings_of([section])
            if position not in left:
                last = None if section.problem else last
                continue
            self._processes.deadline = time.monotonic() + allowed
            if findings.status != "failed":
                if position == len(cases) - 1:  # it answers for how the program ends
                    last = findings
                else:
                    yield left.pop(position), self._sourced(findings, launch, log)
        if last and not self._ending().problem:
            yield left.pop(len(cases) - 1), self._sourced(last, launch, log)
        return list(left.values())

    def _repeat(self, tool: Tool, case: Case) -> Findings:
        """The time-out covers every repeat."""
        try:
            launch = self._launch(tool, self._command(tool, case), case)
        except UsageError as error:  # it was there when the run began
            return Findings("failed", str(error))
        deadline, repeats = time.monotonic() + case.timeout_seconds, case.settings.get("repeats", 1)
        found: list[Findings] = []
        while len(found) < repeats and (not found or found[-1].status == "passed"):
            found.append(self._once(tool, case, launch, deadline))
        return combine(found, repeats)

    def _once(self, tool: Tool, case: Case, launch: Invocation, deadline: float) -> Findings:
        log = self._new_log(case, case.id)
        self._processes.start(launch, log, deadline)
        ending = self._ending()
        sections = list(tool.sections(self._processes.output(), [case]))
        if self._device.vendor != "cpu" and scope_of(case) != "node" and any(s.on_host for s in sections):
            of_gpus = [section for section in sections if not section.on_host]
            sections = of_gpus or [
                Section(problem=f"the program found only the CPU, and not {self._device.name}")
            ]
        if case.workload == "command" and not case.settings.get("metrics") and not ending.problem:
            sections.append(Section())
            sections[-1].add(TIME, round(ending.seconds * 1e6, 1))
        findings = findings_of(sections)
        if ending.timed_out:
            findings = replace(
                findings, status="timeout", reason=f"no result within {case.timeout_seconds:g} s"
            )
        elif ending.problem:
            said = [section.problem for section in sections if section.quotes_program]
            findings = replace(
                findings,
                status="failed",
                reason="; ".join([f"the program {ending.problem}", *filter(None, said[:1])]),
            )
        return self._sourced(findings, launch, log)

    def _ending(self) -> Ending:
        ending = self._processes.wait()
        assert ending
        return ending

    def _command(self, tool: Tool, case: Case) -> Command:
        return tool.command(case, self._device.vendor)

    def _launch(self, tool: Tool, command: Command, case: Case) -> Invocation:
        return self._finder.launch(tool, command, case, {} if scope_of(case) == "node" else self._only)

    def _new_log(self, case: Case, title: str) -> Path:
        """A file of its own, however often the case has run."""
        digest = hashlib.sha1(f"{case.id} {self._device.id}".encode(errors="replace")).hexdigest()[:8]
        stem = re.sub(r"[^\w=.,-]+", "_", title, flags=re.ASCII)[:150].lstrip(".-")
        for attempt in count(1):
            path = self._folder / _LOGS / f"{stem}-{digest}{f'-{attempt}' if attempt > 1 else ''}.log"
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
        return path

    def _sourced(self, findings: Findings, launch: Invocation, log: Path) -> Findings:
        return replace(
            findings,
            details={"command": shlex.join(launch.argv), **findings.details},
            notes=findings.notes + launch.notes,
            log=f"{_LOGS}/{log.name}",
            log_tail=tail_of(log) if findings.is_failure else None,
        )


def listing(tool: Tool, case: Case, finder: Finder) -> list[str]:
    """The tests that a program says it has."""
    alone = replace(case, settings={**case.settings, "launcher": ()})
    launch = finder.launch(tool, tool.listing(), alone)
    with tempfile.NamedTemporaryFile() as file, closing(Processes()) as processes:
        processes.start(launch, Path(file.name), time.monotonic() + _LISTING_SECONDS)
        ending = processes.wait()
        names = tool.read_listing(Log(processes.output()))
        if not ending or ending.problem or not names:
            problem = (ending and ending.problem) or "listed no test"
            said = (tail_of(Path(file.name)) or "").strip().rpartition("\n")[2]
            raise UsageError(f"{shlex.join(launch.argv)} {problem}" + (f": {said}" if said else ""))
    return names
