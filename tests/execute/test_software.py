"""The build that was named is the one measured, and each result says which that was."""

import os
import shutil
from pathlib import Path

import pytest

from helpers.standins import config, install, run
from support import missing, runner, write

BENCH = {"command": ["bench"]}


@pytest.fixture
def on_path(monkeypatch):
    """The system has the programs, and tonight's build has none."""
    for name in ("bench", "rocsolver-bench"):
        install(name, folder="system")
    Path("build").mkdir()
    monkeypatch.setenv("PATH", f"{Path('system').absolute()}:{os.environ['PATH']}")


@pytest.mark.usefixtures("on_path")
def test_bin_dir_binds_every_program_but_those_that_start_another():
    assert "give its full path" in runner("run", config(s=BENCH), "--bin-dir=build", status=2).stderr
    script = write("check.sh", "true")
    suites = {"a": {"command": ["sh", "check.sh"], "launcher": ["nice"]}, "b": {"command": ["system/bench"]}}
    paths = [result["software"]["path"] for result in run(config(**suites), "--bin-dir=build")]
    assert paths == [str(script.absolute()), str(Path("system/bench").absolute())]


@pytest.mark.usefixtures("on_path")
@pytest.mark.parametrize(
    "before", [["timeout", "60"], ["env", "A=1", "nice", "-n", "1"], ["env", "-u", "ls"]]
)
def test_bin_dir_binds_the_program_that_a_launcher_starts(before):
    path = config(s={"command": [*before, "bench"]})
    assert "give its full path" in runner("run", path, "--bin-dir=build", status=2).stderr
    install("bench", folder="build")
    (result,) = run(path, "--bin-dir=build")
    assert result["software"]["path"] == str(Path("build/bench").absolute())


@pytest.mark.usefixtures("on_path")
def test_therock_bin_dir_binds_rocms_programs_and_must_exist():
    run(config(s=BENCH), env={"THEROCK_BIN_DIR": "build"})
    assert "no such folder" in runner("run", "c.json", env={"THEROCK_BIN_DIR": "gone"}, status=2).stderr
    done = runner(
        "run", config(s={"command": ["rocsolver-bench"]}), env={"THEROCK_BIN_DIR": "build"}, status=2
    )
    assert "not in THEROCK_BIN_DIR" in done.stderr


def test_env_chooses_the_library_of_a_built_in():
    def suite(**keys):
        return {"benchmark": "dot", "matrix": {"n": 64}, "max_time": 0.01, **keys}

    (usual,) = run(config(s=suite()), "--family=cpu")
    library = Path(usual["software"]["path"])
    if "scipy_openblas" not in library.name:
        missing("needs SciPy's wheel, which carries its BLAS")
    copy = Path(shutil.copytree(library.parent, "copy"), library.name).absolute()
    chosen, again = run(config(a=suite(env={"LD_PRELOAD": str(copy)}), b=suite()), "--family=cpu")
    assert (
        chosen["software"] == usual["software"] | {"path": str(copy)}
        and again["software"] == usual["software"]
    )
