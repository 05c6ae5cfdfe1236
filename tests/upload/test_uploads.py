"""Uploads, against servers on loopback that misbehave on cue."""

import json
import socket
import subprocess
import time
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from runner.errors import UsageError
from runner.upload.targets import configured
from runner.workflow.uploads import Uploads

from helpers.nights import RESULTS, calls, configure, figures, latest, result_of, run_of
from support import program, runner, runner_json, start_runner, store, wait_for, write

KEY = 's3cr3t/"key"'
URL = "RUNNER_UPLOAD_URL"
RUN = ("run", "mine.json", "--family", "cpu")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("runner.upload.uploader._PAUSES_SECONDS", (0.01,) * 4)


def deliver(*runs, patience=20):
    said = []
    uploads = Uploads(RESULTS, said.append, patience)
    for run in runs:
        uploads.post(run)
    uploads.deliver()
    return "\n".join(said)


def nights(count):
    return [run_of([result_of(value=100 + age)], count - age) for age in range(count)]


def kept(state):
    return [json.loads(path.read_text()) for path in sorted((RESULTS / "outbox" / state).glob("*.json"))]


def on_disk():
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file()).decode(
        errors="replace"
    )


def test_every_run_arrives_in_the_end_and_repeats_carry_the_same_key(serve):
    troubles = ["stall", "reset", (429, {"Retry-After": "0"}, ""), 500, 401, "drip", 503, 404]
    server, runs = serve(URL, *troubles), nights(3)
    deliver(*runs, patience=0.5)
    for _ in troubles:
        deliver(patience=0.5)
    deliver()
    assert not server.script and not kept("pending")
    assert {json.loads(request.body)["run"]["id"] for request in server.accepted} == {run.id for run in runs}
    assert len({(request.headers["Idempotency-Key"], request.body) for request in server.requests}) == 3


def test_a_client_killed_mid_upload_loses_nothing(serve):
    configure()
    server = serve(URL, "stall")
    process = start_runner(*RUN, "--upload")
    wait_for(lambda: server.requests)
    process.kill()
    process.communicate()
    runner("upload")
    first, second = server.requests
    assert (first.headers["Idempotency-Key"], first.body) == (second.headers["Idempotency-Key"], second.body)
    assert json.loads(second.body) == runner_json("show", "latest")
    assert "delivered before" in runner("upload", "latest").stderr and len(server.requests) == 2
    runner("upload", "latest", "--again")
    assert server.requests[2].headers["Idempotency-Key"] == first.headers["Idempotency-Key"]


def test_nothing_is_sent_unless_asked_and_a_dead_server_changes_no_status(serve, dead_url):
    configure()
    assert "no server is named" in runner(*RUN, "--upload", status=2).stderr
    server = serve(URL)
    runner(*RUN)
    dead = {URL: dead_url, "RUNNER_UPLOAD_TIMEOUT": "0.5"}
    assert "Connection refused" in runner(*RUN, "--upload", env=dead).stderr
    runner("upload", env=dead, status=1)
    assert f"set {URL}" in runner("upload", env={URL: ""}, status=1).stderr
    assert not server.requests
    runner("upload")
    assert [json.loads(request.body)["run"]["id"] for request in server.requests] == [latest().id]


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_waited_for(serve, header):
    times = []

    def answer(_):
        times.append(time.monotonic())
        return (429, {"Retry-After": header()}, "") if len(times) == 1 else 200

    serve(URL, otherwise=answer)
    deliver(*nights(1))
    assert len(times) == 2 and times[1] - times[0] >= 0.95


@pytest.mark.parametrize("seconds", ["600", "1e99", "inf"])
def test_a_long_retry_after_outlives_the_process_but_is_bounded(serve, seconds):
    server = serve(URL, (503, {"Retry-After": seconds}, ""))
    deliver(*nights(2))
    assert "the server asked for" in deliver() and len(server.requests) == 1
    assert kept("pending")[0]["not_before"] <= time.time() + 3600


def test_a_wait_that_a_wrong_clock_set_is_not_for_ever(serve, monkeypatch):
    server, next_year = serve(URL, (503, {"Retry-After": "600"}, "")), time.time() + 3e7
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: next_year)
        deliver(*nights(1))
    deliver()
    assert len(server.accepted) == 1


def test_a_rejected_or_poisonous_payload_blocks_nothing(serve):
    runs = nights(3)
    answers = {runs[0].id: (422, {}, "score: too low"), runs[1].id: 500}
    server = serve(URL, otherwise=lambda request: answers.get(json.loads(request.body)["run"]["id"], 200))
    assert "score: too low" in deliver(*runs)
    (rejected,) = kept("rejected")
    assert (rejected["status"], rejected["answer"]) == (422, "score: too low") and runs[0].id in rejected[
        "body"
    ]
    assert (len(server.accepted), len(server.requests)) == (1, 7)
    answers.clear()
    runner("upload", status=1)
    assert [row["state"] for row in runner_json("upload", "--list", status=1)["uploads"]] == ["rejected"]
    runner("upload", "--retry-rejected")
    assert len(server.accepted) == 3


def test_a_payload_that_hangs_the_server_goes_behind_the_others(serve):
    runs = nights(3)
    server = serve(URL, otherwise=lambda request: "reset" if runs[0].id.encode() in request.body else 200)
    deliver(*runs)
    deliver()
    assert [json.loads(request.body)["run"]["id"] for request in server.accepted] == [r.id for r in runs[1:]]


def test_a_resumed_run_is_uploaded_as_it_was_asked_to_be(serve):
    configure()
    server = serve(None)
    figures("hang")
    write("keys.env", f"{URL}={server.url}")
    process = start_runner(*RUN, "--upload", "--env-file", "keys.env")
    wait_for(calls)
    process.kill()
    process.communicate()
    figures(100)
    Path("keys.env").rename("moved.env")
    assert "no server is named" in runner("run", "--resume", "latest", status=2).stderr
    assert runner_json("run", "--resume=latest", "--env-file=moved.env") == json.loads(
        server.accepted[0].body
    )


def test_a_damaged_upload_blocks_nothing_and_can_be_discarded(serve):
    server = serve(URL, 401)
    deliver(*nights(2))
    first = min((RESULTS / "outbox/pending").iterdir())
    first.write_text("{")
    assert "damaged" in deliver() and len(server.accepted) == 1
    runner("upload", "--discard", first.stem)


def test_a_run_that_could_not_be_queued_is_not_forgotten(serve):
    configure()
    server, blocker = serve(URL), write(RESULTS / "outbox", "as good as a full disk")
    assert "Cannot queue" in runner(*RUN, "--upload").stderr
    assert runner_json("upload", "--list", status=1)["uploads"][0]["key"] == latest().id
    runner("upload", status=1)
    blocker.unlink()
    runner("upload")
    assert [json.loads(request.body) for request in server.accepted] == [runner_json("show", "latest")]


def test_two_senders_send_each_upload_once(serve):
    server = serve(URL, 401, otherwise=lambda _: time.sleep(0.1) or 200)
    deliver(*nights(6))
    senders = [start_runner("upload") for _ in range(2)]
    assert [(sender.communicate(), sender.returncode)[1] for sender in senders] == [0, 0]
    assert len(server.accepted) == 6


def test_the_fallback_takes_over_and_keeps_the_backlog(serve, monkeypatch):
    monkeypatch.setenv("API_KEY", KEY)
    primary, fallback = serve("BENCHMARK_DB_URL", otherwise=502), serve("BENCHMARK_DB_FALLBACK_URL", path="/")
    deliver(*nights(3))
    assert (len(primary.requests), len(fallback.accepted)) == (1, 3)
    request = fallback.requests[0]
    assert (request.path, request.headers["Authorization"]) == ("/api/v1/rock-ci-results", f"Bearer {KEY}")


def test_keys_reach_no_file_message_or_benchmark(serve):
    configure()
    echo = serve(None, otherwise=lambda request: (400, {}, json.dumps([request.path, request.headers])))
    login = echo.url.replace("//", "//me:pa55word@")
    env = {"BENCHMARK_DB_URL": echo.url, "API_KEY": KEY, URL: f"{login}/in?token=t0ken123"}
    done = runner(*RUN, "--upload", env=env)
    assert len(echo.requests) == 2 and "PATH=" in Path("environment").read_text()
    everything = done.stdout + done.stderr + on_disk()
    assert "Bearer ***" in everything
    assert not [
        secret for secret in ("s3cr3t", "pa55word", "t0ken123", "bWU6cGE1NXdvcmQ") if secret in everything
    ]


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_to_another_server_is_not_followed(serve, monkeypatch, status):
    monkeypatch.setenv("RUNNER_UPLOAD_KEY", KEY)
    other = serve(None)
    serve(URL, otherwise=(status, {"Location": other.url}, ""))
    assert "redirects to" in deliver(*nights(1))
    assert not other.requests and len(kept("pending")) == 1


def test_a_redirect_within_the_server_keeps_the_body(serve):
    server = serve(URL, (307, {"Location": "/in/"}, ""), path="/in")
    deliver(*nights(1))
    assert (server.accepted[0].path, server.accepted[0].body) == ("/in/", server.requests[0].body)


def test_a_key_for_loopback_never_goes_by_proxy(serve, monkeypatch):
    monkeypatch.setenv("RUNNER_UPLOAD_KEY", KEY)
    proxy, server = serve("http_proxy"), serve(URL)
    deliver(*nights(1))
    assert server.accepted and not proxy.requests


@pytest.mark.parametrize(
    ("environ", "words"),
    [
        ({URL: "http://db.invalid", "RUNNER_UPLOAD_KEY": KEY}, "unencrypted"),
        ({URL: "http://127.0.0.1.invalid", "RUNNER_UPLOAD_KEY": KEY}, "unencrypted"),
        ({URL: "http://me:s3cr3t@db.invalid"}, "unencrypted"),
        ({"RUNNER_WEBHOOK_URL": "http://chat.invalid/s3cr3t"}, "unencrypted"),
        ({"BENCHMARK_DB_FALLBACK_URL": "http://db.invalid", "API_KEY": KEY}, "unencrypted"),
        ({URL: "db.invalid/s3cr3t"}, "expected an address"),
        ({URL: "https://db.invalid:s3cr3t"}, "expected an address"),
        ({URL: "https://db.invalid", "RUNNER_UPLOAD_KEY": "s3cr3t\nX: y"}, "line break"),
    ],
)
def test_unsafe_settings_are_refused_before_any_request(environ, words):
    with pytest.raises(UsageError, match=words) as refusal:
        configured(environ)
    assert "s3cr3t" not in str(refusal.value)
    if words == "unencrypted":
        assert configured(environ | {"RUNNER_ALLOW_HTTP": "1"})


@pytest.fixture
def pushgateway(monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [program("prometheus-pushgateway"), f"--web.listen-address={address}", "--persistence.file="]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:

        def samples():
            try:
                families = text_string_to_metric_families(requests.get(f"http://{address}/metrics").text)
            except requests.ConnectionError:
                return None
            return [each for family in families if family.name == "runner_result" for each in family.samples]

        wait_for(lambda: samples() is not None)
        monkeypatch.setenv("RUNNER_PUSHGATEWAY_URL", f"http://{address}")
        yield samples
        process.kill()


def test_a_real_pushgateway_gives_the_values_back(pushgateway):
    document = runner_json(
        "run", "rocblas", "--family=cpu", "--filter=dot/n=1000,*", "--upload", "--machine=a/b é"
    )
    expected = {(r["id"], m["name"]): m["value"] for r in document["results"] for m in r["metrics"]}
    assert {(each.labels["case"], each.labels["metric"]): each.value for each in pushgateway()} == expected
    assert {each.labels["machine"] for each in pushgateway()} == {"a/b é"}
    deliver(run_of([result_of('c/s/n="x\\', 7)], 2), run_of([result_of(value=8)], 1))
    assert [each.value for each in pushgateway() if each.labels["machine"] == "node"] == [8]
    deliver(run_of([result_of(value=9, device="GPU-2")]))
    assert len(pushgateway()) == len(expected) + 2 and not kept("rejected")


def test_an_older_push_never_lands_on_a_newer_one(serve):
    server = serve("RUNNER_PUSHGATEWAY_URL", 500)
    deliver(*nights(2))
    assert b"} 101" in server.accepted[-1].body and not kept("pending")
    whole = run_of([result_of(), result_of("c/s/n=2")])
    deliver(replace(whole, results=whole.results[:1], finished=None), whole)
    assert b"n=2" in server.accepted[-1].body and not kept("pending")


def test_a_trial_goes_only_to_the_http_endpoint(serve):
    endpoint, therock, gateway = map(serve, (URL, "BENCHMARK_DB_URL", "RUNNER_PUSHGATEWAY_URL"))
    said = deliver(run_of([result_of()], request={"trial": True}))
    assert "A trial is not sent to therock or pushgateway" in said
    assert json.loads(endpoint.accepted[0].body)["run"]["request"]["trial"]
    assert not therock.requests and not gateway.requests


def test_a_narrowed_run_does_not_replace_the_nights_figures_in_a_pushgateway(serve):
    server = serve("RUNNER_PUSHGATEWAY_URL")
    requests_made = [{}, {"filters": ["a"]}, {"sets": ["a=1"]}, {"sets": ["a=1"], "nightly": True}]
    for age, request in enumerate(requests_made):
        deliver(run_of([result_of()], age, request=request))
    whole, filtered, changed, night = (request.path for request in server.accepted)
    assert len({whole, filtered, changed}) == 3 and night == whole


@pytest.mark.parametrize(
    "tail",
    ["?token=SECRET3%2Bb/c=", "?token=SECRET3+abc", "?j=SECRET3", "/SECRET3", "?SECRET3", "/a;k=SECRET3"],
)
def test_a_token_anywhere_in_an_address_is_blanked_when_echoed(serve, tail):
    serve(URL, otherwise=lambda request: (404, {}, f"Cannot POST {request.path}"), path=f"/in{tail}")
    said = deliver(*nights(1))
    assert "Cannot POST /in" in said and "SECRET3" not in said + on_disk()


def test_a_stored_run_can_be_sent_later(serve):
    server, folder = serve(URL), store(nights(1)[0])
    runner("upload", folder)
    assert json.loads(server.accepted[0].body)["run"]["id"] == folder.name
