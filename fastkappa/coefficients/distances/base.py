"""The interface of a distance, and the two general ways to implement it.

Chance disagreement is Σ xₐ y_b δ(a, b) over all pairs of labels. To keep that linear in the number
of labels, each distance maps ratings to a few *features* in which the double sum is a small
quadratic form.
"""

from collections.abc import Callable
from itertools import pairwise, starmap
from typing import NamedTuple, Self

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.coefficients.algorithms.label_matrix import LabelMatrix
from fastkappa.coefficients.statistics import SparseStatistic, Statistic, contract_statistic
from fastkappa.errors import InputError
from fastkappa.ratings.patterns import Patterns
from fastkappa.ratings.scale import Scale
from fastkappa.threads import split_range

MAX_PAIRWISE_LABEL_COUNT = 30_000
_RELATIVE_ROUNDING_ERROR = 1e-13
_MAX_DENSE_SIZE = 1 << 20
_MAX_DENSE_LABEL_COUNT = 128
_MAX_PAIRED_ENTRY_COUNT = 128
_CHUNK_ENTRY_COUNT = 1 << 14


class Segments(NamedTuple):
    """Vectors of features that are mostly zero, stored as the rows of one array.

    Vector s has the rows from ``offsets[s]`` to ``offsets[s + 1]``: at least one, in order of their
    ``features``.
    """

    offsets: IntArray
    features: IntArray

    @classmethod
    def from_keys(cls, keys: IntArray, feature_count: int) -> Self:
        """Take increasing keys of vector × ``feature_count`` + feature, and skip absent vectors."""
        vectors, features = np.divmod(keys, feature_count)
        offsets = np.flatnonzero(np.r_[True, vectors[1:] != vectors[:-1], True])
        return cls(offsets, features.astype(np.int32))

    def sum_rows(self, x: FloatArray) -> FloatArray:
        """Return the sum of each vector's rows of ``x``."""
        return np.add.reduceat(x, self.offsets[:-1])

    def repeat_by_row(self, values: FloatArray) -> FloatArray:
        return values.repeat(np.diff(self.offsets), axis=0)


class Distance:
    """A distance whose features are the count of each label, unless a subclass has fewer.

    Attributes
    ----------
    max_distance
        The greatest distance on the scale.
    batch_size
        How many replicates to evaluate at once, if each call has a large fixed cost.
    is_costly
        Whether a replicate costs several times what it does with the nominal distance.
    is_pairwise
        Whether that cost may grow with the square of ``feature_count``.
    """

    feature_count: int
    max_distance: float
    batch_size: int | None = None
    is_costly = False
    is_pairwise = False

    def __call__(self, a: IntArray, b: IntArray) -> FloatArray:
        """Return δ between label codes, element by element."""
        raise NotImplementedError

    def apply_matrix(self, x: FloatArray) -> FloatArray:
        """Apply the quadratic form's matrix along the first axis."""
        raise NotImplementedError

    def compute_entry_distances(self, patterns: Patterns, a: IntArray, b: IntArray) -> FloatArray:
        return self(patterns.labels[a], patterns.labels[b])

    def sum_within(self, patterns: Patterns) -> FloatArray:
        """Return Σ δ over the ordered pairs of each pattern's ratings."""
        sums, counts = np.zeros(len(patterns)), patterns.counts
        for pattern_indices, a, b in patterns.iter_entry_pairs():
            distances = self.compute_entry_distances(patterns, a, b) * counts[a] * counts[b]
            sums += np.bincount(pattern_indices, distances, len(patterns))
        return 2 * sums

    def sum_to_others(self, patterns: Patterns) -> FloatArray:
        """Return, for each entry, Σ δ from one of its ratings to the rest of its pattern."""
        sums, counts = np.zeros(len(patterns.labels)), patterns.counts
        for _, a, b in patterns.iter_entry_pairs():
            distances = self.compute_entry_distances(patterns, a, b)
            sums[a] += distances * counts[b]
            sums[b] += distances * counts[a]
        return sums

    def compute_features(self, patterns: Patterns) -> Statistic:
        """Return the sum of the features of each pattern's ratings."""
        counts = patterns.counts.astype(float)
        return SparseStatistic(patterns.offsets, patterns.labels, counts, self.feature_count)

    def compute_within_and_features(self, patterns: Patterns) -> tuple[FloatArray, Statistic]:
        return self.sum_within(patterns), self.compute_features(patterns)

    def count_ratings(self, x: FloatArray) -> FloatArray:
        """Return the number of ratings whose features add up to ``x``."""
        return np.add.reduce(x, 0)

    def get_count_gradient(self) -> FloatArray:
        """Return the derivative of ``count_ratings`` in each feature."""
        return np.ones(self.feature_count)

    def sum_between(self, x: FloatArray, y: FloatArray) -> FloatArray:
        """Return Σ δ over all pairs of one rating from ``x`` and one from ``y``."""
        return np.einsum("f...,f...->...", x, self.apply_matrix(y))

    def count_and_sum_between(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return ``count_ratings(x)`` and ``sum_between(x, y)``."""
        return self.count_ratings(x), self.sum_between(x, y)

    def apply_segments(self, segments: Segments, x: FloatArray) -> FloatArray:
        """Apply the matrix to each vector, and return only its rows. Columns are replicates."""
        (offsets, features), product = segments, np.empty(x.shape)
        lengths, width = np.diff(offsets), self.feature_count
        for chunk in split_range(len(lengths), max(_MAX_DENSE_SIZE // (width * x.shape[1]), 1)):
            rows, vector_count = slice(*offsets[[chunk.start, chunk.stop]]), len(lengths[chunk])
            indices = features[rows], np.arange(vector_count).repeat(lengths[chunk])
            dense = np.zeros((width, vector_count, x.shape[1]))
            dense[indices] = x[rows]
            product[rows] = self.apply_matrix(dense)[indices]
        return product

    def sum_between_segments(self, segments: Segments, x: FloatArray, y: FloatArray) -> FloatArray:
        """Return ``sum_between`` of each vector's rows of ``x`` and ``y``."""
        return segments.sum_rows(x * self.apply_segments(segments, y))

    def transpose(self) -> Distance:
        return self


class MomentDistance(Distance):
    """A distance with a few signed features, of which the first is the number of ratings."""

    def count_ratings(self, x: FloatArray) -> FloatArray:
        return x[0]

    def get_count_gradient(self) -> FloatArray:
        return np.eye(1, self.feature_count)[0]

    def sum_between(self, x: FloatArray, y: FloatArray) -> FloatArray:
        terms = x * self.apply_matrix(y)
        return remove_rounding_error(terms.sum(axis=0), np.abs(terms).sum(axis=0))

    def sum_between_segments(self, segments: Segments, x: FloatArray, y: FloatArray) -> FloatArray:
        terms = x * self.apply_segments(segments, y)
        return remove_rounding_error(segments.sum_rows(terms), segments.sum_rows(np.abs(terms)))

    def sum_to_others(self, patterns: Patterns) -> FloatArray:
        """A long pattern is compared through its features, since its pairs are too many."""
        is_long = patterns.lengths > _MAX_PAIRED_ENTRY_COUNT
        sums = np.empty(len(patterns.labels))
        sums[~patterns.repeat_by_entry(is_long)] = super().sum_to_others(patterns.filter(~is_long))
        for index in np.flatnonzero(is_long).tolist():
            pattern = patterns.get_slice(slice(index, index + 1))
            factors = self.apply_matrix(_densify_features(self.compute_features(pattern)))
            entries, pattern_sums = pattern.split_entries(), sums[patterns.offsets[index] :]
            for chunk in split_range(len(entries), _CHUNK_ENTRY_COUNT):
                features = self.compute_features(entries.get_slice(chunk))
                pattern_sums[chunk] = contract_statistic(features, factors) / entries.counts[chunk]
        return np.maximum(sums, 0, out=sums)


def remove_rounding_error(sums: FloatArray, magnitudes: FloatArray) -> FloatArray:
    """Where all ratings are equal, terms of these ``magnitudes`` cancel, and the sum must be 0."""
    return np.where(sums > _RELATIVE_ROUNDING_ERROR * magnitudes, sums, 0.0)


class MatrixDistance(Distance):
    """A distance that is costly to apply to a vector of all labels."""

    is_costly = is_pairwise = True

    def apply_segments(self, segments: Segments, x: FloatArray) -> FloatArray:
        (offsets, codes), max_length = segments, np.diff(segments.offsets).max()
        if self.feature_count <= _MAX_DENSE_LABEL_COUNT or max_length**2 > _MAX_DENSE_SIZE:
            return super().apply_segments(segments, x)
        row_slices = starmap(slice, pairwise(offsets.tolist()))
        return np.concatenate([self(codes[s, None], codes[s]) @ x[s] for s in row_slices])


class PairwiseDistance(MatrixDistance):
    """Any distance, computed for every pair of labels. Its cost is their number squared."""

    def __init__(
        self,
        function: Callable[[Array, Array], Array],
        label_count: int,
        name: str,
        max_distance: float | None = None,
    ) -> None:
        check_pairwise_label_count(label_count, name)
        self._matrix, self._name = LabelMatrix(function, label_count), name
        self.feature_count, self.batch_size = label_count, self._matrix.batch_size
        self.max_distance = self._matrix.find_max() if max_distance is None else max_distance

    def __call__(self, a: IntArray, b: IntArray) -> FloatArray:
        return self._matrix.get_elements(a, b)

    def apply_matrix(self, x: FloatArray) -> FloatArray:
        return self._matrix.multiply(x)

    def transpose(self) -> PairwiseDistance:
        return PairwiseDistance(
            lambda a, b: self(b, a), self.feature_count, self._name, self.max_distance
        )


def check_pairwise_label_count(label_count: int, name: str) -> None:
    if label_count > MAX_PAIRWISE_LABEL_COUNT:
        raise InputError(
            t"The {name} distance compares every pair of labels, so it allows "
            t"{MAX_PAIRWISE_LABEL_COUNT:,} distinct labels, and there are {label_count:,}. "
            t"Round or merge them."
        )


def compute_entry_features(distance: Distance, patterns: Patterns) -> SparseStatistic:
    """Return the features of each entry separately."""
    features = distance.compute_features(patterns.split_entries())
    if isinstance(features, SparseStatistic):
        return features
    width, entry_count = features.shape
    rows = np.tile(np.arange(width, dtype=np.int32), entry_count)
    return SparseStatistic(np.arange(entry_count + 1) * width, rows, features.T.ravel(), width)


def compute_mean_distance(distance: Distance, scale: Scale, codes: IntArray) -> float:
    """Return the mean δ over all ordered pairs of some labels, whose ``codes`` increase."""
    pattern = Patterns.from_entries(scale, np.array([0, len(codes)]), codes, np.ones_like(codes))
    features = _densify_features(distance.compute_features(pattern))
    return float(distance.sum_between(features, features)) / len(codes) ** 2


def _densify_features(features: Statistic) -> FloatArray:
    """Return the features of one pattern as a vector."""
    if isinstance(features, SparseStatistic):
        return np.bincount(features.rows, features.values, features.width)
    return features.ravel()
