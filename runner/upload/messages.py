"""Builds the requests that each kind of server is sent."""

import html
import json
import re
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from runner.errors import cut_short
from runner.exports import formats
from runner.exports.bisect_command import bisect_commands, bisect_lines
from runner.exports.digest import alarms, failures, red_lines
from runner.exports.links import address_problems, fragment, report_address
from runner.exports.text import printable
from runner.model import FAILING, Check, Result, Run
from runner.store.outbox import UploadRequest
from runner.store.series import device_key

_JSON = "application/json"
_PROMETHEUS = "text/plain; version=0.0.4; charset=utf-8"
_LISTED = 10


def _key(run_id: str, target: str, *parts: object) -> str:
    """Returns an idempotency key, which is the same for a run whoever sends it and however often."""
    return ".".join(re.sub(r"[^A-Za-z0-9_-]", "_", str(word)) for word in (run_id, target, *parts))


def _run_key(run: Run, target: str, *parts: object) -> str:
    """Returns the key of a run's upload. An unfinished run has a different key once it is resumed."""
    return _key(run.id, target, *([] if run.finished else [f"part{len(run.results)}"]), *parts)


def _group(run: Run) -> str:
    """Returns the path of the run's Pushgateway group, so that it replaces only figures of its own kind."""
    labels = {
        "machine": run.machine_name,
        "config_set": "+".join(sorted(run.environment["configs"])),
        "device_set": "+".join(sorted(device_key(run, key) for key in run.environment["devices"])),
    }
    if selection := "+".join(sorted(run.request.get("filters") or ())):
        labels["selection"] = selection
    if run.request.get("sets") and not run.is_night:
        labels["selection"] = f"{selection} --set".strip()
    spelt = {name: urlsafe_b64encode(printable(text).encode()).decode() for name, text in labels.items()}
    return "/metrics/job/runner" + "".join(f"/{name}@base64/{text or '='}" for name, text in spelt.items())


def document(run: Run) -> list[UploadRequest]:
    """Returns the request that posts the run's JSON to an HTTP endpoint."""
    return [UploadRequest(_run_key(run, "http"), "POST", "", _JSON, formats.render("json", run))]


def push(run: Run) -> list[UploadRequest]:
    """Returns the request that replaces the run's group in a Pushgateway."""
    body = formats.render("prometheus", run)
    return [UploadRequest(_run_key(run, "pushgateway"), "PUT", _group(run), _PROMETHEUS, body)]


def posts(run: Run, target: str, path: str, payloads: Iterable[object]) -> list[UploadRequest]:
    """Returns a request for each of a run's JSON payloads."""
    return [
        UploadRequest(_run_key(run, target, position), "POST", path, _JSON, json.dumps(payload))
        for position, payload in enumerate(payloads)
    ]


def _chat_text(line: str) -> str:
    """Escapes a line for chat servers, which read <...> as a mention or a link, and some a bare @name too."""
    return html.escape(printable(line), quote=False).replace("@", "@\N{ZERO WIDTH SPACE}")


def _notice(
    key: str,
    headline: str,
    lines: Sequence[str],
    advice: Sequence[str] = (),
    links: Mapping[str, str] | None = None,
    **fields: Any,
) -> UploadRequest:
    """Returns a webhook's request. The first line that starts with a case's id is followed by its link."""
    text, unused = [_chat_text(headline)], dict(links or {})
    for line in cut_short(lines, _LISTED):
        case = next((case for case in unused if line.startswith((f"{case}:", f"{case} "))), None)
        text += [_chat_text(line), *([unused.pop(case)] if case else [])]
    text += map(_chat_text, [*advice, *address_problems()])
    if report := report_address():
        text.append(f"Report: {report}")
        fields |= {"report": report, "links": links or {}}
    return UploadRequest(key, "POST", "", _JSON, json.dumps({"text": "\n".join(text), **fields}))


def alarm(run: Run) -> UploadRequest:
    """Returns the webhook's notice of a run that failed or regressed, with every reason why it is red."""
    status = "regressed" if run.exit_status == 3 else "failed"
    check = run.check or Check("")
    missing = [each.id for each in check.missing if not each.known]
    summary = ", ".join(
        dict.fromkeys([*alarms(run), *[f"{len(missing)} no longer measured"] * bool(missing)])
    )
    report = report_address()
    red = [*_ids(r for r in run.results if r.is_failure or r.outcome in FAILING), *missing]
    return _notice(
        _run_key(run, "webhook"),
        f"{_subject(run)} {status}: {summary} (run {run.id})",
        red_lines(run),
        bisect_lines(run),
        {case: report + fragment(run, case) for case in red} if report else None,
        status=status,
        machine=run.machine_name,
        trial=run.is_trial,
        run=run.id,
        labels=dict(run.labels),
        problems=check.problems,
        failed=_ids(failures(run)),
        regressed=_ids(result for result in run.results if result.outcome == "regressed"),
        too_noisy=_ids(result for result in run.results if result.outcome == "too noisy"),
        missing=list(dict.fromkeys(missing)),
        bisect=bisect_commands(run),
    )


def error_notice(record: Run) -> UploadRequest:
    """Returns the webhook's notice of a night that came to no verdict, from the record of that night."""
    problems = record.check.problems if record.check else ()
    return _notice(
        _key(record.id, "webhook"),
        f"{_subject(record)} ended in an error ({', '.join(record.environment['configs'])})",
        problems,
        status="error",
        machine=record.machine_name,
        trial=record.is_trial,
        problems=problems,
    )


def _subject(run: Run) -> str:
    return f"{'Trial' if run.is_trial else 'Nightly'} on {run.machine_name}"


def _ids(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(result.id for result in results))
