"""What the adapter of a program provides."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

from runner.errors import CaseFailed
from runner.families import Chain
from runner.fields import given, integer, text
from runner.model import Case, Findings, Params
from runner.model.settings import ProgramSettings, ToolSettings
from runner.programs.log import Log, Reading
from runner.programs.patterns import pattern_of
from runner.programs.section import TOO_MANY, Quantity, Section, TooMany, check_count
from runner.programs.setup import SetupSettings
from runner.programs.templates import render_words

# Parameters that many programs have. The counts have no default, as a suite key may give them.
Flags = Annotated[str | None, text("Further arguments, passed on as they are.")]
DeviceNumber = Annotated[
    int | None, integer("The program's own number for a device, in place of --device.", 0)
]
Iterations = Annotated[int | None, integer("Timed launches.", maximum=2**31 - 1)]
ColdIterations = Annotated[int | None, integer("Warm-up launches.", 0, maximum=2**31 - 1)]
_VERSION_CHARACTERS = 200


@dataclass(frozen=True)
class Command:
    programs: Sequence[str]  # the names that it goes by, best first
    arguments: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    launcher: Sequence[str] = ()
    stdin: str | None = None
    # Results are read from a file and not from the output, if one of these is set.
    results_file: str | None = None  # one that the program writes anyway, from its working directory
    results_flags: Sequence[str] = ()  # arguments that make it write one; {} stands for the path


@dataclass(frozen=True)
class Hardware:
    """What a command will run on."""

    vendor: str = "cpu"  # nvidia, amd, intel, or cpu where no GPU was detected
    gpus: int = 1  # that the program will see


class Tool:
    """The adapter of a program: it makes a case's command, and reads the output. It starts no process."""

    params_type: ClassVar[type]  # a dataclass, declared as `runner.fields` describes
    vendors: ClassVar[tuple[str, ...]] = ("nvidia", "amd", "intel")
    # A line that matches one of these fails the test that printed it, whatever the exit status.
    failures: ClassVar[tuple[str, ...]] = ()
    # A regular expression with one group, around the version that the program prints.
    version_pattern: ClassVar[str | None] = None
    # Files that the program reads from its working directory, which is looked for by them.
    inputs: ClassVar[tuple[str, ...]] = ()
    # Whether it must not start without them, and those of them that must not be empty.
    needs_inputs: ClassVar[bool] = False
    filled_inputs: ClassVar[tuple[str, ...]] = ()
    # A parameter that takes patterns such as host_*, which are matched with the program's `listing`.
    listed: ClassVar[str | None] = None
    # Parameters by which the program picks a device itself. With one of them set, it must see every GPU.
    device_params: ClassVar[tuple[str, ...]] = ("device",)

    def command(self, case: Case, hardware: Hardware) -> Command:
        """Returns the case's command. Raises ValueError for a case that the program would get wrong."""
        raise NotImplementedError

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        """Yields each test as soon as it is whole. `cases` is empty for a log from elsewhere."""
        raise NotImplementedError

    def reading(self, cases: Sequence[Case]) -> Reading:
        """Returns how `read` gets its lines. By default they have neither prefixes nor indentation."""
        settings = cases[0].settings_as(ProgramSettings) if cases else ProgramSettings()
        return Reading(
            unindent=True,
            hosts=True,
            ranks_apart=len(cases) < 2,  # a batch's results are taken while it runs
            either_form=bool(settings.fail_on or settings.require or settings.version_pattern),
        )

    def values(self, case: Case) -> Params:
        """Returns the case's parameters with their defaults, as a suite's templates see them."""
        return given(case.params_as(self.params_type))

    def check(self, case: Case) -> None:
        """Raises ValueError for a case whose program could not be started, or would get it wrong."""
        self.command(case, Hardware())
        settings = case.settings_as(ProgramSettings)
        program = settings.program if isinstance(settings, ToolSettings) else None
        if words := list(filter(None, (*settings.launcher, settings.cwd, program))):
            render_words(words, self.values(case))
        if isinstance(settings, SetupSettings):
            settings.check_setup(self.values(case))
        for pattern in (*settings.fail_on, *settings.require):
            if pattern_of(pattern).matches(""):
                raise ValueError(f"pattern '{pattern:.60}' matches every line")
        if settings.version_pattern and pattern_of(settings.version_pattern).groups != 1:
            raise ValueError("version_pattern needs exactly one group, around the version")

    def runs_on(self, case: Case, vendor: str) -> bool:
        return vendor in self.vendors

    def refusal(self, case: Case, families: Chain) -> str | None:
        """Returns why the program cannot measure the case on such a device, if it cannot."""
        return None

    def chooses_device(self, case: Case) -> bool:
        return any(name in case.params for name in self.device_params)

    def is_from_rocm(self, case: Case) -> bool:
        """Whether the program is part of a ROCm build, even if its name does not show it."""
        return False

    def for_saved_log(self, case: Case) -> list[Case]:
        """Returns the `cases` with which to read a log from elsewhere. Raises ValueError if it cannot be."""
        return []

    def own_time(self, case: Case) -> Quantity | None:
        """Returns the metric for the program's wall time, if that is the case's figure."""
        return None

    def pilot(self, case: Case) -> Case | None:
        """Returns a short case to run first, for a program whose counts depend on how long a call takes."""
        return None

    def after_pilot(self, case: Case, found: Findings) -> Case:
        """Returns the case with the counts that its pilot suggests."""
        raise NotImplementedError

    def described(self, case: Case, findings: Findings) -> Findings:
        """Returns the findings with their method, and any details that follow from the case."""
        return replace(findings, method={"program": case.workload})

    def batch_key(self, case: Case) -> object:
        """Cases with the same key can share one process. None runs the case alone."""
        return None

    def batch(self, cases: Sequence[Case], hardware: Hardware) -> Command:
        raise NotImplementedError

    def matcher(self, cases: Sequence[Case]) -> Callable[[Section], int | None]:
        """Tells which case of a batch a section belongs to, if that is certain."""
        raise NotImplementedError

    def listing(self) -> Command:
        raise NotImplementedError

    def empty_listing(self) -> Command | None:
        """Returns a command that lists no test. What it prints is the program's banner, and no test."""
        return None

    def read_listing(self, log: Log) -> list[str]:
        raise NotImplementedError

    def sections(
        self, blocks: Iterable[str], cases: Sequence[Case] = (), results: Iterable[str] | None = None
    ) -> Iterator[Section]:
        """Reads a log, or else the blocks of a `results` file. Failure messages in either fail a section."""
        settings = cases[0].settings_as(ProgramSettings) if cases else ProgramSettings()
        log = Log(blocks, [*self.failures, *settings.fail_on], settings.require, self.reading(cases))
        pattern = settings.version_pattern or self.version_pattern
        versions = log.capture(pattern) if pattern else []
        rest, figures = Section(), 0
        try:
            if results is not None:
                log.read_instead(results)
            for section in self.read(log, cases):
                check_count(figures := figures + (len(section.metrics) or 1))
                if version := next(filter(None, versions), None):
                    section.details.setdefault("version", version.strip()[:_VERSION_CHARACTERS])
                section.quote(log.take_complaint())
                yield section
        except TooMany:
            yield Section(problem=TOO_MANY)
            return
        except CaseFailed as failure:
            rest.fail(str(failure))
        try:
            log.finish()
        except CaseFailed as failure:
            rest.fail(str(failure))
        if log.unseen:
            rest.fail(f"no line matches '{log.unseen[0]}', which the suite requires")
        rest.quote(log.take_complaint())
        if rest.problem:
            yield rest


def own_program(case: Case) -> tuple[str]:
    """Returns the program of a tool that is a library, and so has no usual name. May raise ValueError."""
    if not (program := case.settings_as(ToolSettings).program):
        raise ValueError(f"needs 'program', the path of an executable that was built with {case.workload}")
    return (program,)


def options(params: Params, flags: Mapping[str, str]) -> list[str]:
    """Returns `--flag value` for each parameter that is set; true gives the flag alone."""
    words = []
    for name, flag in flags.items():
        value = params.get(name)
        if value is not None and value is not False:
            words += [flag] if value is True else [flag, str(value)]
    return words


def extra_flags(flags: str | None) -> list[str]:
    try:
        return shlex.split(flags or "")
    except ValueError as error:
        raise ValueError(f"flags: {str(error).lower()}") from error
