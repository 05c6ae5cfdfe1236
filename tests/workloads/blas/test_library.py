"""`--library`, with Debian's BLAS builds and with small ones that are compiled here."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from runner.model.variables import BLAS_LIBRARY

from helpers.libraries import debian_library
from support import program, runner, runner_json, write

SDOT = """
float sdot_(int *n, float *x, int *dx, float *y, int *dy) {
    double sum = 0;
    for (int i = 0; i < *n; i++) sum += x[i * *dx] * y[i * *dy];
    return SCALE * sum;
}
"""
DOTS = {"dot": {"benchmark": "dot", "matrix": {"n": 100, "precision": ["f32", "f64"]}}}


def compiled(path, source, *flags):
    write(f"{path}.c", source)
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", path, f"{path}.c", *flags], check=True)
    return path


def arguments(library, suites=DOTS, backend="cpu"):
    config = write("mine.json", json.dumps({"defaults": {"max_time": 0.01}, "suites": suites}))
    return "run", config, "--family", "cpu", "--backend", backend, "--library", library


@pytest.mark.parametrize("build", ["blas/libblas.so.3", "openblas-pthread/libblas.so.3"])
def test_every_routine_is_verified_in_the_named_file(build):
    path = debian_library(build)
    matrix = {"size": 33, "precision": ["f32", "f64", "f32_c", "f64_c"]}
    names = ("gemm", "gemm_strided_batched", "trsm", "gemv", "ger", "dot", "axpy", "scal", "nrm2")
    run = runner_json(*arguments(path, {name: {"benchmark": name, "matrix": matrix} for name in names}))
    assert {result["status"] for result in run["results"]} == {"passed"}
    (software,) = {(each["software"]["path"], each["software"]["sha256"]) for each in run["results"]}
    assert software == (str(path.resolve()), hashlib.sha256(path.read_bytes()).hexdigest())
    assert ("OpenBLAS" in run["results"][0]["software"]["version"]) == ("openblas" in build)


def test_a_routine_that_only_a_dependency_has_is_skipped():
    reference = debian_library("blas/libblas.so.3")
    library = compiled("{a b}/libmine.so", SDOT, "-DSCALE=1", "-Wl,--no-as-needed", reference)
    single, double = runner_json(*arguments(library))["results"]
    assert (single["status"], double["status"]) == ("passed", "skipped")
    assert "libmine.so has no ddot_ of its own" in double["reason"]


def test_a_wrong_result_fails():
    run = runner_json(*arguments(compiled("libmine.so", SDOT, "-DSCALE=2")), status=1)
    assert [result["status"] for result in run["results"]] == ["failed", "skipped"]


def test_a_build_gets_the_kernels_beside_it_whatever_the_search_path_holds():
    for folder, scale in (("build", 1), ("system", 2)):
        compiled(f"{folder}/libcoreblas.so", f"int scale = {scale};", "-Wl,-soname,libcoreblas.so")
    library = compiled(
        "build/libmine.so", f"extern int scale;{SDOT}", "-DSCALE=scale", "build/libcoreblas.so"
    )
    run = runner_json(*arguments(library), env={"LD_LIBRARY_PATH": str(Path("system").absolute())})
    (device,) = run["run"]["environment"]["devices"].values()
    assert device["libraries"]["libcoreblas.so"] == str(Path("build/libcoreblas.so").resolve())


def test_a_build_is_loaded_before_cupy_can_bring_its_own_kernels():
    for folder, scale in (("build", 1), ("wheel", 2)):
        compiled(f"{folder}/libcoreblas.so", f"int scale = {scale};", "-Wl,-soname,libcoreblas.so")
    library = compiled(
        "build/libmine.so", "extern int scale; int get() { return scale; }", "build/libcoreblas.so"
    )
    write(
        "cupy/__init__.py", "import ctypes; ctypes.CDLL('wheel/libcoreblas.so'); raise ImportError"
    )  # a stand-in
    script = """
        import contextlib
        from runner.devices import backends, named_library
        from runner.errors import UsageError
        from runner.model import Device
        with contextlib.suppress(UsageError):
            backends.open_backend("cupy", Device("GPU-1", 0, "nvidia", "stand-in", ()))
        print(named_library.load_named().handle.get())
    """
    command = [sys.executable, write("load.py", script)]
    assert subprocess.check_output(command, env=os.environ | {BLAS_LIBRARY: library}, text=True) == "1\n"


def test_clblast_is_loaded_from_the_named_file():
    copy = Path("libclblast.so.9")
    copy.write_bytes(debian_library("libclblast.so.1").read_bytes())
    suites = {"scal": {"benchmark": "scal", "matrix": {"n": 100}}}
    (result,) = runner_json(*arguments(copy, suites, "opencl"))["results"]
    assert (result["status"], result["software"]["path"]) == ("passed", str(copy.resolve()))


def test_a_file_that_would_not_be_measured_is_refused():
    other = compiled("libother.so", "int one = 1;")
    for words, message in [
        (arguments("absent.so"), "no such file"),
        (arguments("."), "this is a folder"),
        (arguments(write("text.so", "no library\n" * 20)), "cannot be loaded"),
        (arguments(other), "has no sgemm_"),
    ]:
        assert message in runner(*words, status=2).stderr
    programs = {"true": {"command": ["true"]}}
    write("programs.json", json.dumps({"suites": programs}))
    assert "none is selected" in runner("run", "programs.json", "--library", other, status=2).stderr
    assert not Path("results").exists()
