"""Users' calls on a GPU, with PyTorch and CuPy: each is timed in full or fails, and costs one case."""

import json
from pathlib import Path

import pytest

import runner

from support import ROOT, runner_json

pytestmark = pytest.mark.gpu

CALLS = Path(__file__).with_name("gpu_calls.py")
TIMERS = {
    **dict.fromkeys(["plain", "joined", "random"], "graph"),
    **dict.fromkeys(["hidden_stream", "forked", "hidden_step", "awaited_step", "default_stream"], "events"),
    **dict.fromkeys(["waits", "cupy_blas", "foreign"], "events"),
}
REASONS = {
    "cached": "old result",
    "cached_beside_a_kernel": "old result",
    "every_other_time": "old result",
    "one_wrong": "output[5, 7] is",
    "nan": "output[5, 7] is nan",
    "wrong_shape": "has the shape (2047, 2048)",
    "too_many_flops": "highest peak",
    "too_many_bytes": "the memory's peak",
    "out_of_bounds": "illegal",
    "hang": "no result within 6 s",
}


def microseconds(result):
    return result["metrics"][-1]["value"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("gpu")
    suites = {
        "others": {"matrix": {"kind": ["host", "host_paced", "slow_host", "in_place"]}},
        "held": {"python": f"{CALLS}:product", "matrix": {"kind": "held"}, "min_time": 2.5},
        "copy": {"matrix": {"megabytes": 8, "cache": ["warm", "cold"]}},
        "product": {"matrix": {"kind": list(TIMERS)}},
        "false": {"python": f"{CALLS}:product", "matrix": {"kind": [*REASONS, "plain_again"]}, "timeout": 6},
    }
    config = {"suites": {name: {"python": f"{CALLS}:{name}", **suite} for name, suite in suites.items()}}
    (folder / "calls.json").write_text(json.dumps(config))
    run = runner_json("run", folder / "calls.json", "--results", folder / "results", status=1)
    return {each["params"].get("kind") or each["params"]["cache"]: each for each in run["results"]}


@pytest.mark.parametrize(("kind", "timer"), TIMERS.items())
def test_work_on_any_stream_is_timed_in_full(results, kind, timer):
    assert results[kind]["status"] == "passed", results[kind]["reason"]
    assert results[kind]["details"]["timer"] == timer
    assert 0.9 < microseconds(results[kind]) / microseconds(results["plain"]) < 1.3


@pytest.mark.parametrize(("kind", "reason"), REASONS.items())
def test_false_results_fail(results, kind, reason):
    assert results[kind]["status"] == ("timeout" if kind == "hang" else "failed")
    assert reason in results[kind]["reason"]


def test_the_run_goes_on_after_a_lost_context_and_a_hang(results):
    assert microseconds(results["plain_again"]) == pytest.approx(microseconds(results["plain"]), rel=0.05)


def test_a_hold_is_checked_without_changing_its_figure(results):
    assert microseconds(results["held"]) == pytest.approx(microseconds(results["plain"]), rel=0.05)


def test_figures_that_are_not_the_gpus_say_so(results):
    assert "no GPU work was seen: timed on the host's clock" in results["host"]["notes"]
    assert results["host_paced"]["notes"][0].startswith("the host set the pace")
    assert "the call takes longer on the host, which the graph leaves out" in results["slow_host"]["notes"]


def test_a_call_without_a_reference_may_work_in_place(results):
    assert (results["in_place"]["details"]["timer"], results["in_place"]["notes"][0]) == (
        "graph",
        "not verified",
    )


def test_a_cold_cache_is_slower(results):
    assert microseconds(results["cold"]) > 1.15 * microseconds(results["warm"])


def test_the_examples_and_the_llm_config_pass():
    pytest.importorskip("triton")
    examples = (ROOT / f"examples/kernels/{name}.yaml" for name in ("cuda", "pytorch", "triton"))
    for result in runner_json("run", *examples, "llm")["results"]:
        assert (result["status"], result["details"]["timer"]) == ("passed", "graph"), result["id"]
        assert result["details"]["verification"]["entries"]


def test_timeit_waits_for_pytorch_under_any_back_end():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    x = torch.randn(2048, 2048, device="cuda")
    work = runner.Work(lambda: x @ x, lambda: x.double() @ x.double())
    graph, *others = (runner.timeit(work, backend=name) for name in ("auto", "cpu", "opencl"))
    assert graph.details["timer"] == "graph" and cupy.cuda.get_current_stream().ptr == 0
    for other in others:
        assert "timed on the host's clock" in other.notes[0]
        assert other.metrics[0].value == pytest.approx(graph.metrics[0].value, rel=0.1)
