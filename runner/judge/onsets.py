"""Finds between which two runs a regression began."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from runner.judge.baselines import ALARM, FAILED, UNCHECKED, relevant
from runner.judge.verdicts import Judge
from runner.model import Onset, Run, RunRef
from runner.store.history import Entry, History, Scan
from runner.store.series import Series


def _reference(run: Run) -> RunRef:
    return RunRef(run.id, run.labels)


class Onsets:
    """For each series, its last good run and the first bad one after that, should it regress in `run`."""

    def __init__(
        self, history: History, entries: Sequence[Entry], run: Run, judges: dict[Series, Judge]
    ) -> None:
        self._rows = {series: row for row, series in enumerate(judges)}
        self._first_bad = np.full(len(judges), _reference(run), object)
        self._last_good = np.full(len(judges), None, object)
        self._standing = np.zeros(len(judges), bool)
        series = list(judges)
        history.scan(relevant(entries, series), series, partial(self._search, list(judges.items())))

    def _search(self, judges: Sequence[tuple[Series, Judge]], scan: Scan) -> None:
        searching = np.ones(len(judges), bool)
        for entry, rows, figures in scan:
            wanted = searching[rows] & (figures["state"] != FAILED)
            rows, states, values = rows[wanted], figures["state"][wanted], figures["value"][wanted]
            # An unchecked run has no verdict, and that of an accepted or pinned run no longer holds.
            by_value = states == UNCHECKED
            for mark in (mark for mark in entry.marks if mark.action != "known"):
                cases = (judges[row][0].measure.case for row in rows)
                by_value |= np.array([mark.cases is None or case in mark.cases for case in cases], bool)
            bad = ALARM[states]
            for at in np.flatnonzero(by_value):
                _, judge = judges[rows[at]]
                bad[at] = judge.is_loss(judge.change(float(values[at])))
            self._standing[rows[bad & ALARM[states]]] = True
            self._first_bad[rows[bad]] = self._last_good[rows[~bad]] = _reference(entry.run)
            searching[rows[~bad]] = False
            if not searching.any():
                return

    def of(self, series: Series) -> Onset:
        row = self._rows[series]
        return Onset(self._first_bad[row], self._last_good[row], bool(self._standing[row]))
