import os
import socket

import pytest

from helpers.nights import Server


@pytest.fixture(autouse=True)
def no_servers(monkeypatch, tmp_path):
    """No test reaches a server, a crontab or a unit that is not its own."""
    for name in list(os.environ):
        ours = name.startswith("RUNNER_") and name not in ("RUNNER_CAPTURES", "RUNNER_LOCK_DIR")
        if ours or name.startswith("CI_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def serve(monkeypatch):
    """Starts a server, and puts its address in a variable."""
    servers = []

    def start(variable, *script, path="", **more):
        servers.append(Server(*script, **more))
        if variable:
            monkeypatch.setenv(variable, servers[-1].url + path)
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def dead_url():
    """A port of our own that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
