"""The first-order change in a coefficient when one rating is deleted.

Summed over a rater's ratings, it is the change when that rater is left out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastkappa._typing import FloatArray
from fastkappa.coefficients.distances.base import Distance
from fastkappa.coefficients.statistics import SparseStatistic, Statistic, contract_statistic
from fastkappa.ratings.patterns import Patterns

# An item's influence on the value, from its number of ratings, Σ δ within it, Σ of its scores, and
# the index of its group's element in a gradient.
type ItemInfluence = Callable[[FloatArray, FloatArray, FloatArray, Any], FloatArray]


class DeletionEffects(NamedTuple):
    """What deleting one rating of each entry does, for a sampling weight of 1.

    Attributes
    ----------
    changes
        The change in each output (rows), for each entry (columns).
    leverages
        The proportion of the formula's denominator that is lost.
    """

    changes: FloatArray
    leverages: FloatArray


def compute_deletion_changes(
    patterns: Patterns, distance: Distance, scores: FloatArray, compute_influence: ItemInfluence
) -> FloatArray:
    """Return the change for each entry, whose label adds ``scores`` to its item's sum of them."""
    to_others = distance.sum_to_others(patterns)
    item_sums = (
        patterns.sizes,
        patterns.sum_by_pattern(to_others * patterns.counts),
        patterns.sum_by_pattern(scores * patterns.counts),
    )
    m, within, score_sums = map(patterns.repeat_by_entry, item_sums)
    within, groups = np.maximum(within - 2 * to_others, 0), get_entry_groups(patterns)
    after = compute_influence(m - 1, within, score_sums - scores, groups)
    before = compute_influence(*item_sums, ... if patterns.group is None else patterns.group)
    return (after - patterns.repeat_by_entry(before))[None]


def get_entry_groups(patterns: Patterns) -> Any:
    """Return each entry's index in an array by group or, without groups, the index of a scalar."""
    return ... if patterns.group is None else patterns.repeat_by_entry(patterns.group)


def compute_entry_scores(statistic: Statistic, gradient: FloatArray, groups: Any) -> FloatArray:
    """Return each entry's dot product of its statistics with its group's column of ``gradient``."""
    if groups is ...:
        return contract_statistic(statistic, gradient)
    assert isinstance(statistic, SparseStatistic)
    rows = statistic.rows * np.int64(gradient.shape[1]) + groups.repeat(np.diff(statistic.offsets))
    return contract_statistic(statistic._replace(rows=rows), gradient.ravel())
