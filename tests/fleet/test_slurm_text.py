"""What Slurm prints and reads, in forms that the test cluster does not produce. From its manual pages."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.errors import UsageError
from runner.exports.hostlist import fold, unfold
from runner.fleet.slurm import Slot, SlurmError, gpus_in
from runner.fleet.slurm_options import SlurmOptions
from runner.units import seconds_in

POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


def slot(state="idle", reason="none", partition="main", is_default=True):
    return Slot("n1", partition, is_default, state, 8, None, reason)


@pytest.mark.parametrize(
    ("gres", "count"),
    [("(null)", 0), ("gpu:8", 8), ("gpu:a100:4(S:0,2-3),gpu:v100:2(S:1),shard:32", 6), ("gpumem:80G,gpu", 1)],
)
def test_gpus_are_counted(gres, count):
    assert gpus_in(gres) == count


def test_durations():
    texts = ["0:07", "10:00", "1:02:03", "2-00:00:01", "infinite", "INVALID"]
    assert [*map(seconds_in, texts)] == [7, 600, 3723, 172_801, None, None]


def test_only_nodes_that_cannot_take_a_job_are_in_trouble():
    for state in ("idle", "idle~", "mixed-", "allocated+", "idle#", "maint", "reserved", "unknown"):
        assert slot(state).trouble is None
    assert slot("idle*").trouble == "not responding"
    assert slot("down*", "Not responding").trouble == "down (Not responding)"
    assert slot("inval").trouble == "inval"


@pytest.mark.parametrize(
    ("said", "waits"),
    [
        (f"QOSMaxSubmitJobPerUserLimit; {POLICY}", True),
        (f"AssocGrpSubmitJobsLimit; {POLICY}", True),
        (f"QOSMaxWallDurationPerJobLimit; {POLICY}", False),
        ("MaxJobCount limit reached", True),
        ("Rate limit exceeded, please retry later", True),
        ("Invalid account or account/partition combination specified", False),
    ],
)
def test_only_a_refusal_that_time_can_lift_is_waited_out(said, waits):
    error = SlurmError(f"sbatch: error: {said}")
    assert (error.queue_full or error.unanswered) == waits


def options(*sbatch):
    return SlurmOptions(sbatch=sbatch).options(slot(), Path("/f"), Path("/f/n1"))


def test_the_users_own_request_for_gpus_or_memory_replaces_ours(monkeypatch):
    assert {"--exclusive", "--mem=0", "--gres=gpu:8"} <= {*options("--gres-flags=x --mem-bind=local")}
    assert not {"--mem=0", "--gres=gpu:8"} & {*options("--gpus-per-node 4", "--mem-per-cpu=1G")}
    monkeypatch.setenv("SBATCH_GRES", "gpu:1")
    assert "--gres=gpu:8" not in options()


def test_a_node_runs_in_the_first_partition_asked_for_or_else_the_default():
    slots = [slot(partition="a", is_default=False), slot(), slot(partition="b", is_default=False)]
    assert SlurmOptions().usable(slots)["n1"].partition == "main"
    assert SlurmOptions(partition="b,a").usable(slots)["n1"].partition == "b"


@given(st.sets(st.from_regex(r"[ab][0-9]{0,3}(-?[n.][0-9]{1,2})?", fullmatch=True), min_size=1))
def test_a_host_list_holds_exactly_its_names(names):
    assert sorted(unfold(fold(names))) == sorted(names)


@pytest.mark.parametrize(
    "text", ["", "n[1-", "n[5-1]", "@all", "n1!n2", "../x", "n[1-999999999]", "r[1-999]n[1-999]"]
)
def test_what_is_no_host_list_or_too_long_a_one_is_refused(text):
    with pytest.raises(UsageError, match=r"not a host list|limit of 100,000"):
        unfold(text)
