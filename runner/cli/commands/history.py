"""List the stored runs, show a series, carry series over a rename, or prune old runs."""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.cli import listing, options, output, run_flags
from runner.cli.actions import add_actions
from runner.errors import UsageError, suggest
from runner.exports.text import with_unit

if TYPE_CHECKING:
    from runner.store.history import Entry, History, Trend

_SHOWN_RUNS = 30
_ACTIONS = {
    "list": "the runs, oldest first",
    "series": "the figures of some cases, run by run",
    "rename": "carry series over to a renamed config, suite or case",
    "prune": "delete old runs, except those that a decision or a standing regression needs",
}


def count(text: str) -> int:
    if not 1 <= (value := int(text)) <= 500_000:
        raise ArgumentTypeError(f"expected a whole number from 1 to 500,000, found {text}")
    return value


def days(text: str) -> int:
    return count(text.lower().removesuffix("d"))


def _add_common(parser: ArgumentParser) -> None:
    options.add_results(parser)
    parser.add_argument("--config", metavar="NAME", help="only runs of this config")
    parser.add_argument("--machine", metavar="NAME", help="only runs on this machine")
    run_flags.add_labels(parser, "only runs with this label")
    parser.add_argument(
        "--last",
        metavar="N",
        type=count,
        help=f"only the last N runs (default: {_SHOWN_RUNS} in a table, all in JSON)",
    )
    listing.add_format(parser)


def configure(parser: ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS, _add_common)
    series, prune = actions["series"], actions["prune"]
    actions["rename"].add_argument("old", metavar="OLD", help="a config, CONFIG/SUITE or a case's id")
    actions["rename"].add_argument("new", metavar="NEW", help="its new name")
    series.add_argument(
        "filters", metavar="GLOB", nargs="+", help="the cases to show, by id, suite or key=value"
    )
    series.add_argument("--metric", metavar="NAME", help="the metric to show (default: each case's first)")
    prune.add_argument(
        "--keep", metavar="N", type=count, help="keep the last N runs of each machine, config and device"
    )
    prune.add_argument("--older-than", metavar="DAYS", type=days, help="delete only runs older than this")
    prune.add_argument("--dry-run", action="store_true", help="list the runs to delete, and delete nothing")


def execute(arguments: Namespace) -> int:
    from runner.cli.messages import say
    from runner.store.history import History
    from runner.workflow import decisions, retention

    if not arguments.results.is_dir():
        raise UsageError(f"there is no results folder {arguments.results}")
    if arguments.action == "prune" and (arguments.last or not (arguments.keep or arguments.older_than)):
        raise UsageError("say what to keep, with --keep N or --older-than DAYS (and without --last)")
    last = arguments.last or (_SHOWN_RUNS if arguments.format == "table" else sys.maxsize)
    with History(arguments.results, say) as history:
        for reason in history.unreadable:
            say(f"Left out: {reason}")
        entries = _chosen(history, arguments)
        if arguments.action == "rename":
            old, new, runs = decisions.rename(
                arguments.results, history, entries, arguments.old, arguments.new
            )
            say(f"Carried {old} over to {new}, in {runs} run(s)")
            return 0
        if arguments.action == "series":
            _show_series(history, entries, arguments, last)
            return 0
        if arguments.action == "prune":
            total, entries = (
                len(entries),
                retention.expendable(history, entries, arguments.keep, arguments.older_than),
            )
            if not arguments.dry_run:
                entries = retention.remove(arguments.results, entries, say)
            say(f"{'Would delete' if arguments.dry_run else 'Deleted'} {len(entries)} of {total} runs")
            last = sys.maxsize
        elif len(entries) > last:
            say(f"The last {last} of {len(entries)} runs; --last N shows more")
    listing.show(arguments.format, "runs", [_run_row(entry) for entry in entries[-last:]])
    return 0


def _chosen(history: "History", arguments: Namespace) -> list["Entry"]:
    everything, config, machine = history.entries(trials=True), arguments.config, arguments.machine
    configs = {name for entry in everything for name in entry.configs}
    if config and config not in configs and Path(config).stem in configs:  # given as its file
        config = Path(config).stem
    machines = {entry.run.machine_name for entry in everything}
    for what, given, known in (("config", config, configs), ("machine", machine, machines)):
        if given and known and given not in known:
            raise UsageError(f"no run is of the {what} '{given}'; {suggest(given, sorted(known))}")
    trials = arguments.action in ("list", "prune")
    return history.entries(config, machine, run_flags.labels_from(arguments), trials=trials)


def _run_row(entry: "Entry") -> dict[str, Any]:
    run = entry.run
    traits = {"unfinished": not run.finished, "trial": run.is_trial, "dated in the future": run.is_misdated}
    notes = [word for word, applies in traits.items() if applies]
    notes += [
        *(mark.description for mark in entry.marks if mark.reason),
        *(run.check.problems if run.check else ()),
    ]
    return {
        "run": run.id,
        "machine": run.machine_name,
        "configs": entry.configs,
        "cases": entry.statuses,
        "verdicts": entry.outcomes,
        "labels": run.labels,
        "baseline": sorted({mark.action for mark in entry.marks}),
        "notes": notes,
    }


def _points(trend: "Trend", entries: Sequence["Entry"], last: int) -> list[dict[str, Any]]:
    from runner.store.series import STATES, device_key

    points = []
    for position, value, state in zip(
        *(each[-last:].tolist() for each in (trend.runs, trend.values, trend.states)), strict=True
    ):
        run = entries[position].run
        devices = run.environment["devices"].items()
        device: dict[str, Any] = next(
            (facts for key, facts in devices if device_key(run, key) == trend.series.setup.device), {}
        )
        versions = {key: device.get(key) for key in ("driver", "libraries")}
        points.append(
            {"run": run.id, "value": value, "verdict": STATES[state], **versions, "labels": run.labels}
        )
    return points


def _show_series(history: "History", entries: Sequence["Entry"], arguments: Namespace, last: int) -> None:
    from runner.exports.text import pairs
    from runner.model import Case
    from runner.plan.expand import select

    measures = history.measures()
    cases = {m.case: Case(m.case, m.config, m.suite, "", {}) for m in measures}
    ids = {case.id for case in select(list(cases.values()), arguments.filters)} if cases else set()
    names = {m.metric for m in measures if m.case in ids}
    if wanted := arguments.metric:
        if not (chosen := {name for name in names if name.lower() == wanted.lower()}):
            raise UsageError(f"no metric '{wanted}'; {suggest(wanted, sorted(names))}")
        names = chosen
    if not (trends := history.trends(entries, not wanted, lambda m: m.case in ids and m.metric in names)):
        raise UsageError(f"no such run in {arguments.results} holds a figure of these cases")
    found = []
    for trend in trends:
        (setup, measure), points = trend.series, _points(trend, entries, last)
        method = json.loads(setup.method)
        if arguments.format == "json":
            mappings = {"method": method, "labels": json.loads(measure.labels), "points": points}
            found.append(measure._asdict() | setup._asdict() | mappings)
        else:
            where = f"{setup.machine}, {setup.device}, {setup.backend} back end {pairs(method)}".rstrip()
            output.write(
                listing.table(f"{measure.case}: {with_unit(measure.title, measure.unit)} on {where}", points)
            )
    if arguments.format == "json":
        listing.show("json", "series", found)
