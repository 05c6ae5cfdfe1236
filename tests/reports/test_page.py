"""The report, in a real browser."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import runner as api
from runner.model import Check, Difference
from runner.reports import trends
from runner.workflow import report

from helpers.runs import SPELT_OUT, hostile_run, judged, mixed_run, rate, result, run_of
from support import program, runner, store

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])


@pytest.fixture
def opened(browser):
    """Opens a report. Whatever the test does, the page may log nothing and fetch nothing."""
    context, noise = browser.new_context(viewport={"width": 1366, "height": 768}, offline=True), []

    def open_page(path, **media):
        page, address = context.new_page(), Path(path).absolute().as_uri()
        page.emulate_media(**media)
        page.on("request", lambda request: request.url != address and noise.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda found: noise.append(found))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert [str(each) for each in noise if not str(each).startswith("data:")] == []


def night(day, slowdown=0.0, extra=(), **more):
    noise, results = random.Random(day), []
    for size in (512, 1024, 2048):
        value = size * noise.gauss(1, 0.002) * (1 - slowdown * (size == 1024))
        details = {"telemetry": {"clock_mhz": 1900, "throttle_reasons": ["power cap"] * (size == 2048)}}
        outcome = "regressed" if value < size * 0.95 else "same"
        results.append(result(params={"size": size}, metrics=judged(outcome, value, size), details=details))
    sweep = [rate(900 - n, "read", "GB/s", bytes=str(2**n)) for n in range(10, 30, 4)]
    peers = [rate(40 + r, "peer", "GB/s", row=str(r), column=str(1 - r)) for r in range(2)]
    return run_of([*results, result("links", metrics=sweep + peers), *extra], day, **more)


@pytest.fixture
def week():
    for day in range(6):
        store(night(day))
    crash = result("dot", status="failed", reason="exit status 9", log_tail="loading\nout of memory")
    check = Check("the history", differences=(Difference("device driver", "1.0", "2.0"),))
    store(night(6, 0.2, [crash], driver="2.0", check=check))


def column(page, number):
    return page.locator(f"#table > tbody > tr.pick > td:nth-child({number})")


def drawn(page, selector):
    plot = page.locator(f"{selector} .plot").first
    plot.scroll_into_view_if_needed()
    expect(plot.locator(".point, .hm image").first).to_be_visible()
    return plot


def test_the_first_screen_says_what_broke_where_and_what_changed(week, opened):
    assert runner("report", "--output", "night.html").stderr == "Wrote night.html\n"
    page = opened("night.html")
    expect(page.locator("h1")).to_have_text("1 failed, 1 regressed")
    expect(page.locator("header")).to_contain_text(
        "In blas/gemm, blas/dot on node1. Changed: device driver: 1.0 → 2.0."
    )
    for text in ("exit status 9", "blas/gemm/size=1024", "device driver"):
        expect(page.locator("#overview").get_by_text(text)).to_be_in_viewport()
    expect(page.locator(".age")).to_have_class("age late")
    page.locator("#overview").get_by_text("blas/dot").click()
    expect(page.locator(".detail pre")).to_have_text("loading\nout of memory")
    expect(page.locator(".detail pre")).to_be_in_viewport()


def test_charts_are_drawn_with_units_in_light_and_dark(week, opened):
    page = opened(api.report(), color_scheme="dark")
    expect(drawn(page, "#throughput").locator(".ytitle")).to_have_text("GFLOP/s")
    expect(drawn(page, "#bandwidth-and-latency").locator(".xtick").first).to_have_text("1 KiB")
    expect(drawn(page, "#device-to-device")).to_contain_text("41")
    expect(drawn(page, "#clocks-and-throttling").locator(".ytitle")).to_have_text("clock (MHz)")
    trend = drawn(page, "#trends")
    expect(trend.locator(".annotation")).to_have_text("device driver: 1.0 → 2.0")
    traces = trend.evaluate("plot => Object.fromEntries(plot.data.map(trace => [trace.name, trace.y]))")
    assert traces["measured"] == pytest.approx([1024] * 6 + [819], rel=0.01)
    assert (traces["baseline"], traces["regressed"]) == ([1024, 1024], traces["measured"][-1:])
    paper = drawn(page, "#throughput").locator(".main-svg").first
    expect(paper).to_have_css("background-color", "rgb(28, 32, 41)")
    page.get_by_role("button", name="Light").click()
    expect(paper).to_have_css("background-color", "rgb(255, 255, 255)")
    page.locator("#throughput").get_by_role("button", name="time (us)").click()
    expect(drawn(page, "#throughput").locator(".ytitle")).to_have_text("time (us)")


def test_the_table_filters_and_sorts(opened):
    many = [result("dot", {"n": n}, [rate(5000 + n)]) for n in range(120)]
    store(run_of([*mixed_run().results, *many]))
    page = opened(api.report())
    expect(column(page, 2)).to_have_count(100)
    assert column(page, 2).all_inner_texts()[:3] == ["failed", "timeout", "regressed"]
    page.locator("#further").click()
    expect(column(page, 2)).to_have_count(126)
    page.locator("#filter").fill("GEMM size")
    for order in (["1,000", "1,800", "3,600", "4,444"], ["4,444", "3,600", "1,800", "1,000"]):
        page.locator("#table").get_by_role("button", name="value").click()
        expect(column(page, 3)).to_have_text([*order, "", ""])
    page.locator("#state").select_option("timeout")
    expect(column(page, 1)).to_have_text(["blas/gemm/size=5"])
    page.locator("#filter").fill("90 GB")
    expect(column(page, 1)).to_have_count(0)


def test_two_runs_side_by_side(week, opened):
    page = opened(api.report(*api.runs(last=2)))
    expect(page.locator("#throughput .plot")).to_have_count(2)
    page.locator("#filter").fill("1024")
    assert 19 < float(column(page, 7).inner_text().removesuffix("% worse")) < 21
    expect(page.locator("#environment .differs").last).to_have_text("device driver2.01.0")


def test_two_devices_side_by_side_compare_only_like_figures(opened):
    ways = {"GPU-0": (1, "warm"), "GPU-1": (2, "cold")}
    results = [
        result(suite, metrics=[rate(100 * speed)], device=device, method={"cache": cache * (suite == "b")})
        for device, (speed, cache) in ways.items()
        for suite in "ab"
    ]
    store(run_of(results))
    page = opened(api.report())
    page.locator("#other").select_option(index=2)
    expect(column(page, 6)).to_have_text(["50.0% worse", "measured another way"])
    expect(page.locator("#side-by-side tbody tr")).to_have_count(1)


def test_hostile_text_stays_text(opened):
    for day in range(2):
        store(hostile_run(day=day, driver=f"<a href='//example.invalid'>{day}</a>"))
    page = opened(api.report())
    for section in ("#throughput", "#other-figures", "#device-to-device", "#trends"):
        drawn(page, section)
    drawn(page, "#other-figures").locator(".point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text("</script><img src=x onerror=alert(1)>")
    page.locator("#overview a.case").first.click()
    assert page.locator(".detail p").first.text_content() == SPELT_OUT
    assert SPELT_OUT in page.locator("#overview td").all_text_contents()
    assert page.locator("img, svg a, a:not([href^='#'], [class*='modebar'])").count() == 0
    assert page.locator("script").count() == 3


def test_a_slow_gpu_is_told_in_every_format(opened):
    run = run_of(
        [result(metrics=[rate(70.0 if n == 5 else 100 + n / 10)], device=f"GPU-{n}") for n in range(8)]
    )
    store(run)
    assert [found["gpu"] for found in json.loads(api.export(run, "json"))["peers"]["outliers"]] == [5]
    assert all("5 (GPU-5)" in api.export(run, name) for name in ("table", "markdown"))
    page = opened(api.report())
    expect(page.locator("h1")).to_have_text("1 slow GPU")
    page.locator("#overview a.case").click()
    expect(column(page, 3)).to_have_text(["70"])


def test_a_folder_of_fleets_alone(opened):
    for node in range(10):
        store(
            run_of([result(metrics=[rate(70.0 if node == 7 else 100 + node / 10)])], host=f"n{node}"), "nodes"
        )
    files = ["--format", "html=fleet.html", "--format", "json=judged.json"]
    runner("fleet", "judge", "nodes", *files, status=3)
    fleet = Path("results/fleets/20260101-020000-000abc")
    fleet.mkdir(parents=True)
    (fleet / "fleet.json").write_text("{}")
    Path("judged.json").rename(fleet / "assessment.json")
    assert Path("fleet.html").stat().st_size < 100_000  # it has no chart, so no Plotly
    for page in map(opened, ("fleet.html", api.report())):
        expect(page.locator("h1")).to_have_text("1 bad node")
        expect(page.locator(".nodes .good")).to_have_count(9)
        expect(page.locator(".nodes .slow")).to_have_attribute("title", "n7: behind its peers in blas/gemm")


def headline():
    return api.report().read_text().split("<h1>")[1].split("<time")[0]


def test_a_quick_filtered_run_does_not_hide_a_bad_night():
    store(mixed_run())
    store(run_of([result(metrics=[rate(1)])], 0.1, request={"filters": ["gemm"]}))
    assert headline().startswith("1 failed, 1 timed out, 1 regressed")
    store(run_of([result(metrics=[rate(1)])], 1))
    assert headline().startswith("Nothing failed")


def test_a_machine_that_fell_silent_is_named():
    store(night(0, host="node2"))
    store(night(5))
    assert (
        headline().startswith("Nothing failed or regressed") and "Not run lately: blas on node2" in headline()
    )


def test_a_run_that_was_not_checked_still_shows_what_fell():
    for day, value in enumerate([100.0] * 6 + [70.0]):
        store(run_of([result(metrics=[rate(value)])], day))
    assert headline().startswith("1 may have regressed")


def test_another_back_ends_run_leaves_no_mark_on_a_trend():
    for day, backend in enumerate(["cupy", "opencl", "cupy", "cupy"]):
        run = run_of([result(metrics=[rate(100.0)], backend=backend)], day, driver=f"{backend} {day // 3}")
        store(run)
    page = api.report().read_text()
    (timeline,) = json.loads(page.split('id="data">')[1].split("</script>")[0])["timelines"]
    assert timeline["marks"] == [[2, ["device driver: cupy 0 → cupy 1"]]]


def test_a_run_that_died_before_its_first_case_is_bad_news(opened):
    store(replace(night(0), results=(), finished=None, check=None))
    expect(opened(api.report()).locator("h1")).to_have_text("Unfinished (0 of 4 cases)")


def test_what_does_not_fit_is_told_and_still_counted(week, monkeypatch):
    store(mixed_run(day=6, host="node2"))
    monkeypatch.setattr(report, "MAX_CASES", 6)
    monkeypatch.setattr(trends, "MAX_FIGURES", 30)
    assert headline().startswith("2 failed, 1 timed out, 2 regressed")
    assert "1 of the runs are only counted" in api.report().read_text()
    assert "trends show one metric of each case" in api.report(api.runs(machine="node1")[-1]).read_text()


def test_a_damaged_run_is_named_and_the_rest_is_shown(week):
    (store(night(7)) / "journal.jsonl").write_text("{broken\n")
    assert "journal.jsonl:1: damaged" in api.report().read_text()


def test_no_results_is_an_error_that_makes_nothing():
    assert "no results folder" in runner("report", status=2).stderr
    Path("results").mkdir()
    assert "no runs in results" in runner("report", status=2).stderr
    assert not Path("results/report.html").exists()
