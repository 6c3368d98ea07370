"""Weighted sums over units. The value, the jackknife and the bootstrap differ only in weights."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.coefficients.algorithms.moments import compute_moments
from fastkappa.coefficients.statistics import RowFunction, SparseStatistic, StatisticsFunction
from fastkappa.inference.blocks import Block
from fastkappa.kernels.ranks import add_squared_differences
from fastkappa.kernels.sums import add_group_sums
from fastkappa.ratings.patterns import Patterns
from fastkappa.threads import raise_if_cancelled, run_tasks, split_range

_STRIPE_COUNT = 8  # Fixed, so that the order of additions does not depend on the thread count.
_MIN_STRIPED_BLOCK_COUNT = 4
_FIRST_BLOCK = range(1)
_MAX_STRIPED_SUM_COUNT = 1 << 16  # More sums are neither cached nor copied for each stripe.


def add_sums(partial_sums: Iterable[list[Array]]) -> list[Array]:
    """Add lists of sums, element by element. A list is empty if it covers no unit."""
    totals: list[Array] = []
    for sums in partial_sums:
        totals = list(map(np.add, totals, sums, strict=True)) if totals and sums else totals or sums
    return totals


def _compute_squared_differences(patterns: Patterns, scores: FloatArray) -> FloatArray:
    """Return each pattern's Σ (a - b)² / (m - 1), given a score for each entry."""
    m, _, squares = compute_moments(patterns, scores)
    return 2 * m * squares / (m - 1)


class BlockWeighting:
    """``get_draws(block_index)`` gives a row for each unit and a column for each replicate.

    It is called again when a model needs a second pass, so that no weights need be stored.
    ``totals`` has each block's column sums, if the sampler knows them.
    """

    is_resampled = True

    def __init__(
        self,
        blocks: Sequence[Block],
        get_draws: Callable[[int], Array],
        generator: np.random.Generator | None = None,
        totals: IntArray | None = None,
    ) -> None:
        self._blocks, self.get_draws, self.generator = blocks, get_draws, generator
        self._get_unit_weights, self._totals = get_draws, totals
        if blocks and blocks[0].unit_sizes is not None:
            # Sampling weights must average 1 in every replicate, because formulas use n - 1.
            item_count, total_weight = sum(map(self._sum_unit_sizes, range(len(blocks))))  # type: ignore[misc]
            self._get_unit_weights = lambda index: get_draws(index) * (item_count / total_weight)

    def _sum_unit_sizes(self, index: int) -> FloatArray:
        sizes, draws = self._blocks[index].unit_sizes, self.get_draws(index)
        return np.einsum("su,ur->sr", np.ones((2, len(draws))) if sizes is None else sizes, draws)

    def compute_sums(self, function: StatisticsFunction, *, shared: bool = True) -> list[Array]:
        return self._sum_blocks(function, range(len(self._blocks)), [], shared or self.is_resampled)

    def _sum_blocks(
        self,
        function: StatisticsFunction,
        indices: range,
        sums: list[Array],
        is_reused: bool = True,
    ) -> list[Array]:
        for index in indices:
            raise_if_cancelled()
            self._blocks[index].get_matrix(function, is_reused).add_sums(
                self._get_unit_weights(index),
                sums,
                None if self._totals is None else self._totals[index],
            )
        return sums

    def split_last_block(self) -> tuple[BlockWeighting, BlockWeighting]:
        """Return these replicates with and without the last block's draws, to be used in order."""
        last_index = len(self._blocks) - 1

        def get_other_draws(index: int) -> Array:
            draws = self.get_draws(index)
            return draws if index < last_index else np.zeros(draws.shape, draws.dtype)

        if self._blocks[0].unit_sizes is not None:  # Each scales its sampling weights differently.
            return self, BlockWeighting(self._blocks, get_other_draws)
        others = _PresummedWeighting(self._blocks, get_other_draws)
        return _CompletedWeighting(self, others), others

    def _get_pattern_weights(self, index: int) -> Array:
        return self._blocks[index].expand_weights(self._get_unit_weights(index))

    def sum_squared_differences(self, get_rows: RowFunction, scores: FloatArray) -> FloatArray:
        def sum_block(index: int) -> FloatArray:
            raise_if_cancelled()
            patterns = self._blocks[index].patterns
            rows = get_rows(patterns)
            weights, sums = self._get_pattern_weights(index), np.zeros(scores.shape[1])
            if len(sums) == 1:
                entry_scores = patterns.gather_entries(scores[:, 0], rows)
                differences = _compute_squared_differences(patterns, entry_scores)
                return np.einsum("p,pr->r", differences, weights)
            add_squared_differences(patterns.offsets, rows, patterns.counts, scores, weights, sums)
            return sums

        return reduce(np.add, run_tasks(sum_block, range(len(self._blocks))))

    def get_weights(self) -> Array:
        weights = list(map(self._get_pattern_weights, range(len(self._blocks))))
        if any(array.dtype.kind == "f" for array in weights):
            return np.concatenate(weights, dtype=float)
        # Most blocks' weights are bytes, and a few pseudo-items should not widen them all.
        fits_byte = all(array.itemsize == 1 or array.max() < 256 for array in weights)
        return np.concatenate(weights, dtype=np.uint8 if fits_byte else np.int32, casting="unsafe")


class _PresummedWeighting(BlockWeighting):
    """A weighting with no draws in its last block. ``known_sums`` saves a pass over the others."""

    def __init__(self, blocks: Sequence[Block], get_draws: Callable[[int], Array]) -> None:
        super().__init__(blocks, get_draws)
        self.known_sums: dict[StatisticsFunction, list[Array]] = {}

    def compute_sums(self, function: StatisticsFunction, *, shared: bool = True) -> list[Array]:
        sums = self.known_sums.pop(function, None)
        return sums or self._sum_blocks(function, range(len(self._blocks) - 1), [])


class _CompletedWeighting(BlockWeighting):
    """``weighting``, whose sums over all but the last block are passed on to ``others``."""

    def __init__(self, weighting: BlockWeighting, others: _PresummedWeighting) -> None:
        super().__init__(weighting._blocks, weighting.get_draws, weighting.generator)
        self._others = others

    def compute_sums(self, function: StatisticsFunction, *, shared: bool = True) -> list[Array]:
        sums = self._others.known_sums[function] = self._others.compute_sums(function)
        last_block = range(len(self._blocks))[-1:]
        return add_sums([sums, self._sum_blocks(function, last_block, [])])


class ObservedWeighting(BlockWeighting):
    """The sample itself: one replicate, in which every unit counts once."""

    is_resampled = False

    def __init__(self, blocks: Sequence[Block]) -> None:
        super().__init__(blocks, lambda index: blocks[index].multiplicities.astype(float)[:, None])
        self._cache: dict[StatisticsFunction, list[Array]] = {}

    def compute_sums(self, function: StatisticsFunction, *, shared: bool = True) -> list[Array]:
        if shared and function in self._cache:
            return self._cache[function]
        if len(self._blocks) == 1:
            sums = self._sum_blocks(function, _FIRST_BLOCK, [], shared)
            if shared:
                self._cache[function] = sums
            return sums
        # The last block, which is seldom the slowest, shows how many sums there are.
        indices = range(len(self._blocks))
        sums, indices = self._sum_blocks(function, indices[-1:], [], shared), indices[:-1]
        is_small = sum(array.size for array in sums) < _MAX_STRIPED_SUM_COUNT
        if len(indices) >= _MIN_STRIPED_BLOCK_COUNT and is_small:
            stripes = split_range(len(indices), -(-len(indices) // _STRIPE_COUNT))
            results = run_tasks(
                lambda s: self._sum_blocks(function, indices[s], [], shared), stripes
            )
            sums = add_sums([sums, *results])
        else:
            self._sum_blocks(function, indices, sums, shared)
        if shared and is_small:
            self._cache[function] = sums
        return sums


class SummedWeighting:
    """The weighting of several partitions, which can only add their sums, and caches the totals."""

    generator = None

    def __init__(
        self, sum_partitions: Callable[[StatisticsFunction], list[Array]], is_resampled: bool
    ) -> None:
        self._sum_partitions, self.is_resampled = sum_partitions, is_resampled
        self._cache: dict[StatisticsFunction, list[Array]] = {}

    def compute_sums(self, function: StatisticsFunction, *, shared: bool = True) -> list[Array]:
        if function not in self._cache:
            self._cache[function] = self._sum_partitions(function)
        return self._cache[function] if shared else self._cache.pop(function)


class GroupWeighting:
    """A replicate for each group, in which that group's items count once and no others count."""

    generator: Any = None
    is_resampled = False

    def __init__(self, patterns: Patterns, group_count: int) -> None:
        assert patterns.group is not None
        self._patterns, self._group_count = patterns, group_count
        self._group = patterns.group.astype(np.int32, copy=False)  # One dtype, one signature.
        self._weights = patterns.weighted_frequency

    def _sum_by_group(self, pattern_values: Array) -> Array:
        return np.bincount(self._group, pattern_values * self._weights, self._group_count)

    def compute_sums(self, function: StatisticsFunction, *, shared: bool = True) -> list[Array]:
        sums = []
        for statistic in function(self._patterns):
            if isinstance(statistic, SparseStatistic):
                sums.append(np.zeros((statistic.width, self._group_count)))
                add_group_sums(*statistic[:3], self._group, self._weights, sums[-1])
            else:
                totals = [self._sum_by_group(row) for row in np.atleast_2d(statistic)]
                sums.append(np.reshape(totals, (*statistic.shape[:-1], self._group_count)))
        return sums

    def sum_squared_differences(self, get_rows: RowFunction, scores: FloatArray) -> FloatArray:
        patterns, rows = self._patterns, get_rows(self._patterns)
        entry_scores = scores[rows, patterns.repeat_by_entry(self._group)]
        return self._sum_by_group(_compute_squared_differences(patterns, entry_scores))

    def get_weights(self) -> Array:
        return self._weights[:, None] * (self._group[:, None] == np.arange(self._group_count))
