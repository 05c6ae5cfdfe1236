"""Rounds on a simulated GPU, whose turns are stretches of holds that were recorded on an H100 and an H200."""

import random
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from statistics import fmean

from runner.judge.paired.record import CaseRecord
from runner.model import Case, Device, Findings, Job, Metric
from runner.model.settings import TimedSettings
from runner.workflow.ab.turns import Contender, Rounds, one_turn

from helpers.holds import TRACES, recorded

GPU = Device("GPU-1", 0, "nvidia", "simulated", ("nvidia",))


@cache
def holds():
    """Returns each hold, with what the stopping rule makes of it, by case id."""
    found = (hold for name in ("h100", "h200") for hold in recorded(TRACES / f"{name}.jsonl.gz"))
    return {f"c/s/n={number}": (hold, hold.replay()[0]) for number, hold in enumerate(found)}


def job_of(case_id, **settings):
    return Job(Case(case_id, "c", "s", "gemm", {}, TimedSettings(**settings)), "cupy", GPU)


@dataclass
class Replayed(Contender):
    chance: random.Random = field(default_factory=random.Random)
    losses: dict = field(default_factory=dict)

    def start(self, keys, stack):
        return lambda: None

    def turn(self, key, logs=None):
        hold, estimate = holds()[key[0]]
        first = self.chance.randrange(len(hold.samples) // 25, len(hold.samples) - estimate.samples)
        rate = (1 - self.losses.get(key[0], 0)) / fmean(hold.samples[first : first + estimate.samples])
        interval = rate * (1 - estimate.margin), rate * (1 + estimate.margin)
        findings = Findings(metrics=(Metric("gflops", rate, "GFLOP/s", "higher", interval=interval),))
        return self.jobs[key].result(findings, "", estimate.warmup_seconds + estimate.timed_seconds)


def compared(seed, losses=()):
    jobs, chance = {(case, GPU.id): job_of(case) for case in holds()}, random.Random(seed)
    records = {key: CaseRecord(2) for key in jobs}
    a, b = (Replayed("", jobs, None, chance=chance, losses=dict(each)) for each in ((), losses))
    random.seed(seed)
    Rounds(a, b, records, Path(), print).measure(None)
    return {key[0]: record for key, record in records.items()}


def outcome(record):
    (verdict,) = record.verdicts.values()
    return verdict.outcome


def test_identical_sides_pass_in_less_than_the_device_time_of_four_runs():
    one_run = sum(estimate.warmup_seconds + estimate.timed_seconds for _, estimate in holds().values())
    for seed in range(5):
        records = compared(seed).values()
        assert set(map(outcome, records)) == {"same"}
        assert sum(record.seconds for record in records) < 3.5 * one_run


def test_a_loss_of_three_percent_is_caught_in_any_case():
    for seed in range(8):
        planted = list(holds())[seed::8]
        records = compared(seed, dict.fromkeys(planted, 0.03))
        assert [case for case, record in records.items() if outcome(record) == "regressed"] == planted


def test_a_turn_on_a_gpu_is_never_cut_short():
    assert one_turn(job := job_of("c/s")) == job
    assert one_turn(job_of("c/s", max_time=0.05)).case.settings.max_time >= 2
    assert one_turn(job_of("c/s", timing="fixed", iterations=5)).case.settings.min_warmup >= 1
    assert one_turn(replace(job, device=replace(GPU, vendor="cpu"))).case.is_turn
