"""What the user asked for, and the cases that it comes to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner import families
from runner.config.load import load
from runner.config.source import Config
from runner.config.suites import Layer
from runner.errors import UsageError
from runner.families import Chain
from runner.judge.limits import Expectations
from runner.model import Case
from runner.plan.expand import MAX_CASES, expand, select, size_of
from runner.therock.configs import read_any_config
from runner.workflow.unmatched import every_resolution, report_unmatched, report_unmatched_references


@dataclass(frozen=True)
class Selection:
    configs: Sequence[str]
    family: str | None = None
    overrides: Sequence[str] = ()
    sets: Sequence[str] = ()
    filters: Sequence[str] = ()
    backend: str = "auto"
    device: str | None = None  # an index, id or bus id; several with commas; or all
    bin_dir: str | None = None
    timing: str | None = None
    library: str | None = None  # the BLAS to measure, in place of the back end's own

    def asked_family(self) -> Chain | None:
        name = self.family or os.environ.get("AMDGPU_FAMILIES")
        return families.chain(name) if name else None

    def anchored(self) -> "Selection":
        """Returns a selection that means the same from any working directory, in any environment."""

        def absolute(name: str) -> str:
            return os.path.abspath(name) if os.path.isfile(name) else name  # noqa: PTH100, PTH113

        return replace(
            self,
            configs=[absolute(name) for name in self.configs],
            family=self.family or os.environ.get("AMDGPU_FAMILIES") or None,
            overrides=[absolute(name) for name in self.overrides],
            bin_dir=self.bin_dir and os.path.abspath(self.bin_dir),  # noqa: PTH100
            library=self.library and str(Path(self.library).expanduser().absolute()),
        )


class Planner:
    """Holds loaded configs, and plans them for any family."""

    def __init__(self, selection: Selection) -> None:
        for flag, path in {"--bin-dir": selection.bin_dir, "--library": selection.library}.items():
            if path == "":  # as from an unset shell variable; the system's copy must not stand in
                raise UsageError(f"{flag}: the path is empty; leave the flag out to use the system's copy")
        self._filters = selection.filters
        self._entries_checked = False
        self._problems: list[str] = []
        self.configs: list[Config] = load(
            selection.configs, selection.overrides, selection.sets, self._problems, read_any_config
        )
        if selection.timing:
            for suite in (suite for config in self.configs for suite in config.suites.values()):
                if suite.workload and "timing" in suite.workload.settings:
                    suite.flags.append(Layer(settings={"timing": selection.timing}))
        if self._problems:
            self._add_problems_of_sound_suites()
            raise UsageError(*self._problems)

    def _add_problems_of_sound_suites(self) -> None:
        """Adds the mistakes that show only in the cases, so that users hear of all at once."""
        expand([suite for config in self.configs for suite in config.resolve(()) if suite.sound])

    def families(self) -> list[str]:
        return sorted({family for config in self.configs for family in config.families()})

    def count(self, chain: Chain) -> int:
        """Returns the number of cases before `exclude`, without listing them."""
        return sum(size_of(suite) for config in self.configs for suite in config.resolve(chain))

    def cases(self, chain: Chain) -> list[Case]:
        self._problems.clear()
        cases = expand([suite for config in self.configs for suite in config.resolve(chain)])
        if self._problems:
            raise UsageError(*self._problems)
        Expectations(cases)  # refuses a mistyped limit
        if not self._entries_checked:
            chains = [chain, (), *map(families.chain, self.families())]
            suites = list(every_resolution(self.configs, list(dict.fromkeys(chains))))
            report_unmatched(suites)
            report_unmatched_references(suites)
            if self._problems:
                raise UsageError(*self._problems)
            self._entries_checked = True
        return select(cases, self._filters)


def validate(selection: Selection) -> dict[str, int]:
    """Checks the configs with no family and under each that they name; returns each case count."""
    planner = Planner(selection)
    asked = selection.asked_family()
    counts: dict[str, int] = {}
    problems: dict[str, str] = {}
    names = ["", *planner.families(), *(asked or ())[-1:]]
    chains = {family: families.chain(family) if family else () for family in names}
    # A plan past the limit is refused before any other is listed.
    too_large = {name: chain for name, chain in chains.items() if planner.count(chain) > MAX_CASES}
    for family, chain in (too_large or chains).items():
        try:
            counts[family] = len(planner.cases(chain))
        except UsageError as error:
            for problem in error.problems:
                problems.setdefault(problem, f"{problem} (under family {family})" if family else problem)
    if problems:
        raise UsageError(*problems.values())
    return counts
