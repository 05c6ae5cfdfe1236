"""The stopping rule for one turn of a paired comparison on a CPU."""

from dataclasses import replace

from runner.measure.stopping import Estimate, StoppingRule


class TurnRule(StoppingRule):
    """Takes a few samples and reports the quickest.

    A short turn lies close to the other side's, and so shares the machine's state with it. Other processes
    can only add time, so the quickest sample is the one that they disturbed least.
    """

    def _decide(self) -> Estimate:
        quickest = min(self._samples.mean(index, index + 1) for index in range(len(self._samples)))
        return replace(self._estimate(0, "fixed count"), seconds=quickest, margin=None)
