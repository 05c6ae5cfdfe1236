"""Checks synthetic nights in this process, with figures that the test dictates."""

from itertools import chain, count, repeat

from runner.store.history import History
from runner.store.journal import read_run
from runner.workflow.check import Checker

from helpers.nights import RESULTS, result_of, run_of
from support import store

_CLOCK = count()


def results_of(cases, **more):
    """`cases` maps each id to a figure, or to the keys of its result."""
    given = {case: each if isinstance(each, dict) else {"value": each} for case, each in cases.items()}
    return [result_of(case, **more | keys) for case, keys in given.items()]


def night(cases, repeats=(), check=True, tolerance=None, labels=None, method=None, **request):
    """Stores a run after all earlier ones. `repeats` are like `cases`, one for each round; the last stays."""
    more = {"method": method} if method else {}
    RESULTS.mkdir(exist_ok=True)
    days_ago = 900 - next(_CLOCK) / 100
    run = run_of(results_of(cases, **more), days_ago, request=request, labels=labels or {})
    if check:
        with History(RESULTS) as history:
            checker = Checker(run, history, lambda _: tolerance, {(r.id, r.device) for r in run.results})
        rounds = chain(repeats, repeat(repeats[-1] if repeats else cases))

        def again(keys):
            return [each for each in results_of(next(rounds), **more) if (each.id, each.device) in keys]

        checker.remeasure(again)
        run = checker.judged(lambda result: result, (), ())
    return read_run(store(run))


def nights(values, case="c/s/a", **options):
    """Returns the exit status of each night."""
    return [night({case: value}, **options).exit_status for value in values]
