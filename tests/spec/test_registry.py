"""A workload is one folder, and a known tool one file. The examples are those of docs/architecture.md."""

import re
import shutil
from pathlib import Path

from helpers.standins import config, install, run
from support import ROOT, write


def test_the_manuals_workload_and_tool_need_no_other_change():
    for name in ("runner", "configs", "schemas", "templates"):
        shutil.copytree(ROOT / name, Path("copy", name))
    files = re.findall(
        r"```python\n# (runner/\S+)\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S
    )
    assert {str(Path(name).parent) for name, _ in files} == {
        "runner/workloads/download",
        "runner/workloads/tools",
    }
    for name, source in files:
        write(f"copy/{name}", source)
    install("sortbench", 'print("sorted", args[1], "keys in 12.5 us")')
    suites = {
        "own": {"benchmark": "download", "max_time": 0.01, "matrix": {"size_bytes": "4KiB"}},
        "known": {"tool": "sortbench", "matrix": {"keys": 1000}},
    }
    own, known = run(
        config(**suites), "--family=cpu", "--bin-dir=bin", env={"PYTHONPATH": str(Path("copy").absolute())}
    )
    assert own["id"] == "c/own/size_bytes=4096" and own["metrics"][0]["value"] > 0
    assert known["details"]["command"].endswith("--keys 1000") and known["metrics"][0]["value"] == 12.5
