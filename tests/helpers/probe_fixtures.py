"""Runs cases in this process, on PoCL, where a test can break the back end under them."""

from pathlib import Path
from pkgutil import resolve_name

import pytest

from runner.devices.backends import open_backend
from runner.devices.sensors import Sensors
from runner.devices.sysfs import cpu_device
from runner.errors import UsageError
from runner.harness.bench import Bench
from runner.model import Case
from runner.spec import registry

from support import missing


@pytest.fixture(scope="session")
def backend():
    try:
        return open_backend("opencl", cpu_device())
    except UsageError as error:
        missing(str(error))


def declared(workload, settings):
    return workload.settings_type(
        **{key: settings[key] for key in settings.keys() & workload.settings.keys()}
    )


@pytest.fixture
def probe(backend):
    def run(name, sensors=None, settings=None, **params):
        workload = registry.workloads()[name]
        settings = settings or {"timing": "fixed", "iterations": 2, "cold_iterations": 1}
        case = Case(
            name,
            "test",
            "test",
            name,
            {**workload.defaults, **params},
            declared(workload, settings),
            Path.cwd(),
        )
        return resolve_name(workload.implementation)(case, Bench(backend, sensors or Sensors()))

    return run


@pytest.fixture
def tamper(backend, monkeypatch):
    """Has `change(kernel, blocks, threads, arguments)` bind the kernels whose names start so."""

    def install(prefix, change):
        program = backend.program

        def tampered(template, **context):
            find = program(template, **context)
            return lambda name: (lambda *a: change(find(name), *a)) if name.startswith(prefix) else find(name)

        monkeypatch.setattr(backend, "program", tampered)

    return install
