"""Replicates of a costly model on a large sample, from each unit's influence on the value.

To first order, a replicate is the value plus the influences of the units that it drew. A few pilot
replicates are computed both that way and exactly, and the first-order form is used only if the two
agree. Units of nearly equal influence are then drawn together, so a replicate's cost is constant.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from fastkappa._typing import FloatArray, IntArray
from fastkappa.coefficients.algorithms.ranks import RankModel
from fastkappa.coefficients.model import Model
from fastkappa.coefficients.statistics import Weighting
from fastkappa.inference.blocks import Block
from fastkappa.inference.bootstrap import resample_blocks
from fastkappa.inference.settings import IntervalSettings
from fastkappa.inference.weighting import BlockWeighting
from fastkappa.ratings.patterns import Patterns
from fastkappa.threads import ExecutionContext, get_thread_count, run_tasks, split_range

# Patterns, entries and sums. With fewer in all, exact replicates take little time.
MIN_TERM_COUNT = 24_000

# Each stage's replicates, and the proportion of the tolerance that they must meet. An error of
# twice the tolerance passes either stage less than once in a hundred samples.
_PILOT_STAGES = ((4, 0.25), (8, 1.0))
# In standard errors. An error of this size moves a 95% limit by at most about 0.1 of them, and the
# Monte Carlo error of a limit from 2,000 replicates is 0.06.
_MAX_RELATIVE_ERROR = 0.05
_MAX_PILOT_SUM_COUNT = 1 << 21  # In one batch.
_MAX_CONCURRENT_SUM_COUNT = 1 << 25
_BIN_COUNT = 64
_BATCH_SIZE = 1 << 14


class LinearizedReplicates(NamedTuple):
    """Replicates with and without their pseudo-items, and a row of draws for each pseudo-item."""

    values: FloatArray
    unsmoothed: FloatArray
    pseudo_draws: IntArray


def draw_linearized_replicates(
    model: Model,
    observed: Weighting,
    blocks: list[Block],
    pseudo_blocks: list[Block],
    settings: IntervalSettings,
) -> Iterator[LinearizedReplicates] | None:
    """Return batches of first-order replicates of one output, or None if they are inaccurate."""
    influences = compute_influences(model, observed, blocks + pseudo_blocks)
    if not all(np.isfinite(values).all() for values in influences):
        return None
    sizes, means, variances = _summarize_bins(blocks, influences[: len(blocks)])
    unit_count, seed = int(sizes.sum()), [settings.seed, *settings.stream]
    # The influences add up to zero. The constant is for a standard error of zero.
    tolerance = _MAX_RELATIVE_ERROR * np.sqrt(sizes @ (means**2 + variances)) + 1e-14
    errors = np.empty(0)
    for replicate_count, proportion in _PILOT_STAGES:
        sample_sizes, pilot_seed = np.full(replicate_count, unit_count), [*seed, replicate_count]
        stage = _run_pilot(model, blocks + pseudo_blocks, influences, sample_sizes, pilot_seed)
        errors = np.append(errors, stage)
        if errors.std(ddof=1) <= proportion * tolerance:
            break
    else:
        return None
    center = errors.mean()  # The value, plus the bootstrap's bias.

    bin_count, generator = len(sizes), np.random.default_rng(seed)
    sizes = np.concatenate([sizes, *(block.multiplicities for block in pseudo_blocks)])
    pseudo_influences = np.concatenate([np.empty(0), *influences[len(blocks) :]])

    def draw_batch(batch: slice) -> LinearizedReplicates:
        draws = generator.multinomial(unit_count, sizes / sizes.sum(), batch.stop - batch.start)
        bin_draws, pseudo_draws = draws[:, :bin_count], draws[:, bin_count:]
        # What a bin's draws add beyond its mean is a sum of many small terms, so it is normal.
        deviations = np.sqrt((bin_draws * variances).sum(axis=1))
        unsmoothed = generator.normal(center + (bin_draws * means).sum(axis=1), deviations)
        values = unsmoothed + (pseudo_draws * pseudo_influences).sum(axis=1)
        # The error of the center could carry a replicate past the greatest possible value.
        values, unsmoothed = np.minimum([values, unsmoothed], model.value_range[1])
        return LinearizedReplicates(values, unsmoothed, pseudo_draws.T)

    return map(draw_batch, split_range(settings.n_resamples, _BATCH_SIZE))


def compute_influences(
    model: Model, observed: Weighting, blocks: Sequence[Block]
) -> list[FloatArray]:
    """Return the influence of each block's units. The model's tables are freed on return."""
    with np.errstate(divide="ignore", invalid="ignore"):
        influences = model.compute_influences(observed) if isinstance(model, RankModel) else None
        if influences is None:
            compute_influence = model.linearize(observed)

    def compute_unit_influences(block: Block) -> FloatArray:
        return cast(FloatArray, block.compute_statistics(lambda p: [compute_influence(p)])[0])[0]

    if influences is None:
        return run_tasks(compute_unit_influences, blocks)
    start = 0

    def take_influences(patterns: Patterns) -> list[FloatArray]:
        nonlocal start
        start += len(patterns)
        return [influences[start - len(patterns) : start]]

    return [cast(FloatArray, block.compute_statistics(take_influences)[0]) for block in blocks]


def _summarize_bins(blocks: Sequence[Block], influences: Sequence[FloatArray]) -> FloatArray:
    """Return the number of units in each bin that has any, and their mean and variance.

    The bins have equal widths, so an outlier has a bin of its own and keeps its skewness.
    """
    low, high = float(min(map(np.min, influences))), float(max(map(np.max, influences)))
    width = (high - low) / (_BIN_COUNT - 1) or 1.0
    sums = np.zeros((3, _BIN_COUNT))
    for block, values in zip(blocks, influences, strict=True):
        positions = np.subtract(values, low, dtype=float) / width
        bins, terms = positions.astype(np.intp), block.multiplicities * 1.0
        positions -= bins
        for row in sums:
            row += np.bincount(bins, terms, _BIN_COUNT)
            terms *= positions
    used_bins = np.flatnonzero(sums[0])
    sizes, totals, squares = sums[:, used_bins]
    means = totals / sizes
    variances = np.maximum(squares / sizes - means**2, 0)
    return np.array([sizes, low + (used_bins + means) * width, variances * width**2])


def _run_pilot(
    model: Model,
    blocks: Sequence[Block],
    influences: Sequence[FloatArray],
    sample_sizes: IntArray,
    seed: Sequence[int],
) -> FloatArray:
    """Return some exact replicates, each less the influences of the units that it drew."""

    def evaluate(weighting: BlockWeighting) -> FloatArray:
        weighting.is_resampled, weighting.generator = False, None
        first_order = sum(
            np.einsum("u,ur->r", values, weighting.get_draws(index), dtype=float)
            for index, values in enumerate(influences)
        )
        return model.evaluate(weighting).value - first_order

    # A model that has a batch size may hold the weight of every unit.
    value_count = max(model.sum_count, sum(map(len, influences)) if model.batch_size else 1)
    batch_size = max(_MAX_PILOT_SUM_COUNT // value_count, 1)
    max_thread_count = max(_MAX_CONCURRENT_SUM_COUNT // value_count, 1)
    with ExecutionContext(min(get_thread_count(), max_thread_count)):
        batches = resample_blocks(
            blocks,
            sample_sizes,
            evaluate,
            seed=seed,
            sum_count=model.sum_count,
            batch_size=min(batch_size, len(sample_sizes)),
        )
    return np.concatenate(batches)
