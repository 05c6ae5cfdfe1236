"""Show the baselines, accept a change as the new normal, or pin a run."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from runner.cli import listing, options
from runner.cli.actions import add_actions
from runner.store.folders import find_run

_ACTIONS = {
    "show": "what the next run of RUN's cases would be judged against",
    "accept": "the series that changed in RUN start afresh from it",
    "pin": "judge against RUN's figures alone, until unpinned",
    "unpin": "take back RUN's pin, or every pin",
    "clear": "take back RUN's pin and acceptance, or all",
}


def _add_common(parser: ArgumentParser) -> None:
    options.add_results(parser)
    listing.add_format(parser)


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(run=None, filters=None)
    for name, action in add_actions(parser, _ACTIONS, _add_common).items():
        add, undoing = action.add_argument, name in ("unpin", "clear")
        add("run", metavar="RUN", nargs="?", help=f"default: {'all' if undoing else 'latest'}")
        if not undoing:
            add("--filter", dest="filters", metavar="GLOB", action="append", help="only these cases")


def execute(arguments: Namespace) -> int:
    from runner.cli.messages import say
    from runner.store.history import History
    from runner.store.journal import read_run
    from runner.workflow import retention

    results, action = arguments.results, arguments.action
    folder = find_run(arguments.run or "latest", results)
    if action in ("accept", "pin"):
        chosen = retention.mark(folder, results, action, arguments.filters or ())
        outcomes = Counter(result.outcome or "unchecked" for result in chosen)
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        say(f"{'Pinned' if action == 'pin' else 'Accepted'} run {folder.name} ({counts})")
        return 0
    with History(results, say) as history:
        if action == "show":
            rows = [
                {
                    "case": each.series.measure.case,
                    "device": each.series.setup.device,
                    "metric": each.series.measure.title,
                    "baseline": each.baseline and each.baseline.value,
                    "unit": each.series.measure.unit,
                    "runs": each.baseline.runs if each.baseline else 0,
                    "threshold_percent": each.threshold_percent,
                    "from": each.baseline and each.baseline.source,
                }
                for each in retention.series_baselines(folder, history, arguments.filters or ())
            ]
            listing.show(arguments.format, "baselines", rows)
            return 0
        only = arguments.run and read_run(folder).id
        entries = [entry for entry in history.entries() if only in (None, entry.run.id)]
    cleared = retention.unmark(results, entries, ["pin"] if action == "unpin" else ["pin", "accept"])
    say(
        f"Took back the decisions on {', '.join(e.run.id for e in cleared)}"
        if cleared
        else "Nothing to take back"
    )
    return 0
