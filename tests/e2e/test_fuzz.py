"""Our readers, fed damaged files, give a sound value or a clear message. FUZZ_EXAMPLES makes it longer."""

import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.cli import build_parser
from runner.errors import UsageError
from runner.exports import formats
from runner.store.history import History
from runner.store.journal import JOURNAL, read_run
from runner.store.outbox import Outbox
from runner.therock import results_api
from runner.upload import messages
from runner.workflow import env_file
from runner.workflow.check import review
from runner.workflow.uploads import Uploads

from helpers.nights import RESULTS, STORED, result_of, run_of

fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 40)))
ODD = st.sampled_from([None, True, -1, 0, 1e308, 10**30, "", "x", "\udc80", [], [1], ["x"], {}, {"x": 1}])


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from places(data[key])


@st.composite
def damaged(draw, content):
    """JSON lines with a value changed or dropped, or with some bytes spoilt."""
    if draw(st.integers(0, 3)) == 0:
        start = draw(st.integers(0, len(content)))
        return content[:start] + draw(st.binary(max_size=4)) + content[start + draw(st.integers(0, 300)) :]
    lines = [json.loads(line) for line in content.splitlines() if line.endswith(b"}")]
    holder, key = draw(st.sampled_from(list(places(lines))))
    if draw(st.booleans()):
        del holder[key]
    else:
        holder[key] = draw(ODD)
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def command(*words):
    arguments = build_parser(words[0]).parse_args(words)
    with suppress(UsageError):
        assert arguments.execute(arguments) in (0, 1, 3)


@fuzz
@given(st.data())
def test_journals(data):
    shutil.rmtree(RESULTS, ignore_errors=True)
    shutil.copytree(STORED, RESULTS)
    first, *_, last = sorted(RESULTS.glob("2*"))
    folder = data.draw(st.sampled_from(sorted(RESULTS.glob("2*"))))
    path = folder / data.draw(st.sampled_from([JOURNAL] * 9 + ["config.json"]))
    path.write_bytes(data.draw(damaged(path.read_bytes())))
    with History(RESULTS) as history:
        try:
            run = read_run(folder)
        except UsageError as error:
            assert str(path) in str(error) and history.unreadable == [str(error)]
        else:
            for name in ("table", "json", "csv", "junit", "markdown", "prometheus"):
                assert formats.render(name, review(run, history))
            messages.posts(run, "therock", "", results_api.payloads(run, {}))
    command("history")
    command("history", "series", "*")
    command("history", "prune", "--keep=1", "--dry-run")
    command("baseline")
    command("compare", str(first), str(last if folder == first else folder))


@pytest.fixture
def server(serve):
    return serve("RUNNER_UPLOAD_URL")


@fuzz
@given(data=st.data())
def test_parcels(server, data):
    shutil.rmtree(RESULTS, ignore_errors=True)
    shutil.copytree(STORED / "outbox", RESULTS / "outbox")
    uploads, outbox = Uploads(RESULTS, print, 2), Outbox(RESULTS)
    uploads.post(replace(run_of([result_of()]), id="later"))
    first, second = outbox.keys("pending")
    path = outbox.path("pending", first)
    path.write_bytes(data.draw(damaged(path.read_bytes())))
    uploads.deliver()
    command("upload", "--list")
    assert second in outbox.keys("delivered")
    assert sum(first in outbox.keys(state) for state in ("pending", "rejected", "delivered")) == 1


@fuzz
@given(st.binary(max_size=40) | st.text("AB=\"'\\#$ \t\r\n\0é", max_size=40).map(str.encode))
def test_env_files(content):
    Path("keys.env").write_bytes(content)
    try:
        variables = env_file.read(Path("keys.env"))
    except UsageError as error:
        assert re.fullmatch(r"keys.env:\d+: (expected NAME=VALUE|not UTF-8 .*)", str(error))
    else:
        assert all(
            name.isidentifier() and b"\0" not in os.fsencode(value) for name, value in variables.items()
        )


@fuzz
@given(st.dictionaries(st.sampled_from("ABC"), st.text("a=\"'\\#${} \t\r\né", max_size=8)))
def test_saved_variables_come_back_the_same(variables):
    env_file.write(Path("keys.env"), variables)
    assert env_file.read(Path("keys.env")) == variables
