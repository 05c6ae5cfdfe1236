"""`runner fleet` on a real Slurm. The benchmark is a script whose speed and fate each test sets by node."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from runner.exports.hostlist import fold, unfold
from runner.fleet import slurm

from helpers.cluster import Cluster
from support import runner, runner_json, start_runner, wait_for, write

pytestmark = pytest.mark.slurm


@pytest.fixture(scope="module")
def shared_cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    shared_cluster.reset()
    monkeypatch.setenv("SLURM_CONF", shared_cluster.environment["SLURM_CONF"])
    write(
        "bench.sh",
        """
        cd "$(dirname "$0")"
        echo "$SLURMD_NODENAME $1" >> calls
        env > "$SLURMD_NODENAME.env"
        if [ "$1" = 2 ]; then
            while [ -e "$SLURMD_NODENAME.hangs" ]; do touch "$SLURMD_NODENAME.hanging"; sleep 0.1; done
        fi
        echo rate
        cat "$SLURMD_NODENAME.rate" 2>/dev/null || echo "100.${SLURMD_NODENAME##*[a-z]}"
        """,
    )
    write(
        "check.yaml",
        f"""
        suites:
          speed:
            command: [sh, {Path("bench.sh").resolve()}, "{{{{ step }}}}"]
            matrix: {{step: [1, 2, 3]}}
            parse: csv
            metrics: {{rate: {{unit: GB/s, better: higher}}}}
        """,
    )
    return shared_cluster


def calls():
    return sorted(Path("calls").read_text().splitlines())


def every_case(*nodes):
    return [f"{node} {step}" for node in nodes for step in (1, 2, 3)]


def problems(verdict):
    return {problem["node"]: (problem["kind"], problem["reason"]) for problem in verdict["problems"]}


def start_hanging(nodes, *arguments):
    for node in nodes:
        Path(f"{node}.hangs").touch()
    process = start_runner("fleet", "run", "check.yaml", "--format", "json", *arguments)
    wait_for(lambda: all(Path(f"{node}.hanging").exists() for node in nodes))
    return process


def outcome(process, status):
    out, errors = process.communicate(timeout=60)
    assert process.returncode == status, errors
    return json.loads(out)


def job_processes(cluster, node):
    found = []
    for process in cluster.processes():
        try:
            if process.environ().get("SLURMD_NODENAME") == node and process.name() != "slurmstepd":
                found.append(process)
        except psutil.Error:
            continue
    return found


def test_a_healthy_fleet_passes_with_one_exclusive_job_for_each_node(cluster):
    results = "100% of the 'results'"
    hidden = {"CUDA_VISIBLE_DEVICES": "7", "API_KEY": "secret", "SQUEUE_PARTITION": "gpus"}
    options = [
        "--results",
        results,
        "--account",
        "ops",
        "--sbatch=--comment='two words'",
        "--label",
        "build=7",
    ]
    verdict = runner_json("fleet", "run", "check.yaml", *options, env=hidden)
    assert [node["name"] for node in verdict["nodes"]] == ["n1", "n2", "n3", "n4"]
    assert (verdict["outliers"], verdict["problems"], verdict["bad_nodes"]) == ([], [], [])
    assert [(series["peers"], series["median"]) for series in verdict["series"]] == [(4, 100.3)] * 3
    assert calls() == every_case("n1", "n2", "n3", "n4")
    jobs = cluster.queue("%N %C %a %k", "--states=all", f"--name=runner-{verdict['id']}")
    assert jobs == [f"n{number} 2 ops two words" for number in (1, 2, 3, 4)]  # both CPUs of each
    assert not {"CUDA_VISIBLE_DEVICES=7", "API_KEY=secret"} & set(Path("n1.env").read_text().splitlines())
    run = runner_json("show", verdict["nodes"][1]["runs"][0])["run"]
    assert (run["machine"], run["labels"]) == ("n2", {"build": "7", "fleet": verdict["id"]})
    assert "runner fleet judge" in runner("show", "latest", "--results", results, status=2).stderr
    assert list(Path(results).glob("fleets/*/nodes/n1/slurm-*.log"))


def test_a_slow_node_is_named_and_can_be_repeated_after_its_repair(cluster):
    write("n3.rate", "85")
    table = runner("fleet", "run", "check.yaml", "--format", "hosts=bad.txt", status=3).stdout
    assert "15.2% worse" in table and table.endswith("Bad nodes: n3\n")
    assert Path("bad.txt").read_text() == "n3\n"
    Path("n3.rate").unlink()
    assert runner("fleet", "resume", "latest", "--again", "n3", "--format", "hosts").stdout == ""
    assert calls() == sorted(every_case("n1", "n2", "n3", "n3", "n4"))


def test_a_drained_node_is_named_and_blocks_nobody(cluster):
    cluster.update("n2", "drain", "reason=bad fan | ticket 7")
    verdict = runner_json("fleet", "run", "check.yaml", "--nodes", "n[1-3]")
    assert problems(verdict) == {"n2": ("unavailable", "drained (bad fan | ticket 7)")}
    assert (verdict["missing_nodes"], verdict["bad_nodes"]) == (["n2"], [])
    assert calls() == every_case("n1", "n3")


def test_a_repaired_node_is_tested_in_a_reservation_that_binds_no_later_resume(cluster):
    fleet = runner_json("fleet", "run", "check.yaml", "--nodes", "n[1-2]", "--sbatch=--comment=first")["id"]
    reservation = ["reservationname=fix", "nodes=n2", f"users={os.getuid()}", "starttime=now", "duration=5"]
    cluster.call("scontrol", "create", "reservation", *reservation, "flags=ignore_jobs")
    try:
        runner("fleet", "resume", fleet, "--again", "n2", "--sbatch=--reservation=fix")
        runner("fleet", "resume", fleet, "--again", "n1")
        jobs = cluster.queue("%n %k %v", "--states=all", f"--name=runner-{fleet}")
        assert jobs == ["n1 first (null)", "n1 first (null)", "n2 first (null)", "n2 first fix"]
    finally:
        cluster.clear()
        cluster.call("scontrol", "delete", "reservationname=fix")


def test_a_job_killed_mid_run_is_resumed_alone_from_where_it_stopped(cluster):
    process = start_hanging(["n2"], "--exclude", "n4")
    for each in job_processes(cluster, "n2"):
        each.kill()
    verdict = outcome(process, 1)
    kind, reason = problems(verdict)["n2"]
    assert kind == "lost" and "[1/3] passed" in reason
    assert verdict["bad_nodes"] == verdict["missing_nodes"] == ["n2"]

    Path("n2.hangs").unlink()
    config = Path("check.yaml").read_text()
    Path("check.yaml").write_text(config.replace("[1, 2, 3]", "[1, 2, 4]"))
    assert "has changed" in runner("fleet", "resume", "latest", status=2).stderr
    Path("check.yaml").write_text(config)
    verdict = runner_json("fleet", "resume", verdict["id"])
    assert verdict["problems"] == [] and [node["cases"] for node in verdict["nodes"]] == [{"passed": 3}] * 3
    assert calls() == sorted([*every_case("n1", "n2", "n3"), "n2 2"])  # only the case that was cut off


def test_a_node_that_dies_is_named_and_so_is_one_that_slurm_does_not_know(cluster):
    process = start_hanging(["n1"], "--nodes", "n[1-2],n9")
    cluster.kill("n1")
    cluster.update("n1", "down", "reason=Not responding")  # as Slurm does after SlurmdTimeout
    found = problems(outcome(process, 1))
    assert found.keys() == {"n1", "n9"}
    assert found["n1"][0] == "lost" and "NODE_FAIL; the node is down (Not responding)" in found["n1"][1]
    assert found["n9"] == ("absent", "unknown to Slurm, or not in the partition")
    Path("n1.hangs").unlink()


def test_a_job_that_slurm_forgets_is_not_waited_for(cluster):
    process = start_hanging(["n1"], "--nodes", "n1")
    cluster.lose_jobs()
    kind, reason = problems(outcome(process, 1))["n1"]
    assert kind == "lost" and reason.startswith("its job left the queue unfinished")
    Path("n1.hangs").unlink()


def test_deadlines_end_pending_and_running_jobs_and_spare_other_peoples(cluster):
    theirs = [cluster.occupy("n1"), cluster.occupy("n2")]
    Path("n3.hangs").touch()
    options = ["--exclude", "n4", "--pending-timeout", "5s", "--run-timeout", "3", "--format", "json"]
    process = start_runner("fleet", "run", "check.yaml", *options)
    wait_for(lambda: "n2 PENDING" in cluster.queue("%n %T"))
    cluster.update("n2", "drain", "reason=upgrade")
    found = problems(outcome(process, 1))
    assert found["n1"][0] == "absent" and "did not start within 5 s" in found["n1"][1]
    assert found["n2"] == ("unavailable", "draining (upgrade)")
    assert found["n3"][0] == "lost" and "did not finish within 3 s" in found["n3"][1]
    wait_for(lambda: cluster.queue("%i") == sorted(theirs))


def test_a_suspended_job_is_given_up_and_is_not_its_nodes_fault(cluster):
    process = start_hanging(["n1"], "--nodes", "n1", "--pending-timeout", "3", "--run-timeout", "0:08")
    cluster.call("scontrol", "suspend", *cluster.queue("%i"))
    verdict = outcome(process, 1)
    assert problems(verdict) == {"n1": ("absent", "its job was still SUSPENDED at the deadline")}
    wait_for(lambda: not cluster.queue())


def test_cancelling_a_job_that_has_just_ended_is_no_error(cluster):
    ended, going = cluster.occupy("n1"), cluster.occupy("n2")
    cluster.call("scancel", ended)
    wait_for(lambda: cluster.queue("%i") == [going])
    slurm.cancel("wrap", [ended, "999999", going])
    wait_for(lambda: not cluster.queue())


def test_ctrl_c_cancels_our_jobs_and_only_ours(cluster):
    theirs = cluster.occupy("n1")
    other_fleet = runner("fleet", "run", "check.yaml", "--nodes", "n1", "--detach").stdout.strip()
    process = start_hanging(["n2"], "--nodes", "n[1-2]")
    process.send_signal(signal.SIGINT)
    assert "Cancelled our jobs" in process.communicate(timeout=60)[1] and process.returncode == 130
    wait_for(lambda: cluster.queue("%j") == [f"runner-{other_fleet}", "wrap"])
    verdict = runner_json("fleet", "collect", "latest", status=1)
    assert problems(verdict) == dict.fromkeys(["n1", "n2"], ("absent", "cancelled"))
    assert verdict["nodes"][0]["cases"] == {"passed": 1} and verdict["bad_nodes"] == []
    runner("fleet", "cancel", other_fleet)
    assert cluster.queue("%i") == [theirs]


def test_a_detached_run_goes_on_under_its_cap_and_is_collected_later(cluster):
    Path("n3.hangs").touch()
    options = ["--partition", "short", "--max-queued", "1", "--detach"]  # an hour is past its time limit
    fleet = runner("fleet", "run", "check.yaml", *options).stdout.strip()
    try:
        wait_for(Path("n3.hanging").exists)
        assert cluster.queue("%n %P %l") == ["n3 short 10:00"]
        assert problems(runner_json("fleet", "collect", fleet, "--no-wait", status=1)) == {
            "n3": ("absent", "still queued or running"),
            "n4": ("absent", "not yet submitted"),
        }
    finally:
        Path("n3.hangs").unlink()
    wait_for(Path(f"results/fleets/{fleet}/nodes/n4/done").exists)  # with nobody collecting
    assert len(runner_json("fleet", "collect", fleet)["nodes"]) == 2
    assert calls() == every_case("n3", "n4")


def test_no_job_is_lost_or_doubled_when_the_watcher_is_killed_or_sbatch_falters(cluster, monkeypatch):
    """The stand-in refuses once as a full queue does, then submits and loses the answer, then kills us."""
    sbatch = write(
        "bin/sbatch",
        f"""
        #!/bin/sh
        echo >> {Path.cwd()}/count
        case $(wc -l < {Path.cwd()}/count) in
            1) echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1;;
            2) {cluster.programs["sbatch"]} "$@"; echo "Socket timed out on send/recv" >&2; exit 1;;
            3) {cluster.programs["sbatch"]} "$@"; kill -9 $PPID;;
            *) exec {cluster.programs["sbatch"]} "$@";;
        esac
        """,
    )
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", f"{sbatch.parent.resolve()}:{os.environ['PATH']}")
    runner("fleet", "run", "check.yaml", "--exclude", "n4", status=-signal.SIGKILL)
    assert runner_json("fleet", "collect", "latest")["problems"] == []
    assert calls() == every_case("n1", "n2", "n3")


def test_a_job_gets_all_of_its_nodes_gpus_and_must_find_them(cluster):
    verdict = runner_json("fleet", "run", "check.yaml", "--partition", "gpus", "--shared", status=3)
    assert problems(verdict) == {"gpu1": ("gpus", "measured 0 of the 2 GPUs that Slurm lists")}
    assert calls() == every_case("gpu1")  # the partition's CPU node would be accused of having no GPU
    (job,) = cluster.queue("%C %b", "--states=all", f"--name=runner-{verdict['id']}")
    assert job.startswith("1 ") and job.endswith("gpu:2")


def test_a_fault_in_the_set_up_is_told_and_accuses_no_node(cluster):
    verdict = runner_json("fleet", "run", "check.yaml", "--command", "/no/such/python", status=1)
    assert all("/no/such/python: not found" in reason for _, reason in problems(verdict).values())
    assert len(verdict["missing_nodes"]) == 4 and verdict["bad_nodes"] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--partition", "mian"], "did you mean 'main'?"),
        (["--nodes", "x[1-3]"], "Slurm has none of them; it has gpu1,n[1-4]"),
        (["--exclude", "n7"], "--exclude: Slurm has no n7"),
        (["--sbatch=--mem=9T"], "every job was refused: sbatch: error:"),
        (["--filter", "nothing"], "matches no case"),
    ],
)
def test_bad_requests_are_refused_and_queue_nothing(cluster, options, message):
    assert message in runner("fleet", "run", "check.yaml", *options, status=2).stderr
    assert cluster.queue() == []


def test_slurm_reads_our_host_lists(cluster):
    names = [
        "n1",
        "n2",
        "n09",
        "n10",
        "n100",
        "r1n1",
        "r1n2",
        "r2n1",
        "r2n2",
        "r3n7",
        "r4n7",
        "a-1.x.org",
        "a-2.x.org",
        "login",
    ]
    assert sorted(cluster.call("scontrol", "show", "hostnames", fold(names)).split()) == sorted(names)
    assert sorted(unfold(cluster.call("scontrol", "show", "hostlist", ",".join(names)))) == sorted(names)
