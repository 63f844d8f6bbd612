"""Statistics for paired pass rates. The unit is the conversation: its runs are not independent."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction

ALPHA = 0.05
_Z = 1.959963984540054  # The normal quantile for a two-sided 95% interval.
_MAX_EXACT_OPERATIONS = 3_000_000
_MAX_SAMPLE_SIZE = 100_000

type Interval = tuple[float, float]


def compute_sign_flip_p_value(differences: Sequence[Fraction]) -> float:
    """Return the two-sided p-value of a sign-flip permutation test on `differences`.

    It is exact up to `_MAX_EXACT_OPERATIONS`, and a normal approximation above that.
    """
    scale = math.lcm(*(difference.denominator for difference in differences))
    steps = [int(difference * scale) for difference in differences if difference]
    sizes = Counter(map(abs, steps))
    distribution, operation_count = {0: 1.0}, 0
    for size, count in sizes.most_common():
        operation_count += len(distribution) * (count + 1)
        if operation_count > _MAX_EXACT_OPERATIONS:
            spread = math.sqrt(2 * sum(difference**2 for difference in differences))
            return math.erfc(abs(math.fsum(differences)) / spread)
        distribution = _convolve_signs(distribution, size, count)
    observed = abs(sum(steps))
    return min(
        1.0,
        math.fsum(
            probability for total, probability in distribution.items() if abs(total) >= observed
        ),
    )


def _convolve_signs(distribution: dict[int, float], size: int, count: int) -> dict[int, float]:
    """Return `distribution` convolved with `count` terms that are `size` or `-size`."""
    sums: dict[int, float] = defaultdict(float)
    combination_count = 1
    for positive in range(count + 1):
        probability = combination_count / (1 << count)
        for total, prior in distribution.items():
            sums[total + size * (2 * positive - count)] += prior * probability
        combination_count = combination_count * (count - positive) // (positive + 1)
    return sums


def compute_difference_interval(differences: Sequence[float], count: int | None = None) -> Interval:
    """Return the Bonett-Price interval for the mean of the paired `differences`.

    One pseudo-observation in each direction keeps a small unanimous sample from having zero width.
    With `count`, the interval is extrapolated to that sample size.
    """
    count = count or len(differences)
    weight, adjusted_count = count / len(differences), count + 2
    mean = weight * math.fsum(differences) / adjusted_count
    squares = weight * math.fsum(difference**2 for difference in differences) + 2
    half_width = _Z * math.sqrt(max(0.0, squares / adjusted_count - mean**2) / adjusted_count)
    return max(-1.0, mean - half_width), min(1.0, mean + half_width)


def estimate_sample_size(differences: Sequence[float], bound: float) -> int | None:
    """Return the sample size at which the interval of `differences` excludes `bound`, if any."""

    def excludes_bound(count: int) -> bool:
        low, high = compute_difference_interval(differences, count)
        return not low <= bound <= high

    counts = range(len(differences) + 1, _MAX_SAMPLE_SIZE)
    index = bisect_left(counts, True, key=excludes_bound)  # noqa: FBT003 - the value to search for
    return counts[index] if index < len(counts) else None


def compute_wilson_interval(rate: float, count: int) -> Interval:
    """Return the Wilson score interval for a proportion `rate` in `count` samples."""
    weight = _Z**2 / count
    center = (rate + weight / 2) / (1 + weight)
    half_width = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return max(0.0, center - half_width), min(1.0, center + half_width)
