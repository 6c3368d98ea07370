"""Many small groups as one sample, whose model has an output for each group.

Groups with equally many items share their draws, so a *stack* of them is resampled in a few calls.
Each sum is added in the order that it would be for its group alone, and so has the same bits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from fastkappa._typing import Array, FloatArray, IntArray
from fastkappa.coefficients.model import Coefficient, CoefficientOptions, Model, SmoothingPlan
from fastkappa.coefficients.selection import SelectionCounts, select_items
from fastkappa.coefficients.statistics import SparseStatistic, Statistic, StatisticsFunction
from fastkappa.inference.bootstrap import draw_shared_items, suits_shared_draws
from fastkappa.inference.sample import Replicates, Sample
from fastkappa.inference.settings import IntervalSettings
from fastkappa.inference.smoothing import classify_pseudo_items, plan_smoothing
from fastkappa.inference.statistics_matrix import StatisticsMatrix
from fastkappa.kernels.sums import write_stacked_sums
from fastkappa.ratings.groups import select_segments, take_items
from fastkappa.ratings.patterns import Patterns, classify_rarity, renumber_codes
from fastkappa.ratings.scale import Scale
from fastkappa.threads import split_range

_MIN_GROUP_COUNT = 16  # Fewer groups would not repay loading another kernel.
_MAX_SUM_COUNT = 1 << 19  # Over the groups and replicates of one stack.
_NO_ROWS, _NO_DENSE_ROWS = np.empty(0, np.int32), np.empty((0, 0))
_NO_MASK = np.empty(0, bool)


class _StackableGroups(NamedTuple):
    """The patterns that a coefficient uses, with each group's labels coded as on their own."""

    patterns: Patterns
    offsets: IntArray
    label_counts: IntArray
    counts: SelectionCounts

    def _get_scale(self, label_count: Any) -> Scale:
        scale = self.patterns.scale
        return scale if len(scale) == label_count else scale.select_labels(np.arange(label_count))

    def get_group(self, group: int) -> Patterns:
        """Return one group's patterns, in any order."""
        patterns = self.patterns.get_slice(slice(*self.offsets[group : group + 2].tolist()))
        return replace(patterns, scale=self._get_scale(self.label_counts[group]), group=None)

    def take_groups(self, groups: IntArray) -> tuple[Patterns, IntArray]:
        """Return these groups' patterns, each group's in canonical order, and their offsets."""
        indices, offsets = select_segments(self.offsets, groups)
        scale = self._get_scale(self.label_counts[groups].max())
        codes = take_items(replace(self.patterns.to_codes(), group=None), indices)
        hashes = codes.compute_hashes(slice(0, codes.n_items), len(scale), 0)
        rarity = classify_rarity(self.patterns.frequency[indices])
        positions = np.arange(len(groups)).repeat(np.diff(offsets))
        codes = take_items(codes, np.lexsort([hashes[0], rarity, positions]))
        return Patterns(scale, codes.offsets, codes.labels, codes.counts, codes.frequency), offsets  # type: ignore[arg-type]


class Stack(NamedTuple):
    """Groups that have the same draws, each with its plan for the smoothed interval."""

    source: _StackableGroups
    groups: IntArray
    plans: Sequence[SmoothingPlan]


def list_stacks(
    coefficient: Coefficient,
    options: CoefficientOptions,
    patterns: Patterns,
    group_count: int,
    settings: IntervalSettings,
) -> list[Stack]:
    """Return stacks of the groups that can be stacked, which may be none of them."""
    if not (
        group_count >= _MIN_GROUP_COUNT
        and settings.ci in ("smoothed", "percentile")
        and coefficient.supports_group_sums(options)
        and coefficient.is_nominal(options)
        and patterns.raters is patterns.cluster is patterns.weight is None
    ):
        return []
    patterns, label_counts = _renumber_labels(patterns, group_count)
    patterns, counts, _ = select_items(coefficient.select_variant(options), patterns, group_count)
    assert patterns.group is not None
    offsets = patterns.group.searchsorted(np.arange(group_count + 1, dtype=patterns.group.dtype))
    item_counts = counts.used.n_items.astype(np.int64)
    groups = np.flatnonzero(
        (item_counts > np.maximum(counts.single_rating_counts, 1))
        & suits_shared_draws(item_counts, settings.n_resamples)
        & (label_counts * settings.n_resamples <= 2 * _MAX_SUM_COUNT)
    )
    if len(groups) < _MIN_GROUP_COUNT:
        return []
    source = _StackableGroups(patterns, offsets, label_counts, counts)
    keys = np.column_stack([label_counts, classify_pseudo_items(patterns, offsets)])[groups]
    _, first_indices, plan_indices = np.unique(keys, True, True, axis=0)
    plans = [
        plan_smoothing(coefficient, options, source.get_group(group), settings)
        for group in groups[first_indices].tolist()
    ]
    pseudo_counts = np.array([len(plan.pseudo_items or ()) for plan in plans])[plan_indices]
    draw_keys = item_counts[groups] * (pseudo_counts.max() + 1) + pseudo_counts
    order = np.lexsort([plan_indices, draw_keys])
    return [
        Stack(source, groups[indices], [plans[index] for index in plan_indices[indices].tolist()])
        for run in np.split(order, np.flatnonzero(np.diff(draw_keys[order])) + 1)
        for indices in _split_run(run, label_counts[groups[run]].max() * settings.n_resamples)
    ]


def _split_run(run: IntArray, sum_count: int) -> Iterator[IntArray]:
    return (run[part] for part in split_range(len(run), max(_MAX_SUM_COUNT // sum_count, 1)))


def _renumber_labels(patterns: Patterns, group_count: int) -> tuple[Patterns, IntArray]:
    """Code each group's labels as ``Patterns.reindex_group`` does, and count them."""
    assert patterns.group is not None
    label_count = len(patterns.scale)
    if patterns.scale.is_declared:
        return patterns, np.full(group_count, label_count)
    entry_groups = patterns.repeat_by_entry(patterns.group)
    keys = entry_groups * np.int64(label_count) + patterns.labels
    used_keys, labels = renumber_codes(keys, group_count * label_count)
    starts = used_keys.searchsorted(np.arange(group_count + 1) * label_count).astype(np.int32)
    return replace(patterns, labels=labels - starts[entry_groups]), np.diff(starts)


class _StackedWeighting:
    """The replicates of the first group, then those of the second, and so on.

    Row i of ``cumulative_counts`` has the draws of each group's first i items.
    """

    generator, is_resampled = None, False

    def __init__(self, patterns: Patterns, offsets: IntArray, cumulative_counts: IntArray) -> None:
        self._patterns, self._offsets = patterns, offsets
        self._cumulative_counts = cumulative_counts

    def compute_sums(self, function: StatisticsFunction, *, shared: bool = True) -> list[Array]:
        return list(map(self._sum_statistic, function(self._patterns)))

    def _sum_statistic(self, statistic: Statistic) -> FloatArray:
        if isinstance(statistic, SparseStatistic):
            operands, shape = (_NO_DENSE_ROWS, *statistic[:3]), (statistic.width,)
        else:
            rows = np.atleast_2d(statistic)
            operands, shape = (rows, self._offsets, _NO_ROWS, rows[0]), statistic.shape[:-1]
        column_count = (len(self._offsets) - 1) * self._cumulative_counts.shape[1]
        sums = np.empty((*shape, column_count))
        write_stacked_sums(
            self._offsets,
            self._patterns.frequency,
            self._cumulative_counts,
            *operands,
            sums.reshape(-1, column_count),
        )
        return sums


class StackedSample(Sample):
    """The groups of a stack. ``patterns`` has them all, and ``counts`` has every group's."""

    def __init__(self, stack: Stack) -> None:
        self.patterns, self._offsets = stack.source.take_groups(stack.groups)
        self.counts, self.output_groups = stack.source.counts, stack.groups.tolist()
        self.unit_count = int(self.counts.used.n_items[stack.groups[0]])
        self.totals, self.is_partitioned = self.patterns.size_summary, False
        self._plans = stack.plans
        item_counts = np.arange(self.unit_count + 1, dtype=np.uint8)[:, None]
        self.observed = _StackedWeighting(self.patterns, self._offsets, item_counts)  # type: ignore[assignment]

    def count_labels(self, output_index: int = 0) -> FloatArray:
        return self.patterns.get_slice(slice(*self._offsets[output_index:][:2])).count_labels()

    def draw_replicates(
        self, model: Model, pseudo_items: Patterns | None, settings: IntervalSettings
    ) -> Replicates:
        cumulative_counts, pseudo_draws = draw_shared_items(
            self.unit_count,
            () if pseudo_items is None else tuple(pseudo_items.frequency.tolist()),
            settings.n_resamples,
            (settings.seed, *settings.stream),
        )
        weighting = _StackedWeighting(self.patterns, self._offsets, cumulative_counts)
        sums, shape = weighting.compute_sums(model.compute_statistics), (len(self._plans), -1)
        with np.errstate(divide="ignore", invalid="ignore"):  # A replicate may have no item.
            unsmoothed = model.apply_formula(*sums).value.reshape(shape)
        if pseudo_items is None:
            return Replicates(unsmoothed, unsmoothed, _NO_MASK, _NO_MASK)
        start = 0
        for _, equal_plans in groupby(self._plans, id):
            plan, *others = equal_plans
            pseudo_sums: list[Any] = []
            statistics = model.compute_statistics(plan.pseudo_items)  # type: ignore[arg-type]
            StatisticsMatrix(statistics).add_sums(pseudo_draws, pseudo_sums)
            groups, start = slice(start, start + len(others) + 1), start + len(others) + 1
            for totals, addend in zip(sums, pseudo_sums, strict=True):
                totals.reshape(*totals.shape[:-1], *shape)[..., groups, :] += addend[..., None, :]
        values = model.apply_formula(*sums).value.reshape(shape)
        return Replicates(values, unsmoothed, pseudo_draws.any(axis=0), _NO_MASK)
