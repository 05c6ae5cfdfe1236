"""Collects the turns of one case on both sides, and judges its metrics."""

import math
from dataclasses import dataclass, field, replace
from statistics import median

from runner.judge.paired.decision import Criteria, Pair, decide
from runner.judge.paired.statistics import gain
from runner.model import Metric, Result, Verdict
from runner.model.facts import extended

MetricKey = tuple[str, str]  # the title and the unit


def _judged(result: Result) -> dict[MetricKey, Metric]:
    return {(metric.title, metric.unit): metric for metric in result.metrics if metric.better != "none"}


def _stated_margin(*metrics: Metric) -> float | None:
    ends = [(*metric.interval, metric.value) for metric in metrics if metric.interval and metric.value > 0]
    shares = [(high - low) / 2 / value for low, high, value in ends]
    return math.hypot(*shares) if len(shares) == len(metrics) else None


@dataclass
class CaseRecord:
    """What is known of one case on one device. A side that lacks the case has no result."""

    tolerance_percent: float
    a: Result | None = None  # the latest turn of each side
    b: Result | None = None
    seconds: float = 0  # of all turns
    pairs: dict[MetricKey, list[Pair]] = field(default_factory=dict)
    verdicts: dict[MetricKey, Verdict] = field(default_factory=dict)
    lost_turns: list[str] = field(default_factory=list)  # why A gave no figure, after it had given one
    _turns: dict[MetricKey, list[Pair]] = field(default_factory=dict)  # of the processes that still run

    @property
    def is_comparable(self) -> bool:
        return all(result and result.status == "passed" for result in (self.a, self.b))

    @property
    def is_slower(self) -> bool:
        return any(verdict.outcome == "regressed" for verdict in self.verdicts.values())

    @property
    def undecided(self) -> list[Verdict]:
        """The verdicts that need more pairs. One slower metric settles the case."""
        found = (verdict for verdict in self.verdicts.values() if verdict.outcome == "inconclusive")
        return [] if self.is_slower else list(found)

    @property
    def is_suspect(self) -> bool:
        """Whether the case is undecided, and either looks slower or would fail the gate as too noisy."""
        return any(v.too_noisy or (v.change_percent or 0) < -self.tolerance_percent for v in self.undecided)

    def add_turns(self, a: Result, b: Result, sustained: bool) -> None:
        """Takes a turn of each side. They were `sustained` if each ran until its rate had settled."""
        self.seconds += a.seconds + b.seconds
        if a.status != "passed" and self.is_comparable:  # one bad turn of A must not let B go unjudged
            self.lost_turns.append(a.reason or a.status)
            self.b = b
            return
        self.a, self.b = a, b
        earlier = _judged(a)
        for key, new in _judged(b).items() if self.is_comparable else ():
            if old := earlier.get(key):
                margin = _stated_margin(old, new) if sustained else None
                found = Pair(
                    old.value, new.value, gain(old.value, new.value, new.better), new.better, None, margin
                )
                self._turns.setdefault(key, []).append(found)

    def end_processes(self, workers: int | None) -> None:
        """Makes one pair of the turns since the last call. Turns of one process share its luck."""
        for key, turns in self._turns.items():
            a, b, middle = (
                median(values) for values in zip(*((t.a, t.b, t.gain) for t in turns), strict=True)
            )
            self.pairs.setdefault(key, []).append(replace(turns[0], a=a, b=b, gain=middle, workers=workers))
        self._turns = {}

    def look(self, criteria: Criteria, last: bool = False) -> None:
        """Judges the metrics that are still undecided."""
        for key, pairs in self.pairs.items():
            if key not in self.verdicts or self.verdicts[key].outcome == "inconclusive":
                self.verdicts[key] = decide(pairs, criteria, last)

    def result(self, b: Result) -> Result:
        """Returns B's result with its medians, their verdicts, and in its details every pair."""
        if not self.is_comparable:
            return b
        figures = {
            title: {"a": [p.a for p in pairs], "b": [p.b for p in pairs], "gain": [p.gain for p in pairs]}
            for (title, _), pairs in self.pairs.items()
        }
        metrics, details = tuple(map(self._metric, b.metrics)), extended(b.details, {"pairs": figures})
        return replace(b, metrics=metrics, details=details, seconds=round(self.seconds, 4))

    def _metric(self, metric: Metric) -> Metric:
        if not (verdict := self.verdicts.get(key := (metric.title, metric.unit))):
            return metric
        value, baseline = median(p.b for p in self.pairs[key]), median(p.a for p in self.pairs[key])
        ratio = 1 + (verdict.change_percent or 0) / 100
        if min(value, baseline, ratio) > 0:
            # Two medians of a noisy machine need not stand in the ratio that the pairs show.
            baseline = float(f"{value / ratio if metric.better == 'higher' else value * ratio:.7g}")
        if self.is_slower and verdict.outcome == "inconclusive":
            verdict = replace(verdict, reason="another metric settled the case", too_noisy=None)
        return replace(metric, value=value, interval=None, verdict=replace(verdict, baseline=baseline))
