"""The environment of every test, and how the tests are spread over processes."""

import gc
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["helpers.probe_fixtures", "helpers.server_fixtures"]

# Variables of the CI or the user that would label runs, change them, or send them to a real server.
_FOREIGN = (
    *("AMDGPU_", "API_KEY", "BENCHMARK_DB_", "CI_", "COLUMNS", "DEPLOYED_USER", "EXECUTION_LABEL"),
    *("GITHUB_", "GITLAB_", "RUNNER_", "THEROCK_"),
)
_KEPT = ("RUNNER_CAPTURES", "RUNNER_LOCK_DIR")
_SLOW_FIRST = ("tests/fleet/test_slurm", "tests/workflow", "tests/workloads", "tests/e2e", "tests/devices")

# This is set before any test imports NumPy or the package, and every process of a test inherits it.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
_CHECKOUT = str(Path(__file__).resolve().parent.parent)  # comes first, whichever copy is installed
_PATH = [str(Path(each).absolute()) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
os.environ.update(
    PYTHONPATH=os.pathsep.join([_CHECKOUT, *_PATH]),
    OPENBLAS_NUM_THREADS="1",  # idle BLAS threads spin
    POCL_WORK_GROUP_SPECIALIZATION="0",  # one build of a kernel for all launch shapes
)
gc.set_threshold(50_000)  # as the command does
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """Uses more processes than cores, as many tests wait. With a GPU, the tests take turns on it."""
    from support import HAS_GPU

    return 0 if HAS_GPU else min(len(os.sched_getaffinity(0)) + 2, 8)


def pytest_collection_modifyitems(items):
    """Starts the slow files first, so that no process is left with one at the end."""

    def rank(item):
        places = (place for place, start in enumerate(_SLOW_FIRST) if item.nodeid.startswith(start))
        return next(places, len(_SLOW_FIRST))

    items.sort(key=rank)


def pytest_runtest_setup(item):
    from support import HAS_GPU

    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a GPU")


def pytest_sessionfinish():
    from support import FORK_SERVER

    FORK_SERVER.stop()


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """Gives each test its own folder, config folder and CPU lock, and hides foreign variables and proxies."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if (name.startswith(_FOREIGN) and name not in _KEPT) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("RUNNER_LOCK_DIR", str(tmp_path))
