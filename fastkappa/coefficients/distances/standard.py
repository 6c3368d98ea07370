"""The nominal, linear, interval, circular and bipolar distances."""

import numpy as np

from fastkappa._typing import FloatArray, IntArray
from fastkappa.coefficients.algorithms.moments import Center, compute_moments
from fastkappa.coefficients.distances.base import (
    Distance,
    MomentDistance,
    PairwiseDistance,
    Segments,
)
from fastkappa.kernels import distances as kernels
from fastkappa.kernels.formulas import count_unequal_between
from fastkappa.kernels.jit import as_kernel_array
from fastkappa.ratings.patterns import Patterns
from fastkappa.ratings.scale import Scale


class NominalDistance(Distance):
    """δ is 1 between any two different labels."""

    max_distance = 1.0

    def __init__(self, label_count: int) -> None:
        self.feature_count = label_count

    def __call__(self, a: IntArray, b: IntArray) -> FloatArray:
        return (a != b) * 1.0

    def apply_matrix(self, x: FloatArray) -> FloatArray:
        return np.add.reduce(x) - x

    def apply_segments(self, segments: Segments, x: FloatArray) -> FloatArray:
        return segments.repeat_by_row(segments.sum_rows(x)) - x

    def sum_between(self, x: FloatArray, y: FloatArray) -> FloatArray:
        return self.count_and_sum_between(x, y)[1]

    def count_and_sum_between(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        if x.ndim != 2 or not (x.flags.c_contiguous and y.flags.c_contiguous):
            return self.count_ratings(x), super().sum_between(x, y)
        # Unlike NumPy, the kernel rounds a single column as it does one of several.
        counts, sums = np.empty(x.shape[1]), np.empty(x.shape[1])
        count_unequal_between(x, y, counts, sums)
        return counts, sums

    def sum_within(self, patterns: Patterns) -> FloatArray:
        patterns = patterns.pool_raters()
        sums = np.empty(len(patterns.frequency))
        kernels.count_unequal_pairs(patterns.offsets, as_kernel_array(patterns.counts), sums)
        return sums

    def sum_to_others(self, patterns: Patterns) -> FloatArray:
        return patterns.repeat_by_entry(patterns.sizes) - patterns.counts


class LinearDistance(Distance):
    """δ = |a - b|, for values that increase with their codes."""

    is_costly = True

    def __init__(self, values: FloatArray) -> None:
        self._values, self.feature_count = values, len(values)
        self.max_distance = values[-1] - values[0]

    def __call__(self, a: IntArray, b: IntArray) -> FloatArray:
        return np.abs(self._values[a] - self._values[b])

    def apply_matrix(self, x: FloatArray) -> FloatArray:
        steps = np.diff(self._values).reshape(-1, *[1] * (x.ndim - 1))
        product = np.zeros_like(x)
        product[1:] += np.cumsum(steps * np.cumsum(x, axis=0)[:-1], axis=0)
        product[-2::-1] += np.cumsum(steps[::-1] * np.cumsum(x[::-1], axis=0)[:-1], axis=0)
        return product

    def apply_segments(self, segments: Segments, x: FloatArray) -> FloatArray:
        product, values = np.zeros(x.shape), self._values[segments.features]
        kernels.add_absolute_differences(segments.offsets, values, as_kernel_array(x), product)
        return product

    def sum_to_others(self, patterns: Patterns) -> FloatArray:
        if patterns.raters is not None:  # The labels are then not in order.
            return super().sum_to_others(patterns)
        segments = Segments(patterns.offsets, patterns.labels)
        return self.apply_segments(segments, patterns.counts[:, None] * 1.0)[:, 0]

    def sum_within(self, patterns: Patterns) -> FloatArray:
        patterns = patterns.pool_raters()
        sums, counts = np.empty(len(patterns)), as_kernel_array(patterns.counts)
        values = self._values[patterns.labels]
        kernels.sum_absolute_differences(patterns.offsets, values, counts, sums)
        return sums


class IntervalDistance(MomentDistance):
    """δ = (a - b)², whose features are Σ 1, Σ z and Σ z², with z measured from a center.

    Its sums read labels' values from the patterns, so they hold on any partition's scale.
    """

    feature_count = 3

    def __init__(self, patterns: Patterns) -> None:
        self._scale, self._center = patterns.scale, Center.from_patterns(patterns)
        low, high = patterns.scale.get_value_range(self._center.origin)
        self.max_distance = (high - low) ** 2

    def __call__(self, a: IntArray, b: IntArray) -> FloatArray:
        origin = self._center.origin
        return (self._scale.get_values(origin, a) - self._scale.get_values(origin, b)) ** 2

    def apply_matrix(self, x: FloatArray) -> FloatArray:
        return np.array([x[2], -2 * x[1], x[0]])

    def compute_within_and_features(self, patterns: Patterns) -> tuple[FloatArray, FloatArray]:
        values = self._center.get_entry_values(patterns)
        features = compute_moments(patterns, values, self._center.get_pattern_offsets(patterns))
        size, mean, squares = features
        within = 2 * size * squares
        squares += size * mean**2
        mean *= size
        return within, features

    def sum_within(self, patterns: Patterns) -> FloatArray:
        return self.compute_within_and_features(patterns)[0]

    def compute_features(self, patterns: Patterns) -> FloatArray:
        return self.compute_within_and_features(patterns)[1]

    def sum_to_others(self, patterns: Patterns) -> FloatArray:
        values, offset = self._center.get_entry_values(patterns), self._center.offsets[0]
        moments = compute_moments(patterns, values, offset)
        size, mean, squares = map(patterns.repeat_by_entry, moments)
        return squares + size * (values - offset - mean) ** 2


class CircularDistance(MomentDistance):
    """δ = sin²(π (a - b) / period): a quarter of the squared distance on the unit circle."""

    feature_count = 4

    def __init__(self, patterns: Patterns, period: float) -> None:
        center = Center.from_patterns(patterns)
        values = patterns.scale.get_values(center.origin) - center.offsets[0]
        turns = (values / period).round(13) % 1
        self._x, self._y = -2 * np.sin(np.pi * turns) ** 2, np.sin(2 * np.pi * turns)
        turns.sort()
        opposite_indices = np.searchsorted(turns, (turns + 0.5) % 1)
        arcs = [turns[(opposite_indices + side) % len(turns)] - turns for side in (-1, 0)]
        self.max_distance = float(np.max(np.sin(np.pi * np.array(arcs)) ** 2))

    def __call__(self, a: IntArray, b: IntArray) -> FloatArray:
        return ((self._x[a] - self._x[b]) ** 2 + (self._y[a] - self._y[b]) ** 2) / 4

    def apply_matrix(self, x: FloatArray) -> FloatArray:
        return np.array([x[3], -2 * x[1], -2 * x[2], x[0]]) / 4

    def sum_within(self, patterns: Patterns) -> FloatArray:
        size, _, x_squares = compute_moments(patterns, self._x[patterns.labels])
        return size * (x_squares + compute_moments(patterns, self._y[patterns.labels])[2]) / 2

    def compute_features(self, patterns: Patterns) -> FloatArray:
        x, y = self._x[patterns.labels], self._y[patterns.labels]
        features = 1.0, x, y, x * x + y * y
        return np.array([patterns.sum_by_pattern(patterns.counts * f) for f in features])


def create_bipolar_distance(scale: Scale) -> Distance:
    """δ = (a - b)² / ((a + b - 2 low) (2 high - a - b))."""
    values = scale.get_relative_values()
    values = values - values.min()
    value_range = values.max()

    def compute_distances(a: IntArray, b: IntArray) -> FloatArray:
        sums = values[a] + values[b]
        return (values[a] - values[b]) ** 2 / np.where(a == b, 1, sums * (2 * value_range - sums))

    return PairwiseDistance(compute_distances, len(scale), "bipolar", 1.0)
