"""The Python API, as `import runner` gives it."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pandas
import pytest

import runner
import runner.api

from helpers.runs import mixed_run, rate, result, run_of
from support import ROOT, runner_json, store, write

CONFIG = "suites: {dot: {benchmark: dot, matrix: {n: [1000, 2000]}, max_time: 0.05}}"


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_loads_nothing_until_a_name_is_used():
    assert python("import sys, runner; print([m for m in sys.modules if m.startswith('runner.')])") == "[]\n"
    assert sorted(runner.__all__) == sorted(runner.api.__all__)
    assert all(getattr(runner, name) is getattr(runner.api, name) for name in runner.__all__)


def test_the_manual_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    assert "f64" in python("\n".join(blocks))


def test_plans_as_the_command_does():
    sets = {"suites.gemm.matrix.size": numpy.array([64, 128]), "suites.dot.matrix.n": range(1, 3)}
    cases = runner.load("rocblas", family="gfx942", set=sets, filters=["gemm", "dot"]).plan()
    flags = ["--set", "suites.gemm.matrix.size=[64,128]", "--set", "suites.dot.matrix.n=[1,2]"]
    listed = runner_json("plan", "rocblas", "--family=gfx942", "--filter=gemm", "--filter=dot", *flags)
    assert [case.id for case in cases] == [case["id"] for case in listed["cases"]]
    assert len(cases) == 16


def test_takes_the_native_back_end():
    assert len(runner.load("rocblas", family="gfx942", backend="Native", filters="dot").plan()) == 6


def test_runs_from_any_thread_and_prints_nothing(capfd):
    benchmarks, heard = runner.load(write("c.yaml", CONFIG), backend="CPU", device=0), []
    with ThreadPoolExecutor() as pool:
        run = pool.submit(benchmarks.run, "out", labels={"build": 7}, on_result=heard.append).result()
    assert (run.exit_status, run.labels["build"], tuple(heard)) == (0, "7", run.results)
    assert runner.read(results="out") == run
    assert capfd.readouterr() == ("", "")


def test_an_error_in_a_callback_leaves_a_run_to_resume():
    benchmarks = runner.load(write("c.yaml", CONFIG), family="cpu")
    with pytest.raises(ZeroDivisionError):
        benchmarks.run(on_result=lambda _: 1 / 0)
    first = runner.read()
    whole = benchmarks.run(resume=first)
    assert (len(first.results), len(whole.results), whole.results[0]) == (1, 2, first.results[0])


def test_rows_are_what_the_csv_holds():
    frame = pandas.DataFrame(runner.rows(mixed_run()))
    read_back = pandas.read_csv(io.StringIO(runner.export(mixed_run(), "csv")))
    assert list(frame) == list(read_back) and frame["value"].dtype == float
    pandas.testing.assert_series_equal(frame["value"], read_back["value"])


def test_reads_and_compares_stored_runs():
    for day, value in enumerate([100.0, 100.0, 50.0]):
        store(run_of([result(metrics=[rate(value)])], day))
    assert [row["value"] for row in runner.rows(runner.runs(config="blas", last=2))] == [100, 50]
    compared = runner.compare(runner.runs()[0], "latest")
    assert (compared.exit_status, compared.results[0].metrics[0].verdict.change_percent) == (3, -50)
    assert "blas/gemm" in runner.report(compared, output="r.html").read_text()


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (lambda: runner.load(), "name a config"),
        (lambda: runner.load("rocblass"), "did you mean 'rocblas'"),
        (lambda: runner.load("rocblas", backend="cuppy"), "did you mean 'cupy'"),
        (lambda: runner.load("rocblas", set={"suites.gemm.matrix.size": [-1]}), "size"),
        (lambda: runner.read(), "no run 'latest'"),
        (lambda: runner.runs(), "no results folder"),
        (lambda: runner.export(mixed_run(), "../table"), "unknown format"),
    ],
)
def test_mistakes_raise_usage_errors(call, told):
    with pytest.raises(runner.UsageError, match=told):
        call()


@pytest.mark.parametrize("option", ["bin_dir", "library"])
def test_an_empty_path_does_not_select_the_systems_copy(option):
    with pytest.raises(runner.UsageError, match="the path is empty"):
        runner.load("rocblas", **{option: ""})
