"""The items behind an estimate, in however many partitions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastkappa._typing import Array, BoolArray, FloatArray
from fastkappa.coefficients.model import Coefficient, Model, Terms
from fastkappa.coefficients.selection import (
    SelectionCounts,
    add_selection_counts,
    check_overlap,
    select_items,
)
from fastkappa.coefficients.statistics import StatisticsFunction, Weighting
from fastkappa.inference import linearization
from fastkappa.inference.blocks import Block, split_into_blocks
from fastkappa.inference.bootstrap import resample_blocks
from fastkappa.inference.settings import IntervalSettings
from fastkappa.inference.smoothing import find_split_items
from fastkappa.inference.weighting import (
    BlockWeighting,
    ObservedWeighting,
    SummedWeighting,
    add_sums,
)
from fastkappa.ratings.partitions import (
    MemoryPartition,
    PartitionedPatterns,
    Partitions,
    add_size_summaries,
)
from fastkappa.ratings.patterns import Patterns, SizeSummary
from fastkappa.threads import run_tasks, split_range

_MAX_PARTITION_SUM_COUNT = 1 << 23  # Over the replicates of one pass over the partitions.
_MAX_REEVALUATED_UNIT_COUNT = 1000  # In larger samples, pseudo-items seldom matter.
_NO_MASKS = np.empty((2, 0), bool)


class Replicates(NamedTuple):
    """A row of ``values`` for each output, and the same without smoothing, if that was computed.

    Otherwise ``unsmoothed`` is ``values`` itself. The masks mark the replicates that drew any
    pseudo-item, and a split one.
    """

    values: FloatArray
    unsmoothed: FloatArray
    has_pseudo_item: BoolArray
    has_split: BoolArray


type _Batch = tuple[FloatArray, FloatArray, BoolArray]


class _SelectedPartition(NamedTuple):
    patterns: Patterns
    counts: SelectionCounts
    blocks: list[Block]


def _select_partition(
    coefficient: Coefficient, max_size: int | None, use_cache: bool, patterns: Patterns
) -> _SelectedPartition:
    patterns, counts, _ = select_items(coefficient, patterns, max_size=max_size)
    return _SelectedPartition(patterns, counts, split_into_blocks(patterns, use_cache))


def _count_units(_: int, partition: _SelectedPartition) -> tuple[SelectionCounts, SizeSummary, int]:
    totals = partition.patterns.size_summary
    if partition.patterns.cluster is None:
        return partition.counts, totals, int(totals.n_items)
    return partition.counts, totals, sum(len(block.multiplicities) for block in partition.blocks)


class Sample:
    """The items that a coefficient uses.

    In memory a model has any weighting it needs, one batch of replicates at a time. Elsewhere it
    has only sums, each of which is a pass over the partitions.

    Attributes
    ----------
    patterns
        Those to which a model is fitted: all of them in memory, and otherwise a sample.
    blocks
        The blocks of ``patterns``.
    unit_count
        The number of sampling units: items, or clusters.
    output_groups
        The index in ``counts`` of each output's group, if the outputs are those of groups.
    """

    output_groups: Sequence[int] | None = None

    def __init__(
        self, coefficient: Coefficient, data: PartitionedPatterns, is_reused: bool
    ) -> None:
        partitions = data.partitions
        self.is_partitioned = not isinstance(partitions, MemoryPartition)
        self._partitions: Partitions[_SelectedPartition]
        if isinstance(partitions, MemoryPartition):
            partition = _select_partition(coefficient, None, is_reused, partitions.value)
            self._partitions = MemoryPartition(partition)
            self.counts, self.totals, self.unit_count = _count_units(0, partition)
            self.observed: Weighting = ObservedWeighting(partition.blocks)
        else:
            select = partial(_select_partition, coefficient, int(data.totals.max_size), is_reused)
            self._partitions, partition = partitions.transform(select), select(data.sample)
            counts, totals, self._unit_counts = zip(
                *self._partitions.map(_count_units), strict=True
            )
            self.counts, self.totals = add_selection_counts(counts), add_size_summaries(totals)
            self.unit_count = sum(self._unit_counts)
            self.observed = SummedWeighting(self._sum_observed, False)  # type: ignore[assignment]
        self.patterns, _, self.blocks = partition
        check_overlap(coefficient, self.counts)

    def _sum_observed(self, function: StatisticsFunction) -> list[Array]:
        return add_sums(
            self._partitions.map(lambda _, p: ObservedWeighting(p.blocks).compute_sums(function))
        )

    def count_labels(self, output_index: int = 0) -> FloatArray:
        """Return the number of ratings of each label. The partitions must share their scale."""
        return add_sums(self._partitions.map(lambda _, p: [p.patterns.count_labels()]))[0]

    def sum_squared_influence(self, influence: Callable[[Patterns], FloatArray]) -> FloatArray:
        """Return each output's delta-method variance, from the ``influence`` of each pattern.

        Formulas are ratios of sums, so the influences add up to zero and need no centering.
        """

        def sum_block(block: Block) -> list[Array]:
            values: Any = block.compute_statistics(lambda patterns: [influence(patterns)])[0]
            return [np.einsum("u,ou,ou->o", block.multiplicities, values, values)]

        return add_sums(
            self._partitions.map(lambda _, p: add_sums(run_tasks(sum_block, p.blocks)))
        )[0]

    def draw_replicates(
        self, model: Model, pseudo_items: Patterns | None, settings: IntervalSettings
    ) -> Replicates:
        """Evaluate the model on resamples that each draw as many units as the sample has."""
        pseudo_blocks = []
        if pseudo_items is not None:
            pseudo_blocks = [Block(pseudo_items, slice(0, len(pseudo_items)), use_cache=True)]
        draw = self._draw_by_partition if self.is_partitioned else self._draw_in_memory
        values, unsmoothed, masks = _concatenate_batches(draw(model, pseudo_blocks, settings))
        values = np.atleast_2d(values)
        return Replicates(values, np.atleast_2d(unsmoothed) if unsmoothed.size else values, *masks)

    def _draw_in_memory(
        self, model: Model, pseudo_blocks: list[Block], settings: IntervalSettings
    ) -> list[_Batch]:
        is_large = self.unit_count > _MAX_REEVALUATED_UNIT_COUNT
        term_count = len(self.patterns) + len(self.patterns.labels) + model.sum_count
        term_count += model.product_count // 64  # A matrix product is so much faster for each term.
        if model.is_costly and is_large and term_count >= linearization.MIN_TERM_COUNT:
            batches = linearization.draw_linearized_replicates(
                model, self.observed, self.blocks, pseudo_blocks, settings
            )
            if batches is not None and not pseudo_blocks:
                return [(batch.values, np.empty(0), _NO_MASKS) for batch in batches]
            if batches is not None:
                is_split = find_split_items(pseudo_blocks[0].patterns)
                return [
                    (values, unsmoothed, _find_pseudo_items(draws, is_split))
                    for values, unsmoothed, draws in batches
                ]
        blocks = self.blocks + pseudo_blocks
        find_pseudo_items = _create_pseudo_item_finder(pseudo_blocks, len(blocks) - 1)

        def evaluate(weighting: BlockWeighting) -> _Batch:
            weighting.generator = weighting.generator if settings.ci == "smoothed" else None
            if not pseudo_blocks or is_large:
                return _create_batch(model.evaluate(weighting), find_pseudo_items(weighting))
            smoothed, unsmoothed = weighting.split_last_block()
            terms = model.evaluate(smoothed)
            with np.errstate(divide="ignore", invalid="ignore"):  # A replicate may have no item.
                return terms.value, model.evaluate(unsmoothed).value, find_pseudo_items(weighting)

        return resample_blocks(
            blocks,
            np.full(settings.n_resamples, self.unit_count),
            evaluate,
            seed=[settings.seed, *settings.stream],
            sum_count=model.sum_count,
            batch_size=model.batch_size,
        )

    def _draw_by_partition(
        self, model: Model, pseudo_blocks: list[Block], settings: IntervalSettings
    ) -> list[_Batch]:
        """One multinomial divides each resample among the partitions and the pseudo-items."""
        seed = [settings.seed, *settings.stream]
        sizes = np.r_[self._unit_counts, sum(b.multiplicities.sum() for b in pseudo_blocks)]
        proportions, pseudo_index = sizes / sizes.sum(), len(sizes) - 1
        generator = np.random.default_rng(seed)
        draw_counts = generator.multinomial(self.unit_count, proportions, settings.n_resamples).T
        find_pseudo_items = _create_pseudo_item_finder(pseudo_blocks, 0)

        def evaluate_pass(replicates: slice) -> _Batch:
            def resample(index: int, blocks: list[Block], evaluate: Any) -> list[Array]:
                if not blocks:
                    return []
                batches = resample_blocks(
                    blocks,
                    draw_counts[index, replicates],
                    evaluate,
                    seed=[*seed, index + 1, replicates.start],
                    sum_count=model.sum_count,
                    proportion=proportions[index],
                )
                return list(_concatenate_batches(batches))

            def sum_partitions(function: StatisticsFunction) -> list[Array]:
                def compute_sums(weighting: Weighting) -> list[Array]:
                    return weighting.compute_sums(function)

                sums = self._partitions.map(lambda i, p: resample(i, p.blocks, compute_sums))
                return add_sums(
                    [add_sums(sums), resample(pseudo_index, pseudo_blocks, compute_sums)]
                )

            weighting: Any = SummedWeighting(sum_partitions, True)
            masks = resample(pseudo_index, pseudo_blocks, lambda w: [find_pseudo_items(w)])
            return _create_batch(model.evaluate(weighting), masks[0] if masks else _NO_MASKS)

        pass_size = max(_MAX_PARTITION_SUM_COUNT // model.sum_count, 16)
        return list(map(evaluate_pass, split_range(settings.n_resamples, pass_size)))


def _concatenate_batches(batches: Sequence[Sequence[Array]]) -> Sequence[Array]:
    if len(batches) == 1:
        return batches[0]
    return [np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True)]


def _create_pseudo_item_finder(
    pseudo_blocks: list[Block], block_index: int
) -> Callable[[BlockWeighting], BoolArray]:
    """Return a function that gives the two masks of ``Replicates``, as rows."""
    if not pseudo_blocks:
        return lambda _: _NO_MASKS
    is_split = find_split_items(pseudo_blocks[0].patterns)
    return lambda weighting: _find_pseudo_items(weighting.get_draws(block_index), is_split)


def _find_pseudo_items(draws: Array, is_split: BoolArray) -> BoolArray:
    return np.array([draws.any(axis=0), draws[is_split].any(axis=0)])


def _create_batch(terms: Terms, masks: BoolArray) -> _Batch:
    return terms.value, np.empty(0) if terms.unsmoothed is None else terms.unsmoothed, masks
