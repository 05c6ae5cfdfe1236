"""Stand-in servers on loopback."""

import socket

import pytest

from helpers.nights import Server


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
