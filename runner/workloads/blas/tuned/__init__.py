"""`impl: tuned`: the fastest of the ways that we know to make a call, the library's own among them."""

from runner.devices.backends.base import Backend, KernelBackend
from runner.errors import CaseSkipped
from runner.measure.sampling import Launch
from runner.workloads.blas.calls import Call
from runner.workloads.blas.libraries import library_for
from runner.workloads.blas.libraries.base import Binder
from runner.workloads.blas.operands import Operands, turns
from runner.workloads.blas.params import Tuning
from runner.workloads.blas.tuned import kernels, layouts
from runner.workloads.blas.tuned.race import LIBRARY, race
from runner.workloads.blas.tuned.scratch import Scratch


class Tuner:
    def __init__(self, backend: Backend, call: Call) -> None:
        if not isinstance(backend, KernelBackend):
            raise CaseSkipped("impl: tuned compiles kernels, so it needs --backend cupy or opencl")
        if call.function == "trsm":
            raise CaseSkipped("there is no tuned trsm")
        self._backend, self._call = backend, call

    def entries(self, operands: Operands, scratch: Scratch) -> dict[str, list[Launch]]:
        """Returns the launches of each candidate, by its name."""
        ways = [self._ways(call, scratch) for call in turns(self._call)]
        return {name: operands.launches([way[name] for way in ways]) for name in ways[0]}

    def fastest(self, operands: Operands) -> tuple[list[Launch], Tuning]:
        """Races the candidates. Returns the winner's launches, and the details to record in the result."""
        scratch = Scratch(operands)
        entries = self.entries(operands, scratch)
        winner, seconds = race(library_for(self._backend).queue(self._call), entries)
        # What a loser wrote must not pass for the winner's output.
        operands.reset_output()
        scratch.spoil()
        microseconds = {name: round(each * 1e6, 2) for name, each in seconds.items()}
        return entries[winner], {"choice": winner, "screened_us": microseconds}

    def _ways(self, call: Call, scratch: Scratch) -> dict[str, Binder]:
        find = layouts.ways if call.is_gemm else kernels.ways
        ours = find(self._backend, call, scratch)
        try:
            return {LIBRARY: library_for(self._backend).routine(call), **ours}
        except CaseSkipped:
            if ours:
                return ours
            raise
