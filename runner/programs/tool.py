"""What the adapter of a program provides."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from runner.errors import CaseFailed
from runner.model import Case, Params
from runner.programs.log import MAX_RECORD_CHARACTERS, Log
from runner.programs.section import TOO_MANY, Section, TooMany, check_count


@dataclass(frozen=True)
class Command:
    programs: Sequence[str]  # the names that it goes by, best first
    arguments: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    launcher: Sequence[str] = ()
    stdin: str | None = None


class Tool:
    """An adapter. Its cases carry every parameter that has a default.

    A `vendor` is the device's: nvidia, amd, intel, or cpu where no GPU was detected.
    """

    vendors: ClassVar[tuple[str, ...]] = ("nvidia", "amd", "intel")
    # A line that matches one of these fails the test that printed it, whatever the exit status.
    failures: ClassVar[tuple[str, ...]] = ()
    # Files that the program reads from its working directory, which is looked for by them.
    inputs: ClassVar[tuple[str, ...]] = ()
    # Whether it must not start without them, and those of them that must not be empty.
    needs_inputs: ClassVar[bool] = False
    filled_inputs: ClassVar[tuple[str, ...]] = ()
    # A parameter that takes patterns such as host_*, which are matched with the program's `listing`.
    listed: ClassVar[str | None] = None

    def command(self, case: Case, vendor: str) -> Command:
        """Raises ValueError, with a message for users, for a case that the program would get wrong."""
        raise NotImplementedError

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        """Gives each test as soon as it is whole. `cases` is empty for a log from elsewhere."""
        raise NotImplementedError

    def runs_on(self, case: Case, vendor: str) -> bool:
        return vendor in self.vendors

    def batch_key(self, case: Case) -> object:
        """Cases with the same key can share one process. None runs the case alone."""
        return None

    def batch(self, cases: Sequence[Case], vendor: str) -> Command:
        raise NotImplementedError

    def matcher(self, cases: Sequence[Case]) -> Callable[[Section], int | None]:
        """Tells which case of a batch a section belongs to, if that is certain."""
        raise NotImplementedError

    def listing(self) -> Command:
        raise NotImplementedError

    def read_listing(self, log: Log) -> list[str]:
        raise NotImplementedError

    def sections(self, blocks: Iterable[str], cases: Sequence[Case] = ()) -> Iterator[Section]:
        """`read`, with the program's and the suite's failure messages applied."""
        settings = cases[0].settings if cases else {}
        log = Log(blocks, [*self.failures, *settings.get("fail_on", ())], settings.get("require", ()))
        rest, figures = Section(), 0
        try:
            for section in self.read(log, cases):
                check_count(figures := figures + (len(section.metrics) or 1))
                yield _with_what_the_log_saw(section, log)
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
        if _with_what_the_log_saw(rest, log).problem:
            yield rest


def _with_what_the_log_saw(section: Section, log: Log) -> Section:
    section.quote(log.take_complaint())
    if log.lost_a_line:
        section.notes.append(f"passed over a line longer than the limit of {MAX_RECORD_CHARACTERS >> 20} MiB")
        section.problem = section.problem and f"{section.problem}; {section.notes[-1]}"
    return section


def options(params: Params, flags: Mapping[str, str]) -> list[str]:
    """`--flag value` for each parameter that is set; true gives the flag alone, and false nothing."""
    words = []
    for name, flag in flags.items():
        value = params.get(name, False)
        if value is not False:
            words += [flag] if value is True else [flag, str(value)]
    return words


def extra_flags(params: Params) -> list[str]:
    try:
        return shlex.split(params.get("flags", ""))
    except ValueError as error:
        raise ValueError(f"flags: {str(error).lower()}") from error
