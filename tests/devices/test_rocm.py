"""Two ROCm installations side by side. The trees, their libraries and CuPy are synthetic stand-ins.

The libraries are real shared objects with ROCm's names, so the system's loader decides which one runs.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runner.devices import rocm
from runner.devices.survey import Survey
from runner.families import chain
from runner.model import Device
from runner.workflow.machine import Machine
from runner.workflow.placement import place
from runner.workflow.selection import Selection

from helpers.standins import ROCBLAS, config, install, planned
from support import program, runner_json, write

GEMM = {"benchmark": "gemm", "matrix": {"size": 64}}
GPU = Device("GPU-1", 0, "amd", "MI300X", chain("gfx942"), "0000:c1:00.0")
_ROCBLAS_CALLS = "create_handle set_stream set_workspace set_math_mode get_math_mode"
_LIBRARY = "".join(f"int rocblas_{name}() {{ return 0; }}\n" for name in _ROCBLAS_CALLS.split()) + (
    "int rocblas_get_version_string(char *text) { text[0] = '5'; return 0; }\n"
)
# Like CuPy, it asks the loader for each library by name alone.
_CUPY = """
import ctypes, sys
from unittest.mock import MagicMock
try:
    ctypes.CDLL("libamdhip64.so.7")
except OSError as error:
    raise ImportError(error)
cupy = sys.modules["cupy"] = MagicMock()
sys.modules["cupy.cuda"] = cupy.cuda
type(cupy.cuda).cublas = property(lambda _: ctypes.CDLL("librocblas.so.5"))
cupy.cuda.Stream().ptr = cupy.cuda.Memory().ptr = 1
cupy.cuda.runtime.getDeviceProperties.return_value = dict(
    name=b"MI300X", l2CacheSize=1, multiProcessorCount=1, maxThreadsPerBlock=1, totalGlobalMem=1
)
"""
_WORKER = f"""
import json, os, pathlib, shutil
from runner.devices import amd, backends, rocm, sensors
from runner.errors import UsageError
from runner.model import Device
from runner.workloads.blas.libraries import loaded_library
rocm.OPT, amd.open_sensors = pathlib.Path("opt").absolute(), lambda _: sensors.Sensors()
try:
    found = loaded_library(backends.open_backend("cupy", {GPU!r}))
    print(json.dumps([found.path, shutil.which("hipcc"), os.environ["ROCM_HOME"], rocm.version(None)]))
except UsageError as error:
    print(json.dumps(str(error)))
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lib")
    for name in ("libamdhip64.so.6", "libamdhip64.so.7", "librocblas.so.5"):
        command = [program("gcc"), "-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{name}", "-o", folder / name]
        subprocess.run(command, input=_LIBRARY, text=True, check=True)
    return folder


@pytest.fixture
def tree(libraries, monkeypatch):
    """Installs a ROCm of a version, and returns its root."""
    monkeypatch.setattr(rocm, "OPT", Path("opt").absolute())
    monkeypatch.setenv("PATH", "")
    for name in ("ROCM_PATH", "ROCM_HOME", "HIP_PATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)

    def make(root, version, names=("libamdhip64.so.7", "librocblas.so.5")):
        write(f"{root}/.info/version", f"{version}\n")
        install("hipcc", folder=f"{root}/bin")
        seen = 'print("rocBLAS version:", os.environ.get("LD_LIBRARY_PATH", "unset"))'
        install("rocblas-bench", seen + ROCBLAS, f"{root}/bin")
        Path(root, "lib").mkdir()
        for name in names:
            shutil.copy(libraries / name, Path(root, "lib"))
        return Path(root).absolute()

    return make


def through_cupy(**variables):
    """Opens the back end in a new process. Returns what it would measure, or why it refuses."""
    write("cupy.py", _CUPY)
    env = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        [sys.executable, "-c", _WORKER], env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def all_from(root, version):
    return [str(root / "lib/librocblas.so.5"), str(root / "bin/hipcc"), str(root), version]


def test_therocks_packages_are_found_beside_other_releases(tree):
    tree("opt/rocm-6.4.1", "6.4.1")
    tree("opt/rocm/core-7.9", "7.9.0")
    newest = tree("opt/rocm/core-7.11", "7.11.0")
    assert through_cupy() == all_from(newest, "7.11.0")
    assert planned(config(s=GEMM), family="gfx942")[0].startswith(f"{newest}/bin/rocblas-bench ")


@pytest.mark.parametrize(("link", "target"), [("core", "core-7.9"), ("bin", "core-7.9/bin")])
@pytest.mark.parametrize("prefix", [None, "opt/rocm"])
def test_the_administrators_alternative_beats_a_newer_package(tree, monkeypatch, link, target, prefix):
    chosen = tree("opt/rocm/core-7.9", "7.9.0")
    tree("opt/rocm/core-7.11", "7.11.0")
    Path("opt/rocm", link).symlink_to(target)
    monkeypatch.setenv("ROCM_PATH", prefix or "")
    assert (rocm.installation().root, rocm.version(None)) == (chosen, "7.9.0")


def test_each_way_to_choose_an_installation_beats_the_next(tree, monkeypatch):
    tree("opt/rocm-6.10.0", "last")
    tree("opt/rocm-6.9.0", "never")
    assert rocm.version(None) == "last"
    tree("opt/rocm", "opt")
    assert rocm.version(None) == "opt"
    ways = {
        "LD_LIBRARY_PATH": "lib",
        "PATH": "bin",
        "ROCM_HOME": "",
        "ROCM_PATH": "",
        "THEROCK_BIN_DIR": "bin",
    }
    for name, folder in ways.items():
        monkeypatch.setenv(name, str(tree(name, name) / folder))
        assert rocm.version(None) == name
    assert rocm.version(str(tree("given", "given") / "bin")) == "given"
    assert rocm.version(str(install("mine", folder="build/bin").parent)) == "THEROCK_BIN_DIR"


def test_a_build_without_a_version_does_not_take_the_systems(tree):
    tree("opt/rocm", "7.0.2")
    build = tree("build", "")
    assert rocm.version(str(build / "bin")) is None


def test_the_named_build_is_measured_although_the_loader_prefers_the_systems(tree):
    system, build = tree("opt/rocm", "7.0.2"), tree("build", "7.12.0")
    variables = {"THEROCK_BIN_DIR": build / "bin", "ROCM_PATH": system, "LD_LIBRARY_PATH": system / "lib"}
    assert through_cupy(**variables) == all_from(build, "7.12.0")
    env = {name: str(value) for name, value in variables.items()}
    document = runner_json("run", config(s=GEMM), "--backend", "native", env=env)
    software = document["results"][0]["software"]
    assert (software["path"], software["version"]) == (str(build / "bin/rocblas-bench"), str(build / "lib"))
    assert document["run"]["environment"]["host"]["rocm"] == "7.12.0"


def test_bin_dir_names_the_build_for_workers_too(tree):
    tree("opt/rocm", "7.0.2")
    build, machine = tree("build", "7.12.0"), Machine()
    machine.survey = Survey((GPU,))
    (job,) = place(Selection([str(config(s=GEMM))], backend="cupy", bin_dir="build/bin"), machine)
    assert through_cupy(**job.case.settings.env) == all_from(build, "7.12.0")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ((), "there is no ../lib/libamdhip64.so"),
        (("libamdhip64.so.7",), "no part of ROCm 7.12.0 in"),
        (("libamdhip64.so.6", "librocblas.so.5"), "CuPy was built for another version"),
    ],
    ids=["no libraries", "no rocBLAS", "another HIP"],
)
def test_a_named_build_that_cannot_be_measured_is_refused(tree, names, message):
    system, build = tree("opt/rocm", "7.0.2"), tree("build", "7.12.0", names)
    assert message in through_cupy(THEROCK_BIN_DIR=build / "bin", LD_LIBRARY_PATH=system / "lib")


def test_a_developers_own_rocblas_on_the_library_path_is_still_measured(tree, libraries):
    tree("opt/rocm/core-7.11", "7.11.0")
    Path("mine").mkdir()
    own = Path(shutil.copy(libraries / "librocblas.so.5", "mine")).absolute()
    assert through_cupy(LD_LIBRARY_PATH=own.parent)[0] == str(own)


def test_the_message_says_which_rocm_was_tried(tree):
    assert "no ROCm was found" in through_cupy()
    old = tree("opt/rocm-6.4.1", "6.4.1", ["libamdhip64.so.6"])
    assert f"was given ROCm 6.4.1 in {old}" in through_cupy()
