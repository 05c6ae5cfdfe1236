"""The samples of one measurement, and statistics over stretches of them."""

import math
from bisect import bisect_left, bisect_right
from statistics import fmean

# Neighbouring samples are correlated, so statistics come from the means of this many consecutive groups.
GROUPS = 8
# Student's t at 97.5%, by degrees of freedom. Importing scipy.stats would cost every worker half a second.
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365}


class Samples:
    """Back-to-back samples. A stretch runs from the sample at index `start` to the one before `end`."""

    def __init__(self) -> None:
        # Running totals before each sample, so that the mean of any stretch costs two subtractions.
        self._seconds = [0.0]
        self._launches = [0]

    def __len__(self) -> int:
        return len(self._seconds) - 1

    def add(self, seconds: float, launches: int) -> None:
        self._seconds.append(self._seconds[-1] + seconds)
        self._launches.append(self._launches[-1] + launches)

    @property
    def elapsed(self) -> float:
        return self._seconds[-1]

    def time_before(self, index: int) -> float:
        return self._seconds[index]

    def time_from(self, start: int) -> float:
        return self.elapsed - self._seconds[start]

    def launches_from(self, start: int) -> int:
        return self._launches[-1] - self._launches[start]

    def first_after(self, seconds: float) -> int:
        """Returns the index of the first sample that starts at or after this time."""
        return bisect_left(self._seconds, seconds)

    def running_at(self, seconds: float) -> int:
        """Returns the index of the sample that was running at this time."""
        return bisect_right(self._seconds, seconds) - 1

    def mean(self, start: int, end: int | None = None) -> float:
        """Returns the seconds of one launch over a stretch."""
        end = len(self) if end is None else end
        return (self._seconds[end] - self._seconds[start]) / (self._launches[end] - self._launches[start])

    def means(self, start: int, groups: int = GROUPS, span: int = 1) -> list[float]:
        """Cuts the samples from `start` into groups, and returns the mean of each run of `span` groups."""
        count = len(self) - start
        groups = min(groups, count)
        edges = [start + count * index // groups for index in range(groups + 1)]
        return [self.mean(*stretch) for stretch in zip(edges, edges[span:], strict=False)]

    def deviation(self, start: int) -> float:
        """Returns the standard deviation of the groups' means, as a share of their mean."""
        means = self.means(start)
        middle = fmean(means)
        return math.dist(means, [middle] * len(means)) / math.sqrt(len(means) - 1) / middle

    def noise(self, start: int) -> float:
        """Returns the half-width of the mean's 95% interval, as a share, if the groups are independent."""
        groups = min(GROUPS, len(self) - start)
        return _T[groups - 1] * self.deviation(start) / math.sqrt(groups)

    def swing(self, start: int) -> float:
        """Returns half the range of the mean as a window of half the stretch slides along it, as a share."""
        means = self.means(start, span=min(GROUPS, len(self) - start) // 2)
        return (max(means) - min(means)) / 2 / self.mean(start)
