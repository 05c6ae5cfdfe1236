from pathlib import Path

import pytest

from runner.errors import CaseFailed, CaseSkipped
from runner.model import Case
from runner.workloads.module_load.once import measure
from runner.workloads.module_load.run import _interval
from runner.workloads.module_load.spec import kernel_names

LOOKUPS = ["load", "first_lookup", "repeated_lookup"]


@pytest.fixture(scope="module")
def image(backend):
    return backend.loader().build(backend.render("module.j2", kernels=3))


def names_in(data):
    Path("names.txt").write_bytes(data)
    return kernel_names(Case("a", "a", "a", "module_load", {"names": "names.txt"}))


def test_a_generated_module(probe):
    found = probe("module_load", kernels=2, loads=2)
    assert [metric.name for metric in found.metrics] == [*LOOKUPS, "first_launch", "mean_lookup"]
    assert found.metrics[0].value == pytest.approx(sum(found.details["samples_us"]["load"]) / 2)
    with pytest.raises(CaseSkipped, match="only CUDA"):
        probe("module_load", loading="eager")


def test_a_users_module(probe, image):
    Path("mine.bin").write_bytes(image)
    Path("names.txt").write_bytes(b"kernel_2\r\nkernel_0\r\n\r\n")
    found = probe("module_load", code_object="mine.bin", names="names.txt", loads=1)
    assert [metric.name for metric in found.metrics] == [*LOOKUPS, "mean_lookup"]
    Path("mine.bin").write_bytes(b"not a module" * 100)
    with pytest.raises(CaseFailed, match="the driver cannot load the module"):
        probe("module_load", code_object="mine.bin", names="names.txt", loads=1)


def test_a_missing_or_wrong_kernel_fails(backend, image):
    with pytest.raises(CaseFailed, match="has no kernel kernel_7"):
        measure(backend, image, ["kernel_0", "kernel_7"], generated=False)
    with pytest.raises(CaseFailed, match="kernels gave 15, not 14"):
        measure(backend, image, ["kernel_0", "kernel_2"], generated=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_names_as_people_save_them(encoding, end):
    assert names_in(end.join(["# mine", "", " b ", "a\t", "b", ""]).encode(encoding)) == ["b", "a"]


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"a b\n", "one kernel name a line"), (b"\n\n\n", "no kernel"), (b"caf\xe9s", "UTF-8"), (b"", "empty")],
)
def test_names_that_cannot_be_read(data, message):
    with pytest.raises(ValueError, match=message):
        names_in(data)


def test_the_medians_interval_matches_the_sign_tests_tables():
    assert [_interval(list(range(1, n + 1))) for n in (5, 6, 10, 20)] == [None, (1, 6), (2, 9), (6, 15)]
