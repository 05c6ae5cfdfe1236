"""Repeats one GEMM for `min_time`, and checks every result against one that was verified."""

import math
from collections.abc import Sequence
from dataclasses import replace

from runner.devices.backends.base import Backend, Buffer, KernelBackend
from runner.devices.backends.cpu import host_array
from runner.errors import CaseFailed, first_few
from runner.harness.bench import Bench
from runner.harness.host_memory import is_host_memory
from runner.harness.launches import in_turn
from runner.harness.timing import Timing
from runner.measure.sampling import Launch
from runner.model import Case, Findings
from runner.model.facts import DetailFacts, extended
from runner.workloads.blas.burn.comparers import Comparer, Tally, Tolerance, WrongLaunch, comparer_on
from runner.workloads.blas.burn.params import BurnParams, BurnSettings
from runner.workloads.blas.burn.rotation import Rotation
from runner.workloads.blas.calls import Call, build_call
from runner.workloads.blas.libraries import library_for
from runner.workloads.blas.operands import Operands
from runner.workloads.blas.peaks import peak_gflops
from runner.workloads.blas.verify import Verifier

_FREE_FRACTION = 0.9
_MAX_SETS, _HOST_SETS = 256, 4
# A library is repeatable if half of this many launches give the bits of the result before them.
_TRIAL_LAUNCHES = 8
# Two correct results differ by less than this many roundings of the output, and of each step of a sum.
# Each is twice what `verify.py` allows one result.
_OUTPUT_ROUNDINGS, _SUM_ROUNDINGS = 8, 6
# The launches that are queued when a pulse ends run on, so with fewer than this the idle stretch is lost.
_LAUNCHES_PER_PULSE = 4
_INPUT_VARIANCE = 1 / 12  # of fractions between -0.5 and 0.5


def run(case: Case, bench: Bench) -> Findings:
    params, settings, backend = case.params_as(BurnParams), case.settings_as(BurnSettings), bench.backend
    call = build_call(
        "gemm", {"precision": params.precision, "size": params.size, "transpose": params.transpose}
    )
    routine = library_for(backend).routine(call)
    operands = Operands(backend, call, "hpl", settings.seed, _set_count(backend, call, params.free_fraction))
    bench.mark_memory_in_use()
    burn = _Burn(operands, operands.launches([routine]))
    comparer, repeatable = burn.calibrate()
    trials = comparer.tally().launches

    rotation = Rotation(backend, burn.steps(comparer), params.pulse_seconds)
    timing = _hold(case, bench, rotation, call)
    tally, launches = comparer.tally(), trials + rotation.launches
    if tally.launches != launches % 2**32:
        raise CaseFailed(f"the device checked {tally.launches:,} of {launches:,} results")
    details = DetailFacts(
        verification={
            "method": "every result, bit for bit" if repeatable else "every result, within tolerance",
            "results": launches,
            "wrong_results": tally.wrong_launches,
            "operand_sets": operands.copies,
            "operand_bytes": operands.copies * Operands.size_bytes(call),
        }
    )
    if tally.wrong_launches:
        seconds = [rotation.seconds_at(max(0, each.launch - trials)) for each in tally.records]
        listed = [
            each._asdict() | {"seconds": round(at, 2)}
            for each, at in zip(tally.records, seconds, strict=True)
        ]
        reason = _failure(call, tally, launches, seconds)
        return Findings(
            "failed", reason, details=extended(timing.details, {**details, "wrong_launches": listed})
        )
    # CLBlast uses no matrix units, so the peak says nothing of what it should reach.
    if backend.name != "opencl" and (peak := peak_gflops(bench, call.precision.real.name)):
        details["peak_gflops"] = peak
    notes = [] if repeatable else ["the library's results vary, so each was checked within tolerance"]
    return Findings(
        metrics=(timing.rate("gflops", call.flops, "GFLOP/s"),),
        method=timing.method,
        details=extended(timing.details, details),
        notes=(*notes, *timing.notes),
    )


def _set_count(backend: Backend, call: Call, free_fraction: float | None) -> int:
    """Returns how many sets of operands to take turns on. Skips the case if not even one fits."""
    each = Operands.size_bytes(call)
    # Two references, and a library's work area, which may hold a padded copy of every operand.
    spare = 2 * each + Verifier.scratch_bytes(call)
    backend.require_memory(each + spare)
    most = _HOST_SETS if free_fraction is None and is_host_memory(backend) else _MAX_SETS
    if isinstance(backend, KernelBackend):  # all sets' copies of an operand share one allocation
        largest = max(shape.elements * call.type_of(name).size_bytes for name, shape in call.operands.items())
        most = min(most, backend.max_allocation_bytes // largest - 1)
    free = backend.free_bytes()
    return max(1, min(most, int(min(free * (free_fraction or _FREE_FRACTION), free - spare)) // each))


def _hold(case: Case, bench: Bench, rotation: Rotation, call: Call) -> Timing:
    settings, pulse = case.settings_as(BurnSettings), case.params_as(BurnParams).pulse_seconds
    loaded = settings.min_time / 2 if pulse else settings.min_time
    held = replace(
        case, settings=replace(settings, min_time=loaded, max_time=settings.max_time or loaded or None)
    )
    timing = bench.time(held, [rotation.launch], rotation, flops=call.flops)
    # A burn ends on time whether or not its rate has settled, and its interval says how well it has.
    notes = tuple(note for note in timing.notes if "settled" not in note)
    if not pulse:
        return replace(timing, notes=notes)
    if timing.estimate.seconds * _LAUNCHES_PER_PULSE > pulse:
        notes += ("a launch is too long for pulses this short; choose a smaller size",)
    # The sensors' means mix load and idling, so they say nothing of a launch.
    return replace(timing, notes=notes, details={"measurement": timing.details["measurement"]})


class _Burn:
    """The GEMM on each set of operands, and the ways to check it."""

    def __init__(self, operands: Operands, gemms: Sequence[Launch]) -> None:
        self._operands, self._gemms = operands, gemms
        self._backend, self._call = operands.backend, operands.call

    def steps(self, comparer: Comparer) -> list[Launch]:
        """Returns a launch for each set, which computes a result and checks it."""
        return [
            in_turn(gemm, comparer.bind(self._result(index), index)) for index, gemm in enumerate(self._gemms)
        ]

    def calibrate(self) -> tuple[Comparer, bool]:
        """Finds out whether the library repeats its bits. Returns the comparer to use, and the answer.

        A repeatable library's trial launches stay in the tally, so a rare mismatch among them is a fault.
        """
        first = self._verified_result()
        if self._repeats(comparer := self._comparer(first, Tolerance())):
            return comparer, True
        # The first result itself may be the odd one out.
        second = self._verified_result()
        if self._repeats(comparer := self._comparer(second, Tolerance())):
            comparer.bind(first, 0)()
            if odd := [each for each in comparer.tally().records if each.launch == _TRIAL_LAUNCHES]:
                raise CaseFailed(f"the first result differs from later ones: {_where(self._call, odd[0])}")
            raise CaseFailed("most of the first results differ from later ones, which agree with each other")
        if self._call.result.is_integer:
            raise CaseFailed("the results vary from launch to launch, though sums of integers are exact")
        return self._comparer(first, _tolerance(self._call)), False

    def _result(self, operand_set: int) -> Buffer:
        return self._operands.buffers(operand_set)[self._call.output]

    def _comparer(self, reference: Buffer, tolerance: Tolerance) -> Comparer:
        entries = self._call.operands[self._call.output].elements * self._call.result.parts
        return comparer_on(self._backend, reference, self._call.result.real, entries, tolerance)

    def _verified_result(self) -> Buffer:
        """Returns a copy of a new result, after checking it against a reference in higher precision."""
        self._operands.reset_output()
        self._gemms[0]()
        Verifier(self._operands).check(self._gemms[0])
        result, backend = self._result(0), self._backend
        if isinstance(backend, KernelBackend):
            kept = backend.allocate(result.size_bytes)
            backend.copy(kept, result)()
        else:
            kept = backend.upload(host_array(result, "u1"))
        self._operands.reset_output()
        return kept

    def _repeats(self, comparer: Comparer) -> bool:
        steps = self.steps(comparer)
        for launch in range(_TRIAL_LAUNCHES):
            steps[launch % len(steps)]()
        return 2 * comparer.tally().wrong_launches <= _TRIAL_LAUNCHES


def _tolerance(call: Call) -> Tolerance:
    """Returns how far two correct results may be apart, when their sums were added in different orders."""
    root = math.sqrt(call.arguments["k"] * call.precision.parts)
    summing = _SUM_ROUNDINGS * root * call.compute.roundoff
    return Tolerance(_OUTPUT_ROUNDINGS * call.result.roundoff + summing, summing * root * _INPUT_VARIANCE)


def _where(call: Call, wrong: WrongLaunch) -> str:
    column, row = divmod(wrong.entry // call.result.parts, call.arguments["m"])
    count = "1 entry, at" if wrong.entries == 1 else f"{wrong.entries:,} entries, one at"
    return f"{count} row {row}, column {column} (bits {wrong.bits:#x})"


def _failure(call: Call, tally: Tally, launches: int, seconds: Sequence[float]) -> str:
    first = tally.records[0]
    text = f"{tally.wrong_launches:,} of {launches:,} results were wrong. "
    text += f"The first was launch {first.launch + 1:,}, after {seconds[0]:.1f} s, in {_where(call, first)}"
    if tally.wrong_launches > 1:
        text += f"; the last was after {seconds[-1]:.1f} s"
    return f"{text}. Operand sets: {first_few((str(each.operand_set) for each in tally.records), 8)}"
