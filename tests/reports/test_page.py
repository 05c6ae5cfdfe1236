"""The report, in a real browser."""

import json
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import runner as api
from runner.exports import fleet as fleet_formats
from runner.exports.links import REPORT_URL
from runner.judge.paired import SIDE_A
from runner.model import Check
from runner.upload import messages

from helpers.fabrics import names, simulate
from helpers.reports import ERROR, REASON, flagged, links, store_bad_night, store_week
from helpers.runs import SPELT_OUT, hostile_run, mixed_run, rate, result, run_of
from support import program, runner, store

expect.set_options(timeout=30_000)
WIDTHS = (390, 1366)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])


@pytest.fixture
def opened(browser):
    """Opens a report. Whatever the test does, the page may log nothing and fetch nothing."""
    context, noise = browser.new_context(offline=True), []

    def open_page(path, fragment="", width=1366, **media):
        page, address = context.new_page(), Path(path).absolute().as_uri()
        page.set_viewport_size({"width": width, "height": 768})
        page.emulate_media(**media)
        page.on("request", lambda request: request.url != address and noise.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda found: noise.append(found))
        page.goto(address + fragment)
        return page

    yield open_page
    context.close()
    assert [str(each) for each in noise if not str(each).startswith("data:")] == []


@pytest.fixture
def no_charts(monkeypatch):
    """Leaves Plotly out of the page. Loading it and drawing is most of a test's time."""
    monkeypatch.setattr("runner.reports.page._library", lambda: "")


@pytest.fixture
def week():
    store_week()


def column(page, name):
    return page.locator(f"#table > tbody > tr.pick > td[data-label='{name}']")


def drawn(page, selector):
    plot = page.locator(f"{selector} .plot").first
    plot.scroll_into_view_if_needed()
    expect(plot.locator(".point, .hm image").first).to_be_visible()
    return plot


def test_the_first_screen_says_what_broke_where_and_what_changed(week, opened, no_charts):
    page = opened(api.report())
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
    assert runner("report", "--output", "night.html").stderr == "Wrote night.html\n"
    page = opened("night.html", color_scheme="dark")
    expect(drawn(page, "#throughput").locator(".ytitle")).to_have_text("GFLOP/s")
    expect(drawn(page, "#bandwidth-and-latency").locator(".xtick").first).to_have_text("1 KiB")
    expect(drawn(page, "#device-to-device")).to_contain_text("41")
    expect(drawn(page, "#clocks-and-throttling").locator(".ytitle")).to_have_text("clock (MHz)")
    trend = drawn(page, "#trends article:has-text('regressed')")
    expect(trend.locator(".ytitle")).to_have_text("TFLOP/s")
    expect(page.locator("#trends li").first).to_have_text("2026-01-07: device driver: 1.0 → 2.0")
    traces = trend.evaluate("plot => Object.fromEntries(plot.data.map(trace => [trace.name, trace.y]))")
    assert traces["measured"] == pytest.approx([1.024] * 6 + [0.819], rel=0.01)
    assert (traces["baseline"], traces["regressed"]) == ([1.024, 1.024], traces["measured"][-1:])
    paper = drawn(page, "#throughput").locator(".main-svg").first
    expect(paper).to_have_css("background-color", "rgb(28, 32, 41)")
    page.get_by_role("button", name="Light").click()
    expect(paper).to_have_css("background-color", "rgb(255, 255, 255)")
    page.locator("#throughput").get_by_role("button", name="time (ms)").click()
    expect(drawn(page, "#throughput").locator(".ytitle")).to_have_text("time (ms)")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")


def test_the_table_filters_and_sorts(opened, no_charts):
    many = [result("dot", {"n": n}, [rate(5000 + n)]) for n in range(120)]
    store(run_of([*mixed_run().results, *many]))
    page = opened(api.report())
    expect(column(page, "status")).to_have_count(100)
    assert column(page, "status").all_inner_texts()[:3] == ["failed", "timeout", "regressed"]
    page.locator("#further").click()
    expect(column(page, "status")).to_have_count(126)
    page.locator("#filter").fill("GEMM size")
    rates = [f"{value} TFLOP/s" for value in ("1", "1.800", "3.600", "4.444")]
    for order in (rates, rates[::-1]):
        page.locator("#table").get_by_role("button", name="value").click()
        expect(column(page, "value")).to_have_text([*order, "", ""])
    page.locator("#status").select_option("timeout")
    expect(column(page, "case")).to_have_text(["blas/gemm/size=5"])
    page.locator("#filter").fill("90 GB")
    expect(column(page, "case")).to_have_count(0)


def test_side_by_side_names_and_links_the_worst_figure(opened, no_charts):
    store(run_of([links(), result(metrics=[rate(100)])], 0))
    store(run_of([links(48.0), result(metrics=[rate(90)])], 1, driver="2.0"))
    page = opened(api.report(*api.runs(last=2)))
    expect(page.locator("#loss")).to_have_text(
        "Largest loss: 87.1% worse in blas/links: peer row=3 column=5."
    )
    expect(page.locator("#device-to-device .plot")).to_have_count(2)
    expect(page.locator("#environment .differs").last).to_have_text("device driver2.01.0")
    page.locator("#table").get_by_role("button", name="vs other").click()
    expect(column(page, "vs other")).to_have_text(["87.1% worse", "10.0% worse"])
    worst = page.locator("#side-by-side [data-label='worst figure']").first
    expect(worst).to_have_text("87.1% worse peer row=3 column=5 (371.0 → 48 GB/s)")
    worst.locator("a").click()
    expect(page.locator(".metrics [aria-current=true]")).to_contain_text("peer row=3 column=5")
    expect(page.locator(".metrics [aria-current=true]")).to_be_in_viewport()
    page.locator("#subject").select_option(index=1)  # they swap, and the best figure is no longer hidden
    expect(page.locator("#side-by-side")).to_contain_text("672.9% better peer row=3 column=5")


def test_two_devices_side_by_side_compare_only_like_figures(opened, no_charts):
    ways = {"GPU-0": (1, "warm"), "GPU-1": (2, "cold")}
    results = [
        result(suite, metrics=[rate(100 * speed)], device=device, method={"cache": cache * (suite == "b")})
        for device, (speed, cache) in ways.items()
        for suite in "ab"
    ]
    store(run_of(results))
    page = opened(api.report())
    page.locator("#other").select_option(index=2)
    expect(column(page, "vs other")).to_have_text(["50.0% worse", "measured another way"])
    expect(page.locator("#side-by-side tbody tr")).to_have_count(1)


def test_the_filter_finds_whole_words_and_defaults(opened, no_charts):
    store_bad_night()
    page = opened(api.report())
    counts = {
        "f16": 8,
        "bf16": 8,
        "gemm": 15,
        "gemm*": 16,
        "f16 vendor": 7,
        "tuned": 1,
        "size=256": 3,
        "25": 0,
    }
    for words, count in (counts | {"standing": 1, "not verified": 1, "(": 1, "bug 4711": 1}).items():
        page.locator("#filter").fill(words)
        assert (words, column(page, "case").count()) == (words, count)
    headroom = page.locator("#headroom")
    headroom.get_by_role("searchbox").fill("f16 vendor")
    for _ in range(2):
        headroom.get_by_role("button", name="library (TFLOP/s)").click()
    page.reload()
    rates = headroom.locator("[data-label='library (TFLOP/s)']")
    expect(rates).to_have_text([f"{n}0" for n in range(7, 0, -1)])
    expect(headroom.locator("a").first).to_have_text("blas/gemm/precision=f16,size=1792")
    expect(page.locator("#speed-ups tfoot")).to_contain_text("2.00x")


def shown(page):
    """Returns all that the address must keep."""
    controls = [page.locator(f"#{name}").input_value() for name in ("subject", "other", "filter", "status")]
    parts = ("[aria-sort]", "[aria-expanded=true] [data-label=case]", "> tbody > .pick [data-label=case]")
    return controls, [page.locator(f"#table {part}").all_text_contents() for part in parts]


def test_the_view_survives_a_reload_a_sent_link_and_back(opened, no_charts):
    store_bad_night()
    page = opened(path := api.report())
    assert page.locator("#subject").input_value().startswith("blas · commit=4444444444 · latest")
    steps = [
        lambda: page.locator("#subject").select_option(index=1),
        lambda: page.locator("#other").select_option(index=1),
        lambda: page.locator("#filter").press_sequentially("bf16"),
        lambda: page.locator("#status").select_option("passed"),
        lambda: page.locator("#table").get_by_role("button", name="value").click(),
        lambda: column(page, "case").nth(2).click(),
    ]
    views = [shown(page)]
    for step in steps:
        step()
        assert shown(page) != views[-1]
        views.append(shown(page))
    sent = opened(path, "#" + page.url.partition("#")[2])
    assert shown(sent) == views[-1]
    expect(sent.locator("[aria-expanded=true]")).to_be_in_viewport()
    sent.close()
    page.reload()
    for view in reversed(views):
        assert shown(page) == view
        page.go_back()


def is_uncovered(target):
    """Whether the element's top is on the screen, with nothing over it."""
    return target.evaluate(
        """target => {
            const { left, top } = target.getBoundingClientRect();
            return target.contains(document.elementFromPoint(left + 8, top + 8));
        }"""
    )


@pytest.mark.parametrize("width", WIDTHS)
def test_every_link_leads_to_what_it_names(opened, no_charts, width, monkeypatch):
    run = store_bad_night()
    page = opened(path := api.report(), width=width)
    monkeypatch.setenv(REPORT_URL, path.absolute().as_uri())
    sent = json.loads(messages.alarm(run).body)["links"]
    assert len(sent) == 5
    for case, address in sent.items():
        page.goto(address)
        expect(page.locator("[aria-expanded=true] [data-label=case]")).to_have_text(case)
        expect(page.locator(".detail .plot")).to_have_count(1)  # the failed and the missing case too
    # Following them in the page itself is many times quicker than a click from here for each.
    followed = page.evaluate(
        """() => [...new Set([...document.querySelectorAll("a[href^='#']")].map((link) => link.hash))]
            .map((href) => {
                const link = document.body.appendChild(Object.assign(document.createElement("a"), { href }));
                link.click();
                const target = document.activeElement, { left, top } = target.getBoundingClientRect();
                const isSeen = target.contains(document.elementFromPoint(left + 8, top + 8));
                const asked = new URLSearchParams(href.slice(1));
                const name = target.id || target.querySelector("td").textContent;
                const isSound = isSeen && !document.querySelector(".notice");
                return [asked.get("at") ?? asked.get("case"), isSound && name];
            })"""
    )
    assert len(followed) > 25 and [asked for asked, found in followed if asked != found] == []


def test_a_log_opens_at_its_error_and_links_to_the_whole(opened, no_charts):
    store_bad_night()
    Path("site").mkdir()
    page = opened(api.report(output="site/index.html"), "#case=blas/crash")
    expect(page.locator(".detail mark")).to_have_text(ERROR)
    expect(page.locator(".detail mark")).to_be_in_viewport()
    address = page.locator(".whole-log a").evaluate("link => link.href")
    assert Path(unquote(urlsplit(address).path)).read_text().startswith("the start")


def test_a_link_that_outlives_its_run_says_so(week, opened, no_charts):
    page = opened(api.report(), "#case=blas/dot&run=2025-old&machine=node1")
    expect(page.locator(".detail .notice")).to_contain_text("runner report 2025-old")
    page.goto(page.url.replace("blas/dot", "blas/none"))
    expect(page.locator("#lacking .notice").first).to_have_text("This report has no case blas/none on node1.")
    expect(page.locator("#lacking")).to_be_in_viewport()


def sideways(page):
    """Returns what reaches past the page's right edge, or must be scrolled sideways."""
    return page.evaluate(
        """() => [...document.querySelectorAll("html, .scroll, .metrics, pre, td, select, .plot")]
            .filter((each) => each.getBoundingClientRect().right > innerWidth
                || (!each.matches("select, td") && each.scrollWidth > each.clientWidth + 1))
            .map((each) => each.outerHTML.slice(0, 200))"""
    )


@pytest.mark.parametrize("width", WIDTHS)
def test_the_layout_fits(opened, width):
    store_bad_night()
    page = opened(api.report(), width=width)
    for text in ("87.1% worse", REASON):
        expect(page.get_by_text(text).first).to_be_in_viewport(ratio=1)
    page.locator("#overview").get_by_text("blas/gemm_ex").first.click()
    row = page.locator("[aria-expanded=true]")
    assert is_uncovered(row)
    expect(row).to_be_focused()
    expect(row.get_by_text("20.0% worse")).to_be_in_viewport(ratio=1)
    trend = page.locator(".detail .plot")
    expect(trend.locator(".cartesianlayer .xy .trace").nth(1).locator(".point")).to_be_in_viewport(ratio=0.9)
    notes, plot = page.locator(".detail ol").bounding_box(), trend.bounding_box()
    assert notes["y"] >= plot["y"] + plot["height"] and sideways(page) == []
    page.locator("#other").select_option(index=2)
    for section in ("#throughput", "#bandwidth-and-latency", "#device-to-device"):
        assert drawn(page, section).locator(".nsewdrag").first.bounding_box()["width"] > 200
    assert sideways(page) == []


def test_a_paired_comparison_has_a_linked_forest_plot(opened, no_charts):
    metrics = flagged("regressed", 90.0, 100.0, interval_percent=(-12.0, -8.0), pairs=6)
    run = run_of([result(metrics=metrics)], check=Check("side A", against=SIDE_A))
    Path("ab.html").write_text(api.export(run, "html"))
    page = opened("ab.html", width=WIDTHS[0])
    expect(page.locator("header")).to_contain_text("Side B is compared with side A.")
    expect(page.locator(".forest circle")).to_be_in_viewport()
    page.locator(".forest a").click()
    expect(page.locator(".detail [aria-current=true]")).to_contain_text("-12.0% to -8.0%")
    assert sideways(page) == []


def test_hostile_text_stays_text(opened):
    for day in range(2):
        store(hostile_run(day=day, driver=f"<a href='//example.invalid'>{day}</a>"))
    page = opened(api.report())
    for section in ("#throughput", "#other-figures", "#device-to-device", "#trends"):
        drawn(page, section)
    drawn(page, "#other-figures").locator(".point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text("</script><img src=x onerror=alert(1)>")
    page.locator("#overview a.case").first.click()
    assert page.locator(".detail .reason").first.text_content() == SPELT_OUT
    assert SPELT_OUT in page.locator("#overview td").all_text_contents()
    assert page.locator("img, svg a, a:not([href^='#'], [class*='modebar'])").count() == 0
    assert page.locator("script").count() == 4


def test_a_slow_gpu_is_told_in_every_format(opened, no_charts):
    run = run_of(
        [result(metrics=[rate(70.0 if n == 5 else 100 + n / 10)], device=f"GPU-{n}") for n in range(8)]
    )
    store(run)
    assert [found["gpu"] for found in json.loads(api.export(run, "json"))["peers"]["outliers"]] == [5]
    assert all("5 (GPU-5)" in api.export(run, name) for name in ("table", "markdown"))
    page = opened(api.report())
    expect(page.locator("h1")).to_have_text("1 slow GPU")
    page.locator("#overview a.case").click()
    expect(column(page, "value")).to_have_text(["70 GFLOP/s"])


def test_a_fleets_pairs_are_a_heat_map(opened):
    assessment, *_ = simulate(names(24), {("n3", "n17"): 0.5}, every_pair=True)
    Path("fleet.html").write_text(fleet_formats.html(replace(assessment, all_pairs=True)))
    page = opened("fleet.html", width=WIDTHS[0])
    expect(drawn(page, "#fleet").locator(".xtitle, .ytitle")).to_have_text(["node", "node"])
    assert sideways(page) == []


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
