"""What benchmarks share in launching kernels."""

from runner.measure.sampling import Launch

THREADS = 256


def ceiling(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def in_turn(*steps: Launch) -> Launch:
    """Returns a launch that runs the steps in order."""

    def launch() -> None:
        for step in steps:
            step()

    return launch
