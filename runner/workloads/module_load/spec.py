"""The benchmark of loading code onto a device."""

import json
from pathlib import Path
from typing import Annotated

from runner.fields import Declared, choice, integer, text
from runner.model import Case
from runner.model.settings import Settings
from runner.spec.workload import KERNEL_BACKENDS, Workload

_MAX_BYTES = {"code_object": 2**31, "names": 2**26}


class ModuleLoadParams(Declared):
    kernels: Annotated[int, integer("Kernels in a generated module.", 2, maximum=20000)] = 1000
    code_object: Annotated[
        str | None, text("Your own module: a cubin, fatbin, PTX or AMD code object, or an OpenCL binary.")
    ] = None
    names: Annotated[str | None, text("A file with the names of its kernels, one a line.")] = None
    loading: Annotated[
        str, choice("Whether CUDA loads a kernel when it is first needed.", "lazy", "eager")
    ] = "lazy"
    loads: Annotated[int, integer("How often to load it, each time in a new process.", maximum=1000)] = 6


def file_of(case: Case, key: str) -> Path:
    path = case.directory / Path(case.params[key]).expanduser()
    if not path.is_file():
        raise ValueError(f"{key}: there is no file {path}")
    if not 0 < path.stat().st_size <= _MAX_BYTES[key]:
        raise ValueError(f"{key}: {path} is empty, or past the limit of {_MAX_BYTES[key] >> 20:,} MiB")
    return path


def kernel_names(case: Case) -> list[str]:
    """Returns each listed name once. A second lookup is quicker, and would lower the mean."""
    path = file_of(case, "names")
    try:
        data = path.read_bytes()
        lines = [line.strip() for line in data.decode(json.detect_encoding(data)).splitlines()]
    except (OSError, UnicodeDecodeError) as error:
        raise ValueError(f"names: {path} cannot be read as UTF-8 or UTF-16 text ({error})") from error
    names = list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
    if odd := next((name for name in names if len(name.split()) > 1 or not name.isprintable()), None):
        raise ValueError(f"names: {path} should hold one kernel name a line, but has {odd!r:.60}")
    if not names:
        raise ValueError(f"names: {path} lists no kernel")
    return names


def _check(case: Case) -> None:
    given = case.params.keys() & {"code_object", "names", "kernels"}
    if given not in (set(), {"kernels"}, {"code_object", "names"}):
        raise ValueError("give either kernels, or both code_object and names")
    if "names" in given:
        file_of(case, "code_object")
        kernel_names(case)


WORKLOADS = [
    Workload(
        "module_load",
        "benchmark",
        ModuleLoadParams,
        Settings,
        KERNEL_BACKENDS,
        check=_check,
        implementation="runner.workloads.module_load.run:run",
        scope="link",  # it is mostly the host's work, and takes the driver's locks
    )
]
