"""The ratio distance, in time linear in the number of distinct values.

δ = ((a - b) / (a + b))² = tanh²((ln a - ln b) / 2) is smooth in the logarithms. Over a segment of
them it equals a short Chebyshev series to within rounding, so sums of Chebyshev polynomials serve
as features. Zero, which is at distance 1 from every other value, has a feature of its own.
"""

import math

import numpy as np

from fastkappa._typing import FloatArray, IntArray
from fastkappa.coefficients.distances.base import Distance, MomentDistance, PairwiseDistance
from fastkappa.coefficients.statistics import SparseStatistic, Statistic
from fastkappa.errors import NotApplicableError
from fastkappa.kernels.distances import (
    RATIO_BIN_SHIFT,
    RATIO_MOMENT_COUNT,
    add_bin_moments,
    compute_ratio_distance,
    sum_chebyshev_polynomials,
    sum_ratio_distances,
)
from fastkappa.kernels.jit import as_kernel_array
from fastkappa.messages import Option
from fastkappa.ratings.patterns import Patterns, compute_offsets
from fastkappa.ratings.scale import Scale
from fastkappa.threads import run_tasks

_MAX_TABULATED_LABEL_COUNT = 300
_MAX_DIRECT_ENTRY_COUNT = 64  # Longer patterns use the series for their own pairs too.
_MAX_SEGMENT_WIDTH = 30.0
_SERIES_TOLERANCE = 1e-13
_SATURATION_DISTANCE = 40.0  # Beyond this difference in logarithms, δ rounds to 1.
_MIN_RELATIVE_RANGE = 1e-6  # Over a narrower range, rounding large integers would distort δ.
_MIN_BINNED_ENTRY_COUNT = 1 << 16
_CHUNK_ENTRY_COUNT = 1 << 16
_STRIPE_COUNT = 8  # Fixed, so that the order of additions does not depend on the thread count.


def create_ratio_distance(scale: Scale, has_shared_scale: bool) -> Distance:
    values, (low, high) = scale.values, scale.get_value_range()
    if scale.exceeds_float_precision and high - low < _MIN_RELATIVE_RANGE * high:
        if not has_shared_scale:
            raise NotApplicableError(
                t"The ratio distance does not support partitioned integers near {high:.3g}, which "
                t"floats would round. Increase {Option('memory_limit')}, or use the interval level."
            )
        offsets = scale.get_relative_values()
        return PairwiseDistance(
            lambda a, b: ((offsets[a] - offsets[b]) / (values[a] + values[b])) ** 2,
            len(scale),
            "ratio",
        )
    if len(scale) > _MAX_TABULATED_LABEL_COUNT or not has_shared_scale:
        return RatioDistance(scale)
    return PairwiseDistance(
        lambda a, b: compute_ratio_distance(values[a], values[b]), len(scale), "ratio"
    )


class RatioDistance(MomentDistance):
    """The features are the number of zeros, and then each segment's Chebyshev sums.

    Its sums read labels' values from the patterns, so they hold on any scale within this range.
    """

    is_costly = True

    def __init__(self, scale: Scale) -> None:
        self._values = scale.values
        low, high = scale.get_value_range()
        self._max_value = high
        self.max_distance = float(compute_ratio_distance(np.array(low), np.array(high)))
        self._min_positive = low or np.min(self._values, where=self._values > 0, initial=high)
        log_range = float(self._compute_logarithms(np.array([high]))[0]) or 1.0
        self._segment_count = math.ceil(log_range / _MAX_SEGMENT_WIDTH)
        self._segment_width = width = log_range / self._segment_count
        # The series converges at a rate set by tanh's poles, at ±iπ.
        rate = math.asinh(2 * math.pi / width)
        self._term_count = n = 4 * math.ceil((-math.log(_SERIES_TOLERANCE) / rate + 3) / 4)
        self.feature_count = 1 + self._segment_count * n

        angles = np.pi * (np.arange(n) + 0.5) / n
        transform = np.cos(np.outer(np.arange(n), angles)) * 2 / n
        transform[0] /= 2
        differences = np.subtract.outer(np.cos(angles), np.cos(angles)) * width / 2
        self._couplings = [
            transform @ np.tanh((differences + separation * width) / 2) ** 2 @ transform.T
            for separation in range(
                min(self._segment_count, math.ceil(_SATURATION_DISTANCE / width) + 1)
            )
        ]

    def _compute_logarithms(self, values: FloatArray) -> FloatArray:
        """Return ln(value / least positive value), with full precision for close values."""
        if self.max_distance < 0.1:
            return np.log1p((values - self._min_positive) / self._min_positive)
        return np.log(np.maximum(values, self._min_positive)) - math.log(self._min_positive)

    def __call__(self, a: IntArray, b: IntArray) -> FloatArray:
        return compute_ratio_distance(self._values[a], self._values[b])

    def compute_entry_distances(self, patterns: Patterns, a: IntArray, b: IntArray) -> FloatArray:
        values = patterns.get_entry_values()
        return compute_ratio_distance(values[a], values[b])

    def count_ratings(self, x: FloatArray) -> FloatArray:
        return x[0] + x[1 :: self._term_count].sum(axis=0)

    def get_count_gradient(self) -> FloatArray:
        return np.r_[1.0, np.arange(self.feature_count - 1) % self._term_count == 0]

    def apply_matrix(self, x: FloatArray) -> FloatArray:
        product = np.zeros_like(x)
        shape = self._segment_count, self._term_count, *x.shape[1:]
        inputs, outputs = x[1:].reshape(shape), product[1:].reshape(shape)
        product[0] = inputs[:, 0].sum(axis=0)
        for i in range(self._segment_count):
            outputs[i, 0] += x[0]
            for j in range(self._segment_count):
                if abs(i - j) < len(self._couplings):
                    coupling = self._couplings[i - j] if i >= j else self._couplings[j - i].T
                    outputs[i] += np.einsum("rs,s...->r...", coupling, inputs[j])
                else:
                    outputs[i, 0] += inputs[j, 0]
        return product

    def compute_features(self, patterns: Patterns) -> Statistic:
        return self._compute_features(patterns, patterns.get_entry_values())

    def sum_within(self, patterns: Patterns) -> FloatArray:
        return self._sum_within(patterns, patterns.get_entry_values())

    def compute_within_and_features(self, patterns: Patterns) -> tuple[FloatArray, Statistic]:
        values = patterns.get_entry_values()
        return self._sum_within(patterns, values), self._compute_features(patterns, values)

    def sum_sample(self, patterns: Patterns) -> tuple[FloatArray, FloatArray] | None:
        """Return α's two sums for a large sample, or None if it does not suit this shortcut.

        Within a 64th of a value, δ equals a polynomial of degree 5 to within rounding. So the
        values in such a bin can be replaced by six weighted points that have the same moments.
        """
        low, high = float(self._min_positive), self._max_value
        is_normal = low >= np.finfo(float).tiny / np.finfo(float).eps
        if len(patterns.labels) < _MIN_BINNED_ENTRY_COUNT or high < 2 * low or not is_normal:
            return None
        first_bin, last_bin = (np.array([low, high]).view(np.int64) >> RATIO_BIN_SHIFT).tolist()
        edges = (np.arange(first_bin, last_bin + 2) << RATIO_BIN_SHIFT).view(float).clip(low, high)
        centers, radii = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
        bins = np.column_stack([centers, 1 / np.where(radii > 0, radii, np.inf)])

        def sum_stripe(chunks: list[slice]) -> tuple[float, float, FloatArray]:
            within, zero_weight, moments = 0.0, 0.0, np.zeros((len(bins), RATIO_MOMENT_COUNT))
            for chunk in map(patterns.get_slice, chunks):
                values, weights = chunk.get_entry_values(), chunk.weighted_frequency
                within += (self._sum_within(chunk, values) * weights / (chunk.sizes - 1)).sum()
                weights = chunk.repeat_by_entry(weights) * chunk.counts
                zero_weight += add_bin_moments(values, weights, first_bin, bins, moments)
            return within, zero_weight, moments

        chunks = patterns.split_by_entries(_CHUNK_ENTRY_COUNT)
        stripes = [chunks[index::_STRIPE_COUNT] for index in range(_STRIPE_COUNT)]
        within, zero_weight, moments = (
            np.sum(terms, axis=0) for terms in zip(*run_tasks(sum_stripe, stripes), strict=True)
        )
        nodes = np.cos(np.pi * (np.arange(RATIO_MOMENT_COUNT) + 0.5) / RATIO_MOMENT_COUNT)
        is_used = moments[:, 0] > 0
        points = np.append((centers[:, None] + radii[:, None] * nodes)[is_used], 0)
        solution = np.linalg.inv(np.vander(nodes, increasing=True))
        weights = np.append(np.einsum("bk,kn->bn", moments[is_used], solution), zero_weight)
        features = self.compute_features(Patterns.from_each_label(Scale(points, "number")))
        if isinstance(features, SparseStatistic):
            terms = features.values * weights.repeat(np.diff(features.offsets))
            return np.array(within), np.bincount(features.rows, terms, self.feature_count)
        return np.array(within), (features * weights).sum(axis=1)

    def _compute_features(self, patterns: Patterns, values: FloatArray) -> Statistic:
        positions = self._compute_logarithms(values) / self._segment_width
        counts, n = patterns.counts * 1.0, self._term_count
        if self._segment_count == 1:
            features = np.empty((self.feature_count, len(patterns)))
            zero_counts = counts * (values == 0)
            sum_chebyshev_polynomials(
                patterns.offsets, 2 * positions - 1, counts - zero_counts, features[1:]
            )
            features[0] = patterns.sum_by_pattern(zero_counts)
            return features
        segments = np.minimum(positions.astype(np.int32), self._segment_count - 1)
        points = 2 * (positions - segments) - 1
        segments[values == 0] = -1
        # A pattern's consecutive entries in one segment form a run, and share its features.
        is_run_start = np.ones(len(segments), bool)
        is_run_start[1:] = segments[1:] != segments[:-1]
        is_run_start[patterns.offsets[:-1]] = True
        run_indices = compute_offsets(is_run_start)
        run_offsets = np.append(np.flatnonzero(is_run_start), len(is_run_start))
        sums = np.empty((n, run_indices[-1]))
        sum_chebyshev_polynomials(run_offsets, points, counts, sums)
        segments, sums = segments[is_run_start], sums.T
        rows = 1 + segments[:, None] * n + np.arange(n, dtype=np.int32)
        rows[segments < 0], sums[segments < 0, 1:] = 0, 0
        offsets = run_indices[patterns.offsets] * n
        return SparseStatistic(offsets, rows.ravel(), sums.ravel(), self.feature_count)

    def _sum_within(self, patterns: Patterns, values: FloatArray) -> FloatArray:
        sums, counts = np.empty(len(patterns)), as_kernel_array(patterns.counts)
        sum_ratio_distances(patterns.offsets, values, counts, _MAX_DIRECT_ENTRY_COUNT, sums)
        is_long = patterns.lengths > _MAX_DIRECT_ENTRY_COUNT
        if long_count := is_long.sum():
            x = self.compute_features(patterns.filter(is_long))
            if isinstance(x, SparseStatistic):
                pattern_indices = np.repeat(np.arange(long_count), np.diff(x.offsets))
                indices = x.rows * long_count + pattern_indices
                x = np.bincount(indices, x.values, self.feature_count * long_count)
            x = x.reshape(self.feature_count, -1)
            sums[is_long] = self.sum_between(x, x)
        return sums
