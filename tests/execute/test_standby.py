from dataclasses import replace

import psutil

from runner.execute.schedule import Scheduler
from runner.execute.standby import Standby
from runner.workflow.machine import Machine
from runner.workflow.placement import place
from runner.workflow.selection import Selection

from support import wait_for


def one_job():
    selection = Selection(["rocblas"], family="cpu", filters=["dot/n=1000,precision=f32"], timing="fixed")
    return place(selection, Machine())[0]


def children():
    return set(psutil.Process().children())


def test_the_early_worker_runs_the_jobs():
    job, before, results = one_job(), children(), []
    with Standby() as standby:
        wait_for(lambda: children() - before)
        early = children()
        with Scheduler([job], standby=standby) as scheduler:
            scheduler.run([job], results.append)
            assert children() == early
    assert [result.status for result in results] == ["passed"] and children() == before


def test_it_is_ended_if_the_jobs_need_other_variables_or_the_run_never_starts():
    job, before = one_job(), children()
    job = replace(job, case=replace(job.case, settings=replace(job.case.settings, env={"A": "1"})))
    with Standby() as standby, Scheduler([job], standby=standby):
        assert children() == before
    with Standby():
        pass
    assert children() == before
