"""Show the baselines, accept a change as the new normal, mark a problem as known, or pin a run."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from runner.cli import listing, options
from runner.cli.actions import add_actions
from runner.store.folders import find_run, run_folders

if TYPE_CHECKING:
    from runner.store.history import Entry

_ACTIONS = {
    "show": "show the baseline and threshold of each series in RUN",
    "accept": "make RUN the new baseline where it changed, and stop expecting the cases that it lacks",
    "known": "list these cases' regressions without failing the check, until a date",
    "pin": "judge against RUN's figures alone, until unpinned",
    "unpin": "remove RUN's pin, or every pin",
    "clear": "remove all decisions on RUN, or on every run",
}
_DONE = {"accept": "Accepted", "pin": "Pinned", "known": "Marked as known:"}


def last_day(text: str) -> str:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise ArgumentTypeError(f"expected a date as YYYY-MM-DD, found {text!r:.40}") from None
    if day < datetime.now(UTC).date():
        raise ArgumentTypeError(f"{day} has already passed")
    return day.isoformat()


def reason(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("expected a few words")
    return text.strip()


def _add_common(parser: ArgumentParser) -> None:
    options.add_results(parser)
    listing.add_format(parser)


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(run=None, filters=None, reason=None, until=None)
    for name, action in add_actions(parser, _ACTIONS, _add_common).items():
        add, undoing = action.add_argument, name in ("unpin", "clear")
        add("run", metavar="RUN", nargs="?", help=f"default: {'all' if undoing else 'latest'}")
        if not undoing:
            add(
                "--filter",
                dest="filters",
                metavar="GLOB",
                action="append",
                required=name == "known",
                help="only these cases",
            )
        if name in _DONE:
            add(
                "--reason",
                metavar="TEXT",
                type=reason,
                required=name == "known",
                help="why; this is stored with the decision",
            )
        if name == "known":
            add(
                "--until",
                metavar="DATE",
                type=last_day,
                required=True,
                help="the last day, as YYYY-MM-DD in UTC",
            )


def _reasons(marked: Sequence["Entry"], case_id: str, machine: str) -> str | None:
    """Returns the reason for the latest decision of each kind on a case."""
    latest = {
        mark.action: mark
        for entry in marked
        if entry.run.machine_name == machine and case_id.partition("/")[0] in entry.configs
        for mark in entry.marks
        if mark.cases is None or case_id in mark.cases
    }
    return "; ".join(mark.description for mark in latest.values() if mark.reason) or None


def execute(arguments: Namespace) -> int:
    from runner.cli.messages import say
    from runner.store.history import History
    from runner.store.journal import read_header, read_run
    from runner.workflow import decisions

    results, action = arguments.results, arguments.action
    folder = find_run(arguments.run or "latest", results)
    if not arguments.run and action == "show":  # a night that could not start has no cases to show
        started = (
            each for each in reversed(run_folders(results)) if read_header(each).environment["devices"]
        )
        folder = folder if read_header(folder).environment["devices"] else next(started, folder)
    if action in _DONE:
        filters = arguments.filters or ()
        verdicts = decisions.mark(folder, results, action, filters, arguments.reason, arguments.until)
        counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).items())
        until = f", until {arguments.until}" if arguments.until else ""
        say(f"{_DONE[action]} run {folder.name} ({counts}){until}")
        return 0
    with History(results, say) as history:
        if action == "show":
            marked = [entry for entry in history.entries() if entry.marks]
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
                    "reason": _reasons(marked, each.series.measure.case, each.series.setup.machine),
                }
                for each in decisions.series_baselines(folder, history, arguments.filters or ())
            ]
            listing.show(arguments.format, "baselines", rows)
            return 0
        only = arguments.run and read_run(folder).id
        entries = [entry for entry in history.entries() if only in (None, entry.run.id)]
    cleared = decisions.unmark(results, entries, ["pin"] if action == "unpin" else list(_DONE))
    say(
        f"Took back the decisions on {', '.join(e.run.id for e in cleared)}"
        if cleared
        else "Nothing to take back"
    )
    return 0
