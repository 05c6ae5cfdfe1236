"""Times one module load in its own process. It reads a request on stdin and prints microseconds."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from runner.devices.backends import open_backend
from runner.devices.backends.base import KernelBackend
from runner.errors import CaseFailed, UsageError
from runner.model import Device


def measure(backend: KernelBackend, image: bytes, names: list[str], generated: bool) -> dict[str, float]:
    loader, times = backend.loader(), {}
    # What a process pays once, for its first module and its first launch, is not this module's cost.
    backend.empty_kernel()()
    data = backend.upload(np.ones(1, np.uint32))

    def timed(name: str, step: Callable[[], Any], count: int = 1) -> Any:
        start = perf_counter()
        result = step()
        times[name] = round((perf_counter() - start) * 1e6 / count, 3)
        return result

    lookup = timed("load", lambda: loader.load(image))
    first = timed("first_lookup", lambda: lookup(names[0]))
    timed("repeated_lookup", lambda: lookup(names[0]))
    if generated:  # nothing tells what arguments a user's kernels take
        launch = loader.bind(first, data)
        timed("first_launch", lambda: (launch(), backend.synchronize()))
    if others := names[1:]:
        kernels = timed("mean_lookup", lambda: list(map(lookup, others)), len(others))
        if generated:
            loader.bind(kernels[-1], data)()
    if generated:
        found, expected = int(backend.download(data, np.uint32)[0]), (1 * 3 + 1) * 3 + len(names)
        if found != expected:
            raise CaseFailed(f"the module's kernels gave {found}, not {expected}")
    return times


def main() -> None:
    request = json.load(sys.stdin)
    device = Device(**request["device"] | {"families": ()})
    try:
        backend = open_backend(request["backend"], device)
        assert isinstance(backend, KernelBackend)
        times = measure(backend, Path(request["path"]).read_bytes(), request["names"], request["generated"])
    except (CaseFailed, UsageError) as error:
        sys.exit(str(error))
    print(json.dumps({"us": times, "mode": backend.loader().mode()}))


if __name__ == "__main__":
    main()
