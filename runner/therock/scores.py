"""Fetches TheRock's last-known-good scores, for use as baselines."""

import json
import math
import time
from collections.abc import Iterator
from urllib.parse import quote, urlencode

from runner.model import Run
from runner.therock import results_api
from runner.upload.targets import Address, Target
from runner.upload.transport import exchange

_PAGE = 600
_PAGE_BYTES = 64 * 2**20
_Name = tuple[object, object]  # of a test and its sub-test


class _Unavailable(Exception):
    pass


def _pages(address: Address, test: str, version: str, stop: float) -> Iterator[tuple[_Name, float]]:
    """Yields a test's scores until an empty page, because a short page may not be the last."""
    skip, previous = 0, None
    while True:
        if (seconds := stop - time.monotonic()) <= 0:
            raise _Unavailable(f"still listing after {skip:,} results")
        paging = urlencode({"skip": skip, "limit": _PAGE, "rocm_version": version})
        url = address.join(results_api.PATH, f"{paging}&{quote(test, safe='')}&lkg_score=true")
        answer = exchange(address, "GET", url, seconds, limit_bytes=_PAGE_BYTES)
        if not answer.ok:
            raise _Unavailable(str(answer))
        try:
            page = json.loads(answer.text)["results"]
            if not page or page == previous:  # the second is a server that does not page
                return
            for result in page:
                names = result.get("test_config") or {}
                for metric in result.get("test_metrics") or ():
                    if metric.get("lkg_score") is not None:
                        yield (names.get("test_name"), names.get("sub_test_name")), float(metric["lkg_score"])
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise _Unavailable("the answer is not a list of results") from None
        skip, previous = skip + len(page), page


def fetch(target: Target, run: Run, seconds: float) -> tuple[dict[str, float], list[str]]:
    """Returns the baselines of the cases' headlines by case id, and notes. A dead server gives none."""
    wanted = {
        result.id: score
        for result in run.results
        for score in results_api.scores_of(result)
        if result.status == "passed" and score.metric and score.metric is result.metrics[0]
    }
    tests, version = sorted({score.test for score in wanted.values()}), results_api.rocm_version(run)
    errors = []
    for address in target.addresses:
        stop = time.monotonic() + seconds / len(target.addresses)
        try:
            known = {name: value for test in tests for name, value in _pages(address, test, version, stop)}
        except _Unavailable as error:
            errors.append(f"{address}: {error}")
            continue
        # Our names always hold the precision, so one that several precisions shared is never asked for.
        found = {
            case: value / score.scale
            for case, score in wanted.items()
            if 0 < (value := known.get((score.test, score.name), 0)) < math.inf
        }
        without = len(wanted) - len(found)
        return found, [
            f"{without} case(s) have no last-known-good score, and use the history"
        ] if without else []
    return {}, [f"no last-known-good scores, so the history stands in ({'; '.join(errors)})"]
