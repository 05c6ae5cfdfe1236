"""Which charts a suite's results come to."""

from hypothesis import given, strategies

from runner.reports.curves import charts

from helpers.runs import duration, rate, result


def gemm(**params):
    return result("gemm", params, [rate(params.get("size", 5) * 2), duration(3)], workload="gemm")


def test_size_is_the_axis_and_words_tell_lines_and_charts_apart():
    results = [
        gemm(precision=precision, size=size, transpose=transpose)
        for precision in ("f16", "f32", "f64")
        for size in (4096, 1024, 2048)
        for transpose in ("NN", "NT")
    ]
    found = list(charts(results))
    assert [chart.title for chart in found] == [f"blas/gemm · f{bits}" for bits in (16, 32, 64)]
    rates, times = found[1].plots
    assert (rates.x.title, rates.y.title, times.y.title) == ("size (elements)", "GFLOP/s", "time (us)")
    line = rates.lines[1]
    assert (line.name, line.x, line.y) == ("NT", [1024, 2048, 4096], [2048, 4096, 8192])
    assert results[line.cases[0]].id == "blas/gemm/precision=f32,size=1024,transpose=NT"


def test_odd_sizes_get_a_line_of_their_own():
    (chart,) = charts([gemm(size=size) for size in (2047, 2048, 4095, 4096)])
    assert [(line.style, line.x) for line in chart.plots[0].lines] == [
        ("line", [2048, 4096]),
        ("odd", [2047, 4095]),
    ]


def test_a_tuned_figure_is_never_on_the_librarys_line():
    (chart,) = charts([gemm(size=size, **more) for size in (8, 16, 24) for more in ({}, {"impl": "tuned"})])
    assert {line.name: line.cases for line in chart.plots[0].lines} == {"": [0, 2, 4], "tuned": [1, 3, 5]}


def test_sizes_that_grow_together_are_one_curve_and_other_shapes_are_bars():
    (chart,) = charts([gemm(m=n, n=n, lda=n + 1) for n in (10, 100, 1000)])
    assert [line.x for line in chart.plots[0].lines] == [[10, 100, 1000]] and chart.plots[0].x.log
    (chart,) = charts([gemm(m=m, n=n) for m, n in ((1, 9), (2, 2), (3, 7))])
    assert (chart.plots[0].kind, chart.plots[0].lines[0].x) == ("bars", ["m=1, n=9", "m=n=2", "m=3, n=7"])


def test_labels_make_sweeps_and_heat_maps():
    sizes = ("4KiB", "1MiB", "1GB")
    metrics = [rate(9, "read", "GB/s", size=size) for size in sizes] + [
        duration(1, "chase", size=s) for s in sizes
    ]
    metrics += [rate(7, "peer", "GB/s", row="0", column="1"), rate(8, "peer", "GB/s", row="1", column="0")]
    bandwidth, latency, peers = charts([result("links", metrics=metrics)])
    assert bandwidth.plots[0].lines[0].x == [4096, 2**20, 1e9] and bandwidth.plots[0].x.bytes
    assert (latency.section, latency.plots[0].y.title) == ("Bandwidth and latency", "chase (us)")
    assert peers.plots[0].grid.values == [[None, 7], [8, None]]


def test_a_failed_figure_is_not_drawn():
    failed = result("gemm", {"size": 4}, [rate(1e9)], status="failed", reason="wrong")
    (chart,) = charts([gemm(size=1), failed, gemm(size=2), gemm(size=3)])
    assert chart.plots[0].lines[0].y == [2, 4, 6]


VALUES = strategies.sampled_from([0, 1, 2, 8, 9, -3, 0.5, "a", "b", "1KiB", "nan", "1e999", True])


@given(
    strategies.lists(strategies.dictionaries(strategies.sampled_from("xyz"), VALUES), min_size=2, max_size=30)
)
def test_every_point_is_its_cases_figure_and_no_line_doubles_back(matrix):
    unique = {result(params=params).id: params for params in matrix}.values()
    results = [result(params=params, metrics=[rate(at + 1)]) for at, params in enumerate(unique)]
    lines = [line for chart in charts(results) for line in chart.plots[0].lines]
    drawn = [(case + 1, value) for line in lines for case, value in zip(line.cases, line.y, strict=True)]
    assert all(case == value for case, value in drawn) and len(set(drawn)) == len(drawn)
    assert all(len(set(line.x)) == len(line.x) for line in lines if not isinstance(line.x[0], str))
