"""The native back end: runs cases through programs, alone or many to a process."""

import os
import re
import shlex
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from runner.errors import CaseFailed, UsageError
from runner.execute.crashes import died_by_signal, is_crash, shows_fault
from runner.execute.launch import Finder, Invocation, showing_only
from runner.execute.logs import LOGS, new_log
from runner.execute.processes import Aborted, Ending, Processes, last_line_of, tail_of
from runner.execute.results_file import ResultsFile, reserved
from runner.execute.setup import Setup
from runner.execute.software import software_at
from runner.model import Case, Device, Findings, Job, Software
from runner.model.settings import ProgramSettings
from runner.programs.log import Log
from runner.programs.section import Section, combine, findings_of
from runner.programs.tool import Command, Hardware, Tool
from runner.spec.registry import scope_of, tool_of

_NUMBER = re.compile(r"0x[\da-f]++|\d++")
_LISTING_SECONDS = 60


class Native:
    """Runs the programs of one device. With `retry_crashes`, one that crashed gets a second try."""

    def __init__(
        self, device: Device, finder: Finder, secrets: Sequence[str] = (), retry_crashes: bool = False
    ) -> None:
        self._device, self._finder, self._processes = device, finder, Processes(secrets)
        self._retry_crashes = retry_crashes
        self._only = showing_only([device], os.environ)
        self._secrets, self._setup = secrets, Setup(finder, secrets)
        self.close = self._processes.close

    def abort(self) -> None:
        """Ends the running program and its setup. Any thread may call this."""
        self._processes.abort()
        self._setup.abort()

    def run(self, jobs: Sequence[Job], folder: Path | None) -> Iterator[tuple[Job, Findings]]:
        """Runs jobs of one suite, in any order. With no folder, no log is kept."""
        if folder is None:
            with tempfile.TemporaryDirectory() as scratch:
                yield from ((job, replace(found, log=None)) for job, found in self.run(jobs, Path(scratch)))
            return
        self._folder, self._jobs = folder.absolute(), {job.case.id: job for job in jobs}
        tool, cases = tool_of(jobs[0].case), [job.case for job in jobs]
        with suppress(Aborted):
            if pilots := list(filter(None, map(tool.pilot, cases))):
                piloted = {pilot.id for pilot in pilots}
                cases = [case for case in cases if case.id not in piloted]
                for pilot, findings in self._measure(tool, pilots):
                    job = self._jobs[pilot.id]
                    if findings.status == "passed":
                        cases.append(tool.after_pilot(job.case, findings))
                    else:
                        yield job, tool.described(job.case, replace(findings, metrics=()))
            for case, findings in self._measure(tool, cases):
                yield self._jobs[case.id], tool.described(case, findings)

    def software(self, job: Job) -> Software:
        """Returns the program that a job would run now."""
        command = tool_of(job.case).command(job.case, hardware_of(job))
        return software_at(self._finder.invocation(command, job.case).program)

    def _measure(self, tool: Tool, cases: Sequence[Case]) -> Iterator[tuple[Case, Findings]]:
        groups: dict[object, list[Case]] = {}
        for case in cases:
            groups.setdefault(self._group_of(tool, case), []).append(case)
        for left in groups.values():
            going_on = True
            while going_on and len(left) > 1:
                left, going_on = yield from self._batch(tool, left)
            yield from ((case, self._repeat(tool, case)) for case in left)

    def _group_of(self, tool: Tool, case: Case) -> object:
        """Returns a key that is equal for cases which can share a process."""
        settings = case.settings_as(ProgramSettings)
        # A user's message could not be put down to one case of several.
        alone = settings.repeats > 1 or settings.fail_on or settings.require
        if not alone and (key := tool.batch_key(case)) is not None:
            with suppress(UsageError):  # a templated launcher or environment can differ from case to case
                return key, repr(self._invocation(replace(self._command(tool, case), arguments=()), case))
        return case.id

    def _batch(
        self, tool: Tool, cases: list[Case]
    ) -> Generator[tuple[Case, Findings], None, tuple[list[Case], bool]]:
        """Yields each result as it comes. Returns the cases with none, and whether to batch them again."""
        try:
            invocation = self._invocation(tool.batch(cases, hardware_of(self._jobs[cases[0].id])), cases[0])
        except UsageError:
            return cases, False
        log = self._new_log(cases[0], f"{cases[0].config}/{cases[0].suite}")
        allowed = cases[0].settings.timeout_seconds
        left, match = dict(enumerate(cases)), tool.matcher(cases)
        reached, since = 0, list[Section]()  # the case after the last result, and the output from there on
        self._processes.start(invocation, log, time.monotonic() + allowed)
        for section in tool.sections(self._processes.output(), cases):
            position = match(section) if section.params else None
            since.append(section)
            if position not in left:
                continue
            self._processes.deadline = time.monotonic() + allowed
            reached, since = position, [section]
            # The last case answers for how the program ends. A message may be that of a case with no row.
            if position < len(cases) - 1 and not section.quotes_program:
                yield left.pop(position), self._sourced(findings_of([section]), invocation, log)
                reached, since = position + 1, []
        ending, tail = self._ending(), tail_of(log)
        if not ending.problem:
            is_last = reached == len(cases) - 1 and since and match(since[0]) == reached
            if is_last and not any(section.quotes_program for section in since):
                yield left.pop(reached), self._sourced(findings_of(since[:1]), invocation, log)
            return list(left.values()), False
        started = reached or ending.timed_out or died_by_signal(ending) or shows_fault((), tail)
        if not started or reached not in left:  # this program may not take batches at all
            return list(left.values()), False
        case = left.pop(reached)
        findings = self._sourced(self._concluded(case, since, ending), invocation, log)
        if not ending.timed_out and is_crash(case, ending, since, tail):  # an earlier case may be to blame
            findings = _second_try(findings, self._repeat(tool, case, retry=False))
        yield case, findings
        return list(left.values()), True

    def _repeat(self, tool: Tool, case: Case, retry: bool = True) -> Findings:
        """Runs a case as often as its suite asks. The time-out covers every repeat."""
        try:
            invocation = self._invocation(command := self._command(tool, case), case)
        except UsageError as error:  # it was there when the run began
            return Findings("failed", str(error))
        settings = case.settings_as(ProgramSettings)
        deadline, found = time.monotonic() + settings.timeout_seconds, list[Findings]()
        while len(found) < settings.repeats and (not found or found[-1].status == "passed"):
            findings, crashed = self._once(tool, case, command, invocation, deadline)
            if crashed and retry and self._retry_crashes:
                retry, deadline = False, time.monotonic() + settings.timeout_seconds
                findings = _second_try(findings, self._once(tool, case, command, invocation, deadline)[0])
            found.append(findings)
        flaky = next(filter(None, (each.flaky for each in found)), None)
        combined = combine(found, settings.repeats)
        return replace(combined, flaky=flaky) if flaky and not combined.is_failure else combined

    def _once(
        self, tool: Tool, case: Case, command: Command, invocation: Invocation, deadline: float
    ) -> tuple[Findings, bool]:
        """Starts the program once. Returns its findings, and whether it crashed."""
        try:
            log, ending, sections, afterwards = self._start(tool, case, command, invocation, deadline)
        except (CaseFailed, UsageError) as failure:  # of its setup
            return Findings("failed", str(failure)), False
        if self._device.vendor != "cpu" and scope_of(case) != "node" and any(s.on_host for s in sections):
            of_gpus = [section for section in sections if not section.on_host]
            sections = of_gpus or [
                Section(problem=f"the program found only the CPU, and not {self._device.name}")
            ]
        if not ending.problem and (own_time := tool.own_time(case)):
            sections.append(Section())
            sections[-1].add(own_time, round(ending.seconds * 1e6, 1))
        findings = self._concluded(case, [*sections, *afterwards], ending)
        findings = self._sourced(findings, invocation, log)
        return findings, is_crash(case, ending, sections, findings.log_tail)

    def _start(
        self, tool: Tool, case: Case, command: Command, invocation: Invocation, deadline: float
    ) -> tuple[Path, Ending, list[Section], list[Section]]:
        """Runs a program between its setup and teardown. The last list holds the teardown's failure."""
        asked = time.monotonic()
        with ExitStack() as stack:
            path = invocation.cwd / Path(command.results_file).expanduser() if command.results_file else None
            stack.enter_context(reserved(path))
            deadline += time.monotonic() - asked  # waiting for another device is not this case's time
            problems = stack.enter_context(
                self._setup.around(
                    case, invocation, deadline, lambda key: self._new_log(case, f"{key}-{case.id}")
                )
            )
            log = self._new_log(case, case.id)
            if command.results_flags:
                path = log.with_suffix(".tmp")
                stack.callback(path.unlink, missing_ok=True)
                flags = [flag.format(path) for flag in command.results_flags]
                invocation = replace(invocation, argv=[*invocation.argv, *flags])
            file = ResultsFile(path) if path else None
            self._processes.start(invocation, log, deadline)
            ending = self._ending()
            if command.results_flags and path and not path.exists():  # its output may tell as much
                file = None
            results = file.blocks(log.with_suffix(".results"), self._secrets) if file else None
            sections = list(tool.sections(self._processes.output(), [case], results))
        return log, ending, sections, [Section(problem=problem) for problem in problems]

    def _concluded(self, case: Case, sections: Sequence[Section], ending: Ending) -> Findings:
        """Returns the findings of a program's output, failed if the program ended badly."""
        findings = findings_of(sections)
        if ending.timed_out:
            return replace(
                findings, status="timeout", reason=f"no result within {case.settings.timeout_seconds:g} s"
            )
        if not ending.problem:
            return findings
        said = [section.problem for section in sections if section.quotes_program]
        return replace(
            findings,
            status="failed",
            reason="; ".join([f"the program {ending.problem}", *filter(None, said[:1])]),
        )

    def _ending(self) -> Ending:
        ending = self._processes.wait()
        assert ending
        return ending

    def _command(self, tool: Tool, case: Case) -> Command:
        return tool.command(case, hardware_of(self._jobs[case.id]))

    def _invocation(self, command: Command, case: Case) -> Invocation:
        named = self._jobs[case.id].node_devices
        shown = showing_only(named, os.environ) if named else {} if scope_of(case) == "node" else self._only
        return self._finder.invocation(command, case, shown)

    def _new_log(self, case: Case, title: str) -> Path:
        return new_log(self._folder, case, self._device, title)

    def _sourced(self, findings: Findings, invocation: Invocation, log: Path) -> Findings:
        """Adds what ran, and where its output is."""
        return replace(
            findings,
            details={"command": shlex.join(invocation.argv), **findings.details},
            software=software_at(invocation.program, findings.details.get("version")),
            log=f"{LOGS}/{log.name}",
            log_tail=tail_of(log) if findings.is_failure else None,
        )


def hardware_of(job: Job) -> Hardware:
    return Hardware(job.device.vendor, job.node_gpus)


def _second_try(first: Findings, second: Findings) -> Findings:
    return replace(second, flaky=f"{first.reason} (see {first.log})") if second.status == "passed" else second


def listing(tool: Tool, case: Case, finder: Finder) -> list[str]:
    """Returns the tests that a program says it has."""
    alone = replace(case, settings=replace(case.settings_as(ProgramSettings), launcher=()))
    invocation = finder.invocation(tool.listing(), alone)
    names, problem, said = _listed(tool, invocation)
    if not problem and (empty := tool.empty_listing()):
        # A banner's times and addresses differ from one start to the next.
        banner = {_NUMBER.sub("0", line) for line in _listed(tool, finder.invocation(empty, alone))[0]}
        tests = [name for name in names if _NUMBER.sub("0", name) not in banner]
        names = tests or names  # a program that sets its own filter lists the same both times
    if problem or not names:
        problem = problem or "listed no test"
        raise UsageError(f"{shlex.join(invocation.argv)} {problem}" + (f": {said}" if said else ""))
    return names


def _listed(tool: Tool, invocation: Invocation) -> tuple[list[str], str | None, str]:
    """Returns the names in a listing, why the program failed if it did, and its last line."""
    with tempfile.NamedTemporaryFile() as file, closing(Processes()) as processes:
        processes.start(invocation, Path(file.name), time.monotonic() + _LISTING_SECONDS)
        ending = processes.wait()
        names = tool.read_listing(Log(processes.output()))
        return names, ending.problem if ending else "listed no test", last_line_of(Path(file.name))
