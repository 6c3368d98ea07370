"""Sums of midranks, which must be computed again in every replicate."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.coefficients.algorithms.moments import compute_moments
from fastkappa.coefficients.model import FitContext, Model
from fastkappa.coefficients.statistics import SparseStatistic, Weighting
from fastkappa.kernels import ranks as kernels
from fastkappa.ratings.codes import EMPTY_INT64, is_broadcast_ones
from fastkappa.ratings.patterns import Patterns
from fastkappa.ratings.scale import Scale
from fastkappa.threads import raise_if_cancelled, run_tasks

_EMPTY_INT32, _NO_INFLUENCES = np.empty(0, np.int32), np.empty(0)
_CHUNK_ENTRY_COUNT = 1 << 17
_MAX_SWEPT_RATING_COUNT = 1 << 30  # A sweep's indices are int32.
_MIN_SWEPT_ROW_COUNT = 2048


class RankSums(NamedTuple):
    """The sums of ranks that the coefficients need.

    Attributes
    ----------
    n, squares
        For each ranking, its number of ratings and their sum of squares about the mean rank.
    differences
        Σ_items Σ_pairs (a - b)² / (m - 1).
    rank_range
        The highest rank less the lowest, for the sample itself.
    """

    n: FloatArray
    squares: FloatArray
    differences: FloatArray
    rank_range: Any = np.nan


def convert_to_midranks(totals: FloatArray) -> FloatArray:
    """Replace each label's total by its midrank less the mean rank. Return the sum of squares.

    It works in place, because ``totals`` can be as large as the data.
    """
    squares = np.zeros(totals.shape[1])
    kernels.compute_midranks(totals, totals, squares)
    return squares


def create_midrank_scale(label_totals: FloatArray) -> Scale:
    """Return a scale whose values are the labels' midranks, less the mean rank."""
    ranks = label_totals.copy()
    convert_to_midranks(ranks[:, None])
    return Scale(ranks, "number")


def choose_sweep_batch_size(patterns: Patterns) -> int:
    """Return how many replicates' weights to hold for all patterns at once. 16 fill a vector."""
    return 1 << min(max(21 - len(patterns).bit_length(), 4), 8)


def _list_pattern_sets(context: FitContext) -> list[Patterns]:
    return [context.patterns, *filter(None, [context.pseudo_items])]


class PatternWeights:
    """The weights of a sample's patterns, and then of its pseudo-items, as uint8 or floats."""

    def __init__(self, context: FitContext) -> None:
        self._patterns, self._observed = context.patterns, context.observed
        self.pattern_count = sum(map(len, _list_pattern_sets(context)))

    def get(self, weighting: Weighting) -> Array:
        """Return a column for each replicate. The sample itself has no pseudo-item."""
        if weighting is self._observed and self._patterns.weight is None:
            weights = self._patterns.frequency[:, None]
            dtype: type = np.uint8 if weights.max() < 256 else float
        else:
            weights = weighting.get_weights()
            dtype = np.uint8 if weights.dtype == np.uint8 else float
            if len(weights) == self.pattern_count:
                return weights.astype(dtype, copy=False)
        padded: Array = np.zeros((self.pattern_count, weights.shape[1]), dtype)
        padded[: len(weights)] = weights
        return padded


def create_ranks(context: FitContext) -> RankTable | RankSweep:
    """Rank each rater's labels separately, or all together if the patterns have no raters.

    While each (rater, label) is common, a table of their totals gives the ranks. With continuous
    scores that table would exceed the cache, so the ratings are swept in order instead.
    """
    patterns = context.patterns
    row_count = max(patterns.n_raters, 1) * len(patterns.scale)
    if row_count <= _MIN_SWEPT_ROW_COUNT or patterns.group is not None:
        return RankTable(patterns)
    is_swept = _count_ratings(patterns) < min(16 * row_count, _MAX_SWEPT_RATING_COUNT)
    return RankSweep(context) if is_swept else RankTable(patterns)


def _count_ratings(patterns: Patterns) -> int:
    counts = patterns.counts
    return len(counts) if is_broadcast_ones(counts) else int(counts.sum())


class RankTable:
    """A table of totals with a row for each (rater, label)."""

    batch_size = None

    def __init__(self, patterns: Patterns) -> None:
        self._label_count = len(patterns.scale)
        self._row_offsets = np.arange(max(patterns.n_raters, 1) + 1) * self._label_count
        self.row_count = int(self._row_offsets[-1])

    def _get_rows(self, patterns: Patterns) -> IntArray:
        if patterns.raters is None:
            return patterns.labels
        return patterns.raters * np.int32(self._label_count) + patterns.labels

    def _count_rows(self, patterns: Patterns) -> tuple[SparseStatistic]:
        rows, counts = self._get_rows(patterns), patterns.counts * 1.0
        return (SparseStatistic(patterns.offsets, rows, counts, self.row_count),)

    def compute_sums(self, weighting: Weighting) -> RankSums:
        (table,) = weighting.compute_sums(self._count_rows, shared=False)
        rater_tables = [table[start:stop] for start, stop in pairwise(self._row_offsets)]
        n = np.array([rater_table.sum(axis=0) for rater_table in rater_tables])
        first_row, last_row = 0, -1
        if table.shape[1] == 1:
            is_used = table[:, 0] > 0
            first_row, last_row = int(is_used.argmax()), -1 - int(is_used[::-1].argmax())
        squares = np.array([convert_to_midranks(rater_table) for rater_table in rater_tables])
        differences = weighting.sum_squared_differences(self._get_rows, table)
        return RankSums(n, squares, differences, table[last_row] - table[first_row])

    def linearize(
        self, observed: Weighting, d_squares: FloatArray, d_differences: float
    ) -> Callable[[Patterns], FloatArray]:
        """Return each pattern's influence on a formula with these derivatives in ``RankSums``.

        A pattern adds terms to the sums, and each of its ratings also shifts the others' ranks.
        """
        get_rows, offsets = self._get_rows, self._row_offsets

        def sum_by_row(get_values: Callable[[Patterns, IntArray], FloatArray]) -> FloatArray:
            def compute_statistics(patterns: Patterns) -> tuple[SparseStatistic]:
                rows = get_rows(patterns)
                values = patterns.counts * get_values(patterns, rows)
                return (SparseStatistic(patterns.offsets, rows, values, int(offsets[-1])),)

            table = observed.compute_sums(compute_statistics, shared=False)[0]
            for start, stop in pairwise(offsets):
                convert_to_midranks(table[start:stop])
            return table[:, 0]

        def get_square_factors(patterns: Patterns) -> FloatArray:
            return d_squares[0 if patterns.raters is None else patterns.raters]

        def differentiate_ranks(patterns: Patterns, rows: IntArray) -> FloatArray:
            entry_ranks = patterns.gather_entries(ranks, rows)
            m, mean, _ = compute_moments(patterns, entry_ranks)
            factors = patterns.repeat_by_entry(4 * d_differences * m / (m - 1))
            deviations = entry_ranks - patterns.repeat_by_entry(mean)
            return factors * deviations + 2 * get_square_factors(patterns) * entry_ranks

        ranks = sum_by_row(lambda _, rows: np.ones(len(rows)))
        # A rating raises each higher centered midrank by a half, and lowers each lower one as much.
        # So its effect through them is the negative "midrank" of the derivatives in the ranks.
        shifts = sum_by_row(differentiate_ranks)

        def compute_influence(patterns: Patterns) -> FloatArray:
            rows = get_rows(patterns)
            entry_ranks = patterns.gather_entries(ranks, rows)
            m, _, squares = compute_moments(patterns, entry_ranks)
            scores = get_square_factors(patterns) * entry_ranks**2
            scores -= patterns.gather_entries(shifts, rows)
            direct = d_differences * 2 * m * squares / (m - 1)
            return (direct + patterns.sum_by_pattern(scores * patterns.counts))[None]

        return compute_influence


class RankModel(Model):
    """A model of ranks, in which a pattern's influence may depend on its position in the sample."""

    def compute_influences(self, observed: Weighting) -> Array | None:
        """Return the influence of every pattern and pseudo-item, or None to use ``linearize``."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class MidrankModel(RankModel):
    """A formula in ``RankSums``. ``purpose`` names it in the error for labels with no order."""

    ranks: RankTable | RankSweep

    purpose: ClassVar[str] = "A rank correlation"

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        context.patterns.scale.require_order(cls.purpose)
        ranks = create_ranks(context)
        return cls(
            level="ordinal",
            sum_count=ranks.row_count,
            batch_size=ranks.batch_size,
            is_costly=True,
            ranks=ranks,
        )

    def differentiate(self, squares: FloatArray, differences: float) -> tuple[FloatArray, float]:
        """Return the formula's derivatives in these two of the sample's ``RankSums``."""
        raise NotImplementedError

    def _differentiate_at(self, observed: Weighting) -> tuple[FloatArray, float]:
        _, squares, (differences,), _ = self.ranks.compute_sums(observed)
        return self.differentiate(squares[:, 0], differences)

    def linearize(self, observed: Weighting) -> Callable[[Patterns], FloatArray]:
        assert isinstance(self.ranks, RankTable)
        return self.ranks.linearize(observed, *self._differentiate_at(observed))

    def compute_influences(self, observed: Weighting) -> Array | None:
        if isinstance(self.ranks, RankTable):
            return None
        return self.ranks.compute_influences(observed, *self._differentiate_at(observed))


class RankSweep:
    """The pattern index of every rating, in label order, with a row for each ranking.

    Patterns that have raters must be complete.
    """

    def __init__(self, context: FitContext) -> None:
        pattern_sets, totals = _list_pattern_sets(context), context.totals
        self._weights, self._units = PatternWeights(context), _sort_ratings(pattern_sets)
        patterns = context.patterns
        self.batch_size = choose_sweep_batch_size(patterns)
        self.row_count = len(self._units) * len(patterns.scale)
        if patterns.n_raters > 2:  # Many raters' rows are nearly all empty.
            self.row_count = min(self.row_count, len(patterns.labels))
        self._sizes = np.array([totals.max_size], np.int32)
        if totals.min_size < totals.max_size:
            sizes = [patterns.sizes for patterns in pattern_sets]
            self._sizes = np.concatenate(sizes, dtype=np.int32, casting="unsafe")
        # A replicate draws no more items than there are, and each has at most so many ratings.
        item_count = totals.n_items + sum(p.frequency.sum() for p in pattern_sets[1:])
        self._max_rank_sum = 2 * totals.max_size**2 * item_count

    def _allocate_rank_sums(self, weights: Array) -> Array:
        # Integer weights make twice a rank an integer, and sums that fit 32 bits halve the memory.
        fits_int32 = weights.dtype.kind != "f" and self._max_rank_sum < 2**31
        return np.zeros(weights.shape, np.int32 if fits_int32 else float)

    def compute_sums(self, weighting: Weighting) -> RankSums:
        weights = self._weights.get(weighting)
        if weights.shape[1] == 1:
            return self._sweep_replicate(weights[:, 0], np.zeros(len(self._units)), 0.0)
        rank_sums = self._allocate_rank_sums(weights)
        sums = np.zeros((len(self._units), 4, weights.shape[1]))
        for units, rater_sums in zip(self._units, sums, strict=True):
            raise_if_cancelled()
            kernels.accumulate_rank_sums(units, self._sizes, weights, rank_sums, rater_sums)
        n, untied, cubes, squared_ranks = sums.transpose(1, 0, 2)
        between = np.zeros(weights.shape[1])
        kernels.add_weighted_squares(rank_sums, self._sizes, weights, between)
        differences = np.maximum(squared_ranks.sum(axis=0) - between, 0) / 2
        return RankSums(n, np.where(untied > 0, (n**3 - cubes) / 12, 0), differences)

    def compute_influences(
        self, observed: Weighting, d_squares: FloatArray, d_differences: float
    ) -> FloatArray:
        """Return the result of ``RankTable.linearize`` for every pattern and pseudo-item."""
        influences = np.zeros(self._weights.pattern_count)
        weights = self._weights.get(observed)[:, 0]
        self._sweep_replicate(weights, d_squares, d_differences, influences)
        return influences

    def _sweep_replicate(
        self,
        weights: Array,
        d_squares: FloatArray,
        d_differences: float,
        influences: FloatArray = _NO_INFLUENCES,
    ) -> RankSums:
        """Sweep twice, so that differences are measured from each item's mean and cannot cancel."""
        rank_sums = self._allocate_rank_sums(weights)
        n = [kernels.add_rank_sums(units, weights, rank_sums) for units in self._units]

        def sum_deviations(index: int) -> tuple[float, float, float]:
            raise_if_cancelled()
            derivatives = float(d_squares[index]), float(d_differences)
            return kernels.sum_rank_deviations(
                self._units[index],
                weights,
                rank_sums,
                self._sizes,
                n[index],
                derivatives,
                influences,
            )

        is_serial = len(influences) or self._units.shape[1] < _CHUNK_ENTRY_COUNT
        results = (map if is_serial else run_tasks)(sum_deviations, range(len(n)))
        squares, differences, rank_ranges = np.array(list(results)).T[..., None]
        return RankSums(np.array(n)[:, None], squares, differences.sum(axis=0), rank_ranges[0])


def _sort_ratings(pattern_sets: list[Patterns]) -> IntArray:
    """Return ``units`` for ``accumulate_rank_sums``, by a counting sort."""
    rater_count, label_count = pattern_sets[0].n_raters, len(pattern_sets[0].scale)
    chunks, unit_count = [], 0
    for patterns in pattern_sets:
        width = max(rater_count, 1)
        slices = patterns.split_by_entries(_CHUNK_ENTRY_COUNT)
        chunks += [(patterns, s, unit_count + s.start * width) for s in slices]
        unit_count += len(patterns) * width
    units = np.zeros(sum(map(_count_ratings, pattern_sets)), np.int32)

    def scatter_chunk(task: tuple[Patterns, slice, int], cursors: IntArray = _EMPTY_INT32) -> None:
        patterns, pattern_slice, first_unit = task
        if rater_count:  # Each entry is a unit, until they are split by rater.
            entries = slice(pattern_slice.start * rater_count, pattern_slice.stop * rater_count)
            arrays = EMPTY_INT64, patterns.labels[entries], _EMPTY_INT32
        else:
            chunk = patterns.get_slice(pattern_slice)
            arrays = chunk.offsets, chunk.labels, chunk.counts
        kernels.scatter_ratings(*arrays, first_unit, cursors, units)

    if len(units) == label_count:  # If every label is used, each one's index is its rank.
        run_tasks(scatter_chunk, chunks)
    if len(units) != label_count or units.max() >= 0:
        offsets = np.zeros(label_count + 1, np.int32)
        for patterns in pattern_sets:
            counts = _EMPTY_INT32 if is_broadcast_ones(patterns.counts) else patterns.counts
            kernels.count_entry_labels(patterns.labels, counts, offsets[1:])
        np.add.accumulate(offsets, dtype=np.int32, out=offsets)
        for chunk in chunks:
            scatter_chunk(chunk, offsets)
        kernels.mark_last_ratings(offsets, units)
        del offsets
    if not rater_count:
        return units[None]
    rater_units = np.empty((rater_count, len(units) // rater_count), np.int32)
    kernels.split_by_rater(units, rater_units)
    return rater_units
