"""Links from the webhook and from Markdown to the report, for synthetic runs."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from runner.exports import formats
from runner.exports.links import BAD_ADDRESS, REPORT_URL, report_address
from runner.upload import messages

from helpers.runs import SPELT_OUT, hostile_run, judged, mixed_run, result, run_of

REPORT = "https://ci.example.org/gpu/report.html"


def markdown_links(run):
    addresses = re.findall(
        r"(?<!\\)\]\(([^)\s]+)\)", formats.render("markdown", run).partition("<details>")[0]
    )
    assert all(address.startswith(f"{REPORT}#") for address in addresses)
    return [parse_qs(urlsplit(address).fragment) for address in addresses]


def test_there_are_no_links_without_an_address():
    assert markdown_links(mixed_run()) == []
    assert "report" not in json.loads(messages.alarm(mixed_run()).body)


def test_the_webhook_links_each_red_case(monkeypatch):
    monkeypatch.setenv(REPORT_URL, REPORT)
    notice = json.loads(messages.alarm(mixed_run()).body)
    assert list(notice["links"]) == [f"blas/gemm/size={size}" for size in (2, 4, 5)]
    link = f"{REPORT}#case=blas/gemm/size=4&run={mixed_run().id}&machine=node1"
    assert f"wrong answer\n{link}\n" in notice["text"] and notice["text"].endswith(f"Report: {REPORT}")


def test_markdown_links_a_row_to_its_device_and_metric(monkeypatch):
    monkeypatch.setenv(REPORT_URL, REPORT)
    verdicts = {"GPU-0": judged("same", 100, 100), "GPU-1": judged("regressed", 50, 100)}
    run = run_of([result(metrics=metrics, device=device) for device, metrics in verdicts.items()])
    whole, *cases = markdown_links(run)
    assert whole == {"run": [run.id], "machine": ["node1"]}
    assert whole | {"case": ["blas/gemm"], "device": ["GPU-1"], "metric": ["gflops"]} in cases


def test_no_name_can_end_a_link(monkeypatch):
    monkeypatch.setenv(REPORT_URL, REPORT)
    assert all(link["machine"] == [SPELT_OUT] for link in markdown_links(hostile_run()))
    links = json.loads(messages.alarm(hostile_run()).body)["links"].values()
    assert links and not re.search(r"[<>@\s]", "".join(links))


@pytest.mark.parametrize(
    ("given", "address"),
    [
        (" https://me:hunter2@ci.example.org/a (b)/?x=1#old\r\n", "https://ci.example.org/a%20%28b%29/?x=1"),
        ("file:///nfs/results/report.html", "file:///nfs/results/report.html"),
        ("ci.example.org/report.html", None),
        ("javascript:alert(1)", None),
        ("https://[", None),
    ],
)
def test_an_address_loses_its_login_and_a_bad_one_is_named(monkeypatch, given, address):
    monkeypatch.setenv(REPORT_URL, given)
    assert report_address() == address
    assert (BAD_ADDRESS in json.loads(messages.alarm(mixed_run()).body)["text"]) == (address is None)
