"""The calls that rocBLAS would get, taken by a synthetic stand-in. The values are those of its headers."""

import ctypes
import sys
from types import SimpleNamespace

import pytest

from runner.devices.backends.base import Buffer
from runner.errors import CaseSkipped
from runner.spec.registry import workloads
from runner.workloads.blas.calls import build_call
from runner.workloads.blas.libraries.rocblas import Rocblas

ADDRESSES = {"A": 0xA00, "B": 0xB00, "C": 0xC00, "x": 0xD00, "y": 0xE00, "result": 0xF00}


class StandIn:
    """Keeps each routine's call, with the workspace and pointer mode that it ran under."""

    def __init__(self):
        self.calls, self.state, self.needed_bytes, self.status = [], {}, 0, 0
        self._querying = False

    def __getitem__(self, symbol):
        return lambda _handle, *arguments: self._take(symbol.removeprefix("rocblas_"), arguments)

    def _take(self, name, arguments):
        values = [a if isinstance(a, ctypes.Array) else getattr(a, "value", a) for a in arguments]
        if name.endswith("size_query"):
            self._querying = name.startswith("start")
            if arguments:
                arguments[0].contents.value = self.needed_bytes
        elif name.startswith(("set_", "get_", "create_")):
            self.state[name] = values
        elif self._querying:
            return self.status or (9 if self.needed_bytes else 10)
        else:
            scalars = [value.raw[:-1].hex() if isinstance(value, ctypes.Array) else value for value in values]
            self.calls.append(
                (name, scalars, self.state["set_workspace"][1], *self.state["set_pointer_mode"])
            )
        return 0


@pytest.fixture
def library(monkeypatch):
    stand_in = StandIn()
    monkeypatch.setitem(sys.modules, "cupy.cuda", SimpleNamespace(cublas=None))
    monkeypatch.setattr(ctypes, "CDLL", lambda _: stand_in)
    return stand_in


@pytest.fixture
def bind(library):
    blas = Rocblas(
        SimpleNamespace(
            stream=SimpleNamespace(ptr=1), allocate=lambda size: Buffer(SimpleNamespace(ptr=4096), size)
        )
    )

    def launch_of(function, **params):
        call = build_call(function, {**workloads()[function].defaults, **params})
        return blas.routine(call)(
            {name: Buffer(SimpleNamespace(ptr=ADDRESSES[name]), 1) for name in call.operands}
        )

    return launch_of


def test_mixed_gemm_names_c_twice(library, bind):
    bind("gemm_strided_batched", m=2, n=3, k=5, transpose="NT", precision="bf16", batch_count=7)()
    a, b, c = [0xA00, 168, 2, 10], [0xB00, 168, 3, 15], [0xC00, 168, 2, 6]
    arguments = [111, 112, 2, 3, 5, "0000803f", *a, *b, "00000000", *c, *c, 7, 151, 0, 0, 0]
    assert library.calls == [("gemm_strided_batched_ex", arguments, 2**27, 0)]


def test_a_sum_stays_on_the_device(library, bind):
    bind("dot", n=9, precision="f64_c")()
    assert library.calls == [("zdotu", [9, 0xD00, 1, 0xE00, 1, 0xF00], 2**27, 1)]


def test_each_call_has_the_workspace_that_it_asks_for(library, bind):
    small = bind("trsm", size=8)
    library.needed_bytes = 2**30
    large = bind("trsm", size=16384)
    large(), small()
    assert [(name, workspace) for name, _, workspace, _ in library.calls] == [
        ("strsm", 2**30),
        ("strsm", 2**27),
    ]


def test_what_the_device_lacks_is_skipped_and_the_next_call_runs(library, bind):
    launch = bind("gemm", size=8)
    for precision in ("tf32", "f8"):
        with pytest.raises(CaseSkipped, match=f"rocBLAS has no {precision}"):
            bind("gemm", size=8, precision=precision)
    library.status = 15
    with pytest.raises(CaseSkipped, match="does not support"):
        bind("gemm", size=8, precision="i8")
    launch()
    assert [name for name, *_ in library.calls] == ["sgemm"]
