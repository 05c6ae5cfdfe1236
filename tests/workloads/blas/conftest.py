from functools import cache

import pytest

from runner.devices.backends import open_backend
from runner.spec.registry import workloads
from runner.workflow.machine import Machine
from runner.workloads.blas.calls import build_call
from runner.workloads.blas.libraries import loaded_library
from runner.workloads.blas.operands import Operands

from support import missing


@cache
def _open(name):
    machine = Machine()
    return open_backend(name, (machine.survey.gpus if name == "cupy" else machine.cpus())[0])


@pytest.fixture
def backend(request):
    """In this process, by the name that the test is parametrized with. OpenCL is PoCL."""
    return _open(request.param)


@pytest.fixture
def clblast():
    if not loaded_library(_open("opencl")):
        missing("needs CLBlast (on Debian: libclblast1)")


@pytest.fixture
def operands_of(backend):
    def make(function, initialization="hpl", **params):
        call = build_call(function, {**workloads()[function].defaults, **params})
        return Operands(backend, call, initialization, seed=1, copies=1)

    return make
