"""Confidence intervals, from sorted replicates or from a variance."""

import math
from statistics import NormalDist

import numpy as np
lazy from scipy import special

from fastkappa._typing import FloatArray
from fastkappa.coefficients.model import ConfidenceInterval

_NORMAL = NormalDist()
_MIN_SERIES_DF = 29


def two_sided_z(confidence_level: float) -> float:
    return -_NORMAL.inv_cdf((1 - confidence_level) / 2)


def compute_t_quantile(confidence_level: float, df: float) -> float:
    return -float(special.stdtrit(df, (1 - confidence_level) / 2))


def approximate_t_quantile(confidence_level: float, df: float) -> float:
    """Return t within 0.0002 at 95%, and unless ``df`` is small, without SciPy's slow import."""
    if df < _MIN_SERIES_DF:
        return compute_t_quantile(confidence_level, df)
    z = two_sided_z(confidence_level)
    return z + (z**3 + z) / (4 * df) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * df**2)


def compute_quantile(sorted_values: FloatArray, probability: float) -> float:
    """Interpolate linearly. ``np.quantile`` gives NaN beside -inf, which ICC's replicates reach."""
    index, fraction = divmod(probability * (len(sorted_values) - 1), 1)
    below = sorted_values.item(int(index))
    above = sorted_values.item(min(int(index) + 1, len(sorted_values) - 1))
    return float(below if below == -math.inf else below + fraction * (above - below))


def compute_expanded_tail(confidence_level: float, unit_count: int) -> float:
    """Return the tail at which percentiles are as wide as a t interval (Hesterberg, 2015)."""
    df = unit_count - 1
    return _NORMAL.cdf(-approximate_t_quantile(confidence_level, df) * math.sqrt(unit_count / df))


def compute_ordered_upper_limit(unsplit: FloatArray, value: float, probability: float) -> float:
    """Return the smoothed upper limit on an ordered scale, from sorted replicates with no split.

    Where raters differ only slightly, one wide split lowers even the best replicates. A small
    sample also understates agreement, and its resamples understate it as much again, so twice their
    bias is removed, as a factor on the distance from 1.
    """
    median, high = compute_quantile(unsplit, 0.5), compute_quantile(unsplit, probability)
    if not -math.inf < median < value:
        return high
    return 1 - (1 - high) * ((1 - value) / (1 - median)) ** 2


def compute_bca_probabilities(
    sorted_values: FloatArray, value: float, acceleration: float, tail: float
) -> tuple[float, float]:
    """Return the percentiles of Efron's (1987) bias-corrected and accelerated interval."""
    tolerance, n = 1e-12 * max(abs(value), 1), len(sorted_values)
    # Replicates that equal the value count half.
    below = np.searchsorted(sorted_values, [value - tolerance, value + tolerance]).mean() / n
    bias = _NORMAL.inv_cdf(min(max(below, 0.5 / n), 1 - 0.5 / n))

    def adjust_probability(z: float) -> float:
        denominator = 1 - acceleration * (bias + z)
        return _NORMAL.cdf(bias + (bias + z) / denominator) if denominator > 0 else float(z > 0)

    return adjust_probability(_NORMAL.inv_cdf(tail)), adjust_probability(-_NORMAL.inv_cdf(tail))


def compute_fisher_interval(
    value: float, variance: float, confidence_level: float
) -> ConfidenceInterval:
    """Return an interval for a correlation that is symmetric in its inverse hyperbolic tangent."""
    se = math.sqrt(variance)
    if abs(value) >= 1:
        return ConfidenceInterval(value, value, se)
    center, half_width = math.atanh(value), two_sided_z(confidence_level) * se / (1 - value**2)
    return ConfidenceInterval(math.tanh(center - half_width), math.tanh(center + half_width), se)


def compute_symmetric_interval(
    value: float, variance: float, df: int | None, confidence_level: float
) -> ConfidenceInterval:
    """Return a t interval, or a z interval if ``df`` is None."""
    se = math.sqrt(variance)
    if df is None:
        half_width = two_sided_z(confidence_level) * se
    else:
        half_width = compute_t_quantile(confidence_level, df) * se
    return ConfidenceInterval(value - half_width, value + half_width, se)
