"""On PYTHONPATH, this makes a worker's BLAS misbehave: FAULTS maps a case's n to what goes wrong."""

import ctypes
import json
import os
import sys
import time
from dataclasses import replace


def _overwrite(buffer, dtype, index, change):
    from runner.devices.backends.cpu import host_array

    array = host_array(buffer, dtype)
    array[index] = change(array[index])


def _sabotage(library_class, faults):
    honest = library_class.routine

    def blas(self, call):
        fault = faults.get(str(call.arguments["n"]))
        changed = {"scaled": {"alpha": call.alpha * 1.01}, "transposed": {"transB": "T"}}.get(fault, {})
        if fault == "short":
            changed = {"k": call.arguments["k"] - 1}
        if fault == "narrow":
            changed = {"n": call.arguments["n"] - 1}
        bind = honest(self, replace(call, arguments={**call.arguments, **changed}))

        def faulty(buffers):
            launch, dtype = bind(buffers), f"f{call.precision.size_bytes}"
            output = buffers[call.product[2][0]]
            after = {
                "one entry": lambda: _overwrite(output, dtype, 0, lambda value: value + 100),
                "infinite": lambda: _overwrite(output, dtype, 0, lambda value: float("inf")),
                "crash": lambda: ctypes.string_at(0),
                "hang": lambda: time.sleep(600),
                "error": lambda: 1 / 0,
                "illegal address": lambda: self.backend.compile(
                    'extern "C" __global__ void k() { *(int *)8 = 1; }'
                )("k")(1, 1, [])(),
            }.get(fault)
            return (lambda: (launch(), after())) if after else launch

        return faulty

    library_class.routine = blas


if "runner.execute.worker" in " ".join(sys.orig_argv):
    faults = json.loads(os.environ["FAULTS"])
    if faults.pop("on", "cpu") == "cupy":
        from runner.workloads.blas.libraries.cublas import Cublas as Target
    else:
        from runner.workloads.blas.libraries.fortran import ScipyBlas as Target
    _sabotage(Target, faults)
