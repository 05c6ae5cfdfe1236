"""Decides which of a node's runs count, so that neither an old run nor a quick look can clear the node."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.exports.hostlist import fold
from runner.exports.text import counted
from runner.judge.peers.records import Problem
from runner.model import Metric, Result, Run


@dataclass(frozen=True)
class Source:
    """A stored run, with those of its configs whose results count."""

    path: Path
    header: Run
    configs: frozenset[str]


@dataclass(frozen=True)
class Choice:
    nodes: dict[str, list[Source]] = field(default_factory=lambda: defaultdict(list))  # newest run first
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _gpus(run: Run) -> set[str]:
    return {key for key, facts in run.environment["devices"].items() if facts.get("vendor") != "cpu"}


def _is_experiment(run: Run) -> bool:
    """Whether the run may have measured something other than its config: a trial, or a run with --set."""
    return run.is_trial or (bool(run.request.get("sets")) and not run.is_night)


def _replaces(newer: Run, older: Run) -> bool:
    """Whether `newer` set out to measure all that `older` did, for a config that they share.

    The older run is then left out whole, so that its figures cannot stand in for a GPU that is gone.
    """
    gpus, old_gpus = _gpus(newer), _gpus(older)
    if gpus and old_gpus and gpus.isdisjoint(old_gpus):
        return False
    if gpus and gpus < old_gpus and newer.request.get("device", "all") != "all":
        return False
    filters, old_filters = (set(run.request.get("filters") or ()) for run in (newer, older))
    return not filters or bool(old_filters and old_filters <= filters)


def _newest_first(headers: Iterable[tuple[Path, Run]]) -> list[Source]:
    """Sorts the runs, with those dated in the future last. Of copies of a run, a folder is preferred."""
    ranked = sorted(headers, key=lambda pair: (pair[1].order, pair[0].is_dir()))
    unique = {(run.machine_name, run.id): (path, run) for path, run in ranked}
    return [
        Source(path, run, frozenset(run.environment["configs"])) for path, run in reversed(unique.values())
    ]


def _without_experiments(sources: Sequence[Source], choice: Choice) -> list[Source]:
    """Drops the experiments, unless most nodes have nothing else: then the whole fleet ran that way."""
    ordinary = {
        (s.header.machine_name, c) for s in sources if not _is_experiment(s.header) for c in s.configs
    }
    every = {(source.header.machine_name, config) for source in sources for config in source.configs}
    with_ordinary, without = (Counter(c for _, c in pairs) for pairs in (ordinary, every - ordinary))
    for node, config in sorted(every - ordinary):
        if with_ordinary[config] >= without[config]:
            reason = f"its only runs of {config} are trials or were made with --set"
            choice.problems.append(Problem(node, "absent", reason, accuses=False))
    kept, dropped = [], []
    for source in sources:
        node = source.header.machine_name
        allowed = {c for c in source.configs if (node, c) not in ordinary and without[c] > with_ordinary[c]}
        if not _is_experiment(source.header):
            kept.append(source)
        elif allowed:
            kept.append(replace(source, configs=frozenset(allowed)))
        else:
            dropped.append(node)
    if dropped:
        choice.notes.append(
            f"Left out {counted(len(dropped), 'run')} with --trial or --set on {fold(dropped)}."
        )
    return kept


def choose(headers: Iterable[tuple[Path, Run]]) -> Choice:
    """Returns each node's runs that no newer run replaces."""
    choice, replaced = Choice(), []
    for source in _without_experiments(_newest_first(headers), choice):
        taken = choice.nodes[source.header.machine_name]
        covered = (newer.configs for newer in taken if _replaces(newer.header, source.header))
        if (configs := source.configs.difference(*covered)) or not source.configs:
            taken.append(replace(source, configs=configs))
        else:
            replaced.append(source.header.machine_name)
    if replaced:
        choice.notes.append(
            f"Left out {counted(len(replaced), 'older run')} of {fold(replaced)}. "
            "If those were other machines of the same name, give each its own with `runner run --machine`."
        )
    return choice


def _worse_metric(first: Metric, second: Metric) -> Metric:
    pick = min if first.better == "higher" else max
    return pick(first, second, key=lambda metric: metric.value)


def _worse_result(first: Result, second: Result) -> Result:
    if first.is_failure or second.is_failure:
        return first if first.is_failure else second
    if (first.backend, first.method) != (second.backend, second.method):
        return first
    others = {(metric.title, metric.unit): metric for metric in second.metrics}
    metrics = (_worse_metric(each, others.get((each.title, each.unit), each)) for each in first.metrics)
    return replace(first, metrics=tuple(metrics))


def without_repeats(runs: Sequence[Run]) -> list[Run]:
    """Leaves one result for each case and device among a node's runs, which come oldest first.

    Where a later, narrower run measured a case again, the worse figures count.
    """
    if len(runs) < 2:
        return list(runs)
    worst: dict[tuple[str, str], Result] = {}
    for result in (result for run in runs for result in run.results):
        key = result.id, result.device
        worst[key] = _worse_result(worst[key], result) if key in worst else result
    return [
        replace(run, results=tuple(filter(None, (worst.pop((r.id, r.device), None) for r in run.results))))
        for run in runs
    ]
