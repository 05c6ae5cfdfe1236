"""Finds `expect`, `adjust` and `relative_to` entries that match no case, as a mistyped one would."""

from collections.abc import Iterable, Iterator, Sequence

from runner.config.document import Place
from runner.config.source import Config
from runner.config.suites import Suite
from runner.families import Chain
from runner.judge.limits import SuiteLimits
from runner.model import Case
from runner.plan.expand import MAX_CASES, combinations, size_of
from runner.plan.variants import why_unmatched, with_reference


def _entries(suite: Suite) -> dict[tuple[str, int], Place]:
    """Returns the suite's entries that have a condition, by their metric ("" for `adjust`) and position."""
    found = {("", position): entry.place for position, entry in enumerate(suite.adjust) if entry.place}
    for metric, limits in (suite.settings.expect or {}).items():
        place = suite.limit_places[metric]
        found |= {(metric, at): place.at(at) for at, limit in enumerate(limits) if limit.get("when")}
    return found


def _matching(suite: Suite) -> set[tuple[str, int]]:
    adjusted: set[int] = set()
    about = "", suite.config, suite.name, suite.workload.name
    cases = [Case(*about, params, suite.settings) for params in combinations(suite, adjusted)]
    found = {("", position) for position in adjusted}
    if cases and suite.settings.expect:
        limits = SuiteLimits(cases, [])
        found |= {(entry.metric, entry.position) for case in cases for entry in limits.of(case.params)}
    return found


def _awaits_listing(suite: Suite) -> bool:
    """Whether only the suite's program can tell which cases a pattern such as host_* stands for."""
    key = suite.workload.tool and suite.workload.tool.listed
    return bool(key) and not all(params[key].isidentifier() for params in combinations(suite) if key)


def report_unmatched(suites: Iterable[Suite]) -> None:
    """Reports each entry that matches in none of the suites that have it."""
    places: dict[tuple[str, int], Place] = {}
    matched: set[tuple[str, int]] = set()
    for suite in suites:
        # By where it is written: an entry under `defaults` or `*` belongs to many suites.
        entries = {key: (str(place), key[1]) for key, place in _entries(suite).items()}
        places |= zip(entries.values(), _entries(suite).values(), strict=True)
        if matched.issuperset(entries.values()):
            continue
        undecided = size_of(suite) > MAX_CASES or _awaits_listing(suite)
        matched |= {entries[key] for key in (entries if undecided else _matching(suite) & entries.keys())}
    for written, place in places.items():
        if written not in matched:
            place.report("its 'when' matches no case, under any family")


def every_resolution(configs: Sequence[Config], chains: Sequence[Chain]) -> Iterator[Suite]:
    """Yields the configs' suites under each family, both with and without `--set`."""
    for config in configs:
        for with_flags in (False, True) if any(suite.flags for suite in config.suites.values()) else (True,):
            for chain in chains:
                yield from config.resolve(chain, with_flags)


def report_unmatched_references(suites: Iterable[Suite]) -> None:
    """Reports each suite whose `relative_to` matches no case in any of its resolutions."""
    reasons: dict[tuple[str, str], list[tuple[Place, str | None]]] = {}
    for suite in map(with_reference, suites):
        if (reference := suite.settings.relative_to) and size_of(suite) <= MAX_CASES:
            cases = ({**suite.workload.implied, **params} for params in combinations(suite))
            reason = None if _awaits_listing(suite) else why_unmatched(reference, cases)
            reasons.setdefault((suite.config, suite.name), []).append((suite.place.at("relative_to"), reason))
    for found in reasons.values():
        if all(reason for _, reason in found):
            found[0][0].report(str(found[0][1]))
