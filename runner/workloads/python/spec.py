"""Declares the `python` workload."""

from runner.spec.workload import UserCode, Workload
from runner.workloads.python.settings import PythonParams, PythonSettings
from runner.workloads.python.target import check

WORKLOADS = [
    Workload(
        "python",
        "python",
        PythonParams,
        PythonSettings,
        backends=("cupy", "cpu", "opencl"),
        other_params={"type": ["string", "number", "boolean"]},
        check=check,
        implementation="runner.workloads.python.run:run",
        user_code=UserCode(
            identify="runner.workloads.python.sources:software_of",
            load="runner.workloads.python.loading:preload",
        ),
        analysis="runner.workloads.python.roofline:Roofline",
    )
]
