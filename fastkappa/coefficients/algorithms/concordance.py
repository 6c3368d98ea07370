"""Count the pairs of items that two raters put in opposite orders, or tie, in n log n time."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.coefficients.algorithms.ranks import PatternWeights
from fastkappa.coefficients.model import FitContext
from fastkappa.coefficients.statistics import Weighting
from fastkappa.kernels import concordance as kernels
from fastkappa.threads import raise_if_cancelled, run_tasks, split_range

_LOW_BIT_COUNT = 12  # A table for so many bits of a label fits in the cache.
_TASK_ROW_COUNT = 1 << 16
_EMPTY_INT32 = np.empty(0, np.int32)


class TieSums(NamedTuple):
    """Over groups of tied items: the item count, the pairs in different groups, and Σ size³."""

    n: FloatArray
    untied: FloatArray
    cubes: FloatArray


class PairCounts(NamedTuple):
    """Discordant pairs, and the ties in the first rater's labels, the second's, and both."""

    discordant: FloatArray
    first: TieSums
    second: TieSums
    both: TieSums


class Concordance:
    """Two raters' patterns, sorted by their labels, and bucketed by the second label's high bits.

    A discordant pair differs either in those bits, or within one bucket in the remaining bits.
    """

    def __init__(self, context: FitContext) -> None:
        patterns, pseudo_items = context.patterns, context.pseudo_items
        self._weights = PatternWeights(context)
        n, bit_count = self._weights.pattern_count, len(patterns.scale).bit_length()
        labels = patterns.labels, _EMPTY_INT32 if pseudo_items is None else pseudo_items.labels
        self._order, self._second, self._is_last = _sort_pairs(*labels)
        self._low_bit_count = min(max(bit_count - 16, _LOW_BIT_COUNT), bit_count)
        self._high_bits = self._low_bit_count, bit_count
        offsets = np.zeros((len(patterns.scale) >> self._low_bit_count) + 3, np.int64)
        self._rows = np.empty(n, np.int32)
        kernels.partition_rows(self._second, self._low_bit_count, offsets, self._rows)
        # A task has whole buckets, and none that is empty.
        self._offsets = offsets = np.unique(offsets)
        starts = np.unique(offsets.searchsorted([*range(0, n, _TASK_ROW_COUNT), n])).tolist()
        self._task_offsets = [offsets[start : stop + 1] for start, stop in pairwise(starts)]

    def _get_sorted_weights(self, weighting: Weighting) -> Array:
        weights = self._weights.get(weighting)
        if not len(self._order):
            return weights
        sorted_weights = np.empty_like(weights)
        for chunk in split_range(len(weights), _TASK_ROW_COUNT):  # take widens the indices.
            weights.take(self._order[chunk], axis=0, out=sorted_weights[chunk], mode="clip")
        return sorted_weights

    def count_pairs(self, weighting: Weighting) -> PairCounts:
        weights, second = self._get_sorted_weights(weighting), self._second
        discordant, ties = np.zeros(weights.shape[1]), np.zeros((2, 3, weights.shape[1]))
        task_sums = [np.zeros((4, weights.shape[1])) for _ in self._task_offsets]
        count_buckets = partial(kernels.add_bucket_pairs, second, weights)
        calls = [
            partial(kernels.add_discordant_pairs, second, self._high_bits, weights, discordant),
            partial(kernels.add_tie_sums, second, self._is_last, weights, ties),
            *(
                partial(count_buckets, offsets, self._rows, self._low_bit_count, sums)
                for offsets, sums in zip(self._task_offsets, task_sums, strict=True)
            ),
        ]
        list((run_tasks if len(second) > _TASK_ROW_COUNT else map)(_run_kernel, calls))
        totals = task_sums[0]
        for sums in task_sums[1:]:
            totals[1] += totals[0] * sums[0]
            totals += sums
        first, both = TieSums(*ties[0]), TieSums(*ties[1])
        return PairCounts(discordant + totals[3], first, TieSums(*totals[:3]), both)

    def sum_partners(
        self, observed: Weighting, *, discordant: float, first: float, second: float, both: float
    ) -> Array:
        """Return each pattern's sum of a factor for each item that it forms a pair with.

        The factors are for a discordant pair, and for a tie in the first label, the second and
        both. The sums are centered on their weighted mean, and are float32 to halve their memory.
        """
        weights, sums = self._get_sorted_weights(observed), np.zeros(len(self._rows), np.float32)
        buckets, factors = (self._offsets, self._rows), (discordant, second, first, both)
        kernels.sum_partners(
            self._second, self._is_last, weights, *buckets, self._high_bits, factors, sums
        )
        sums -= np.einsum("p,pr->", sums, weights, dtype=float) / weights.sum()
        if len(self._order):
            sums[self._order] = sums.copy()
        return sums


def _run_kernel(call: Callable[[], None]) -> None:
    raise_if_cancelled()
    call()


def _sort_pairs(labels: IntArray, pseudo_labels: IntArray) -> tuple[IntArray, IntArray, Array]:
    """Return the order of the pairs, empty if they are sorted, and ``gather_sorted_pairs``."""
    n = (len(labels) + len(pseudo_labels)) // 2
    order: IntArray = _EMPTY_INT32
    second, is_last = np.empty(n, np.int32), np.empty(n, bool)
    if not kernels.gather_sorted_pairs(labels, pseudo_labels, order, second, is_last):
        del second, is_last
        keys = np.concatenate([labels[0::2], pseudo_labels[0::2]], dtype=np.int64)
        keys <<= 32
        keys[: len(labels) // 2] |= labels[1::2]
        keys[len(labels) // 2 :] |= pseudo_labels[1::2]
        order = np.argsort(keys, kind="stable")  # It merges the sorted runs of each rarity.
        del keys
        order, second, is_last = order.astype(np.int32), np.empty(n, np.int32), np.empty(n, bool)
        kernels.gather_sorted_pairs(labels, pseudo_labels, order, second, is_last)
    return order, second, is_last
