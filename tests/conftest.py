import os

import pytest
from hypothesis import HealthCheck, settings

from runner.workflow.machine import Machine

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not Machine().survey.gpus:
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """Each test has its own folder and CPU lock, and none of the settings of the CI that runs it."""
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("RUNNER_LOCK_DIR", str(tmp_path))
    for name in list(os.environ):
        if name.startswith(("AMDGPU_", "THEROCK_", "BENCHMARK_DB_", "GITHUB_", "API_KEY")):
            monkeypatch.delenv(name)


pytest_plugins = ["helpers.probe_fixtures", "helpers.server_fixtures"]
