"""A pull request's run is a trial, unless a flag says otherwise."""

import pytest

from helpers.standins import config
from support import runner_json


@pytest.mark.parametrize(
    ("env", "flags", "trial"),
    [
        ({"GITHUB_EVENT_NAME": "pull_request_target"}, [], True),
        ({"CI_PIPELINE_SOURCE": "merge_request_event"}, [], True),
        ({"GITHUB_EVENT_NAME": "pull_request"}, ["--no-trial"], False),
        ({"GITHUB_EVENT_NAME": "schedule"}, [], False),
        ({}, ["--trial"], True),
    ],
)
def test_what_makes_a_trial(env, flags, trial):
    document = runner_json("run", config(s={"command": ["true"]}), *flags, env=env)
    assert (document["run"]["request"]["trial"], document["format_version"]) == (trial, 2 if trial else 1)
