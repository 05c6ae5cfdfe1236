"""A real program built with Debian's libbenchmark, and its captured output."""

import json
import subprocess

import pytest

from helpers.standins import CAPTURES, config, figures, parsed, run
from support import missing, program, runner

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <cstdio>
#include <cstdlib>
void Timed(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(state.range(0) * 1e-6);
  state.SetBytesProcessed(state.iterations() * 3000000);
  state.counters["tiles"] = 3;
  std::printf("chatter with no newline");
}
BENCHMARK(Timed)->Arg(1500)->Arg(15000)->Unit(benchmark::kMillisecond)->UseManualTime()->Iterations(2);
void Broken(benchmark::State& state) { state.SkipWithError("no device"); for (auto _ : state) {} }
BENCHMARK(Broken);
void Crash(benchmark::State&) { std::abort(); }
BENCHMARK(Crash);
template <class A, class B> void Typed(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(2e-9);
}
BENCHMARK_TEMPLATE(Typed, int[2], float*)->UseManualTime()
    ->Iterations(2)->Repetitions(3)->ReportAggregatesOnly();
int main(int count, char** words) {
  std::printf("Using device 0 at %p\n", (void*)&count);
  benchmark::Initialize(&count, words);
  benchmark::RunSpecifiedBenchmarks();
}
"""
TIMED = "Timed/1500/iterations:2/manual_time"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    path = tmp_path_factory.mktemp("google") / "bench"
    command = [program("g++"), "-xc++", "-", "-lbenchmark", "-lpthread", "-o", path]
    if subprocess.run(command, input=SOURCE.encode(), check=False).returncode:
        missing("needs libbenchmark")
    return {"tool": "google-benchmark", "program": str(path)}


def test_each_benchmark_is_a_case_with_its_own_unit_and_fate(suite):
    timed, slower, broken, crashed, typed = run(config(all=suite), status=1)
    assert timed["id"] == f"c/all/benchmark={TIMED}"
    assert figures(timed) | {"cpu_time": 0} == {"time": 1500, "cpu_time": 0, "bandwidth": 2, "tiles": 3}
    assert [metric["better"] for metric in timed["metrics"]] == ["lower", "none", "higher", "none"]
    assert (figures(slower)["time"], figures(typed)["time"]) == (15000, 0.002)
    assert (broken["status"], broken["reason"]) == ("failed", "the program said: no device")
    assert crashed["status"] == "failed" and "signal 6" in crashed["reason"]


def test_patterns_repetitions_and_mistakes(suite):
    (timed,) = run(config(some=suite | {"matrix": {"benchmark": "Timed/1500/*", "repetitions": 3}}))
    assert timed["metrics"][0]["interval"] == [1500, 1500]
    assert timed["details"]["aggregates_us"]["median"] == pytest.approx(1500)
    (absent,) = run(config(some=suite | {"matrix": {"benchmark": "Timed"}}), status=1)
    assert "Failed to match any benchmarks" in absent["reason"]
    assert "needs 'program'" in runner("plan", config(some={"tool": "google-benchmark"}), status=2).stderr


def test_a_limit_for_a_benchmark_that_is_not_listed_is_refused(suite):
    def limited(name):
        return config(all=suite | {"expect": {"time": [{"max": 1, "when": {"benchmark": name}}]}})

    assert "does not list Timed/15" in runner("plan", limited("Timed/15"), status=2).stderr
    runner("plan", limited(TIMED))


@pytest.mark.parametrize("name", [".json", ".csv", "_console.txt", "_tabular.txt"])
def test_every_format(name):
    results = {
        r.params["benchmark"]: r for r in parsed("google-benchmark", CAPTURES / f"google_benchmark{name}")
    }
    found = figures(results["BM_Sleep/1500/iterations:3/real_time"])
    assert 1500 < found["time"] < 10_000 and found["n"] == 3
    assert found["bandwidth"] == pytest.approx(1 / found["time"], rel=0.01)  # 1,000 bytes an iteration
    assert not [name for name in results if name.endswith(("_mean", "_stddev", "_cv", "_BigO", "_RMS"))]
    failed = [name for name, result in results.items() if result.status == "failed"]
    assert failed == ([] if "tabular" in name else ["BM_Bad"])


def test_a_newer_versions_skip_and_a_counter_that_is_no_number():
    timed = {"name": "b", "real_time": 2, "cpu_time": 0, "time_unit": "s", "ratio": float("nan")}
    entries = [{"name": "a", "skipped": True, "skip_message": "needs sm_90"}, timed]
    skipped, passed = parsed("google-benchmark", json.dumps({"benchmarks": entries}, indent=1))
    assert (skipped.status, skipped.reason) == ("skipped", "needs sm_90")
    assert figures(passed) == {"time": 2e6, "cpu_time": 0}


def test_the_console_does_not_say_which_rows_are_aggregates():
    rows = [("reduce", 9, 100), ("reduce_mean", 7, 100), ("sort_mean", 5, 3), ("sort_median", 4, 3)]
    rows += [("sort_stddev", 1, 3), ("sort_max", 6, 3), ("sort_keys", 2, 100)]
    text = "".join(f"{name}  {time} us  {time} us  {count}\n" for name, time, count in rows)
    found = {each.params["benchmark"]: figures(each)["time"] for each in parsed("google-benchmark", text)}
    assert found == {"reduce": 9, "reduce_mean": 7, "sort": 4, "sort_keys": 2}
