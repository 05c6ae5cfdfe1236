"""What the CI system that started a run says about it."""

import os

# Each label, with the variables that may hold it.
_LABELS = {
    "commit": ("GITHUB_SHA", "CI_COMMIT_SHA"),
    "build": ("ARTIFACT_RUN_ID",),
    "ci_run": ("GITHUB_RUN_ID", "CI_PIPELINE_ID"),
}
_GITHUB_EVENTS = ("pull_request", "merge_group")  # and those whose names go on, such as pull_request_target
_GITLAB_SOURCES = ("merge_request_event", "external_pull_request_event")


def labels() -> dict[str, str]:
    return {key: os.environ[name] for key, names in _LABELS.items() for name in names if os.environ.get(name)}


def is_pull_request() -> bool:
    """Whether GitHub or GitLab is testing changes that have not been merged."""
    return (
        os.environ.get("GITHUB_EVENT_NAME", "").startswith(_GITHUB_EVENTS)
        or os.environ.get("CI_PIPELINE_SOURCE") in _GITLAB_SOURCES
        or bool(os.environ.get("CI_MERGE_REQUEST_IID"))
    )
