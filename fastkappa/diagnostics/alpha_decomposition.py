"""The sums behind α, from which α without an item or a rater follows by subtraction."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastkappa._typing import FloatArray
from fastkappa.coefficients.algorithms.ranks import create_midrank_scale
from fastkappa.coefficients.alpha import KRIPPENDORFF_ALPHA, compute_alpha_terms
from fastkappa.coefficients.distances.base import Distance
from fastkappa.coefficients.distances.registry import (
    check_period,
    create_level_distance,
)
from fastkappa.coefficients.distances.standard import IntervalDistance
from fastkappa.coefficients.model import is_one_of
from fastkappa.coefficients.selection import select_patterns
from fastkappa.coefficients.statistics import contract_statistic
from fastkappa.inference.blocks import split_into_blocks
from fastkappa.inference.weighting import ObservedWeighting
from fastkappa.kernels.jit import as_kernel_array
from fastkappa.ratings.encoded import EncodedRatings
from fastkappa.ratings.patterns import Patterns, collect_item_patterns


class AlphaDecomposition:
    """α's sums of the distance δ, and each pattern's and label's contribution to them.

    At the ordinal level the labels are replaced by their midranks in the whole data.

    Attributes
    ----------
    all_patterns, pattern_indices
        Every pattern, and each item's index among them.
    patterns, is_used
        The patterns that α uses, and their mask in ``all_patterns``.
    label_counts, rating_count
        The weighted number of ratings that α uses, by label and in total.
    within_sums
        For each pattern, Σ δ over its pairs of ratings.
    observed_sum
        Σ ``within_sums`` / (size - 1) over items.
    total_sum, label_sums
        Σ δ over all pairs of ratings, and from each label to every rating.
    alpha
        α of the whole data.
    """

    def __init__(self, ratings: EncodedRatings, level: Any, period: float | None) -> None:
        all_patterns, self.pattern_indices = collect_item_patterns(ratings.codes, ratings.scale)
        self.all_patterns = all_patterns
        patterns = select_patterns(KRIPPENDORFF_ALPHA, all_patterns)
        self.is_used = (all_patterns.sizes > 1) & (all_patterns.weighted_frequency > 0)
        self.label_counts = patterns.count_labels()
        self.rating_count = float(self.label_counts.sum())
        check_period(period, [level])
        self.distance: Distance
        if is_one_of(level, "ordinal"):
            ratings.scale.require_order("The ordinal level")
            patterns = replace(patterns, scale=create_midrank_scale(self.label_counts))
            self.level, self.distance = level, IntervalDistance(patterns)
        else:
            self.level, self.distance = create_level_distance(level, period, patterns)
        self.patterns = patterns
        self.within_sums = self.distance.sum_within(patterns)
        self.observed_sum = float(
            np.einsum("p,p", patterns.weighted_frequency, self.within_sums / (patterns.sizes - 1))
        )
        self.total_sum, self.label_sums = _sum_distances(self.distance, patterns)
        self.alpha = float(
            self.compute_alpha(self.rating_count, self.observed_sum, np.array(self.total_sum))
        )

    @cached_property
    def max_distance(self) -> float:
        return self.distance.max_distance or 1.0

    @cached_property
    def entry_sizes(self) -> FloatArray:
        """For each entry of ``patterns``, its pattern's number of ratings."""
        return self.patterns.repeat_by_entry(self.patterns.sizes)

    @cached_property
    def entry_weights(self) -> FloatArray:
        """For each entry of ``patterns``, its pattern's sampling weight."""
        if self.patterns.weight is None:
            return np.ones(len(self.patterns.labels))
        return self.patterns.repeat_by_entry(self.patterns.weight)

    def compute_chance_distances(self) -> FloatArray:
        """Return the mean δ from each label to every rating, without sampling weights."""
        if self.patterns.weight is None:
            return self.label_sums / self.rating_count
        patterns = replace(self.patterns, weight=None)
        return _sum_distances(self.distance, patterns)[1] / patterns.size_summary.n_ratings

    def compute_alpha(
        self, rating_count: Any, observed_sum: Any, total_sum: FloatArray
    ) -> FloatArray:
        """Compute α from sums that were reduced by subtraction, treating rounding residue as 0."""
        is_defined = (total_sum > 1e-12 * self.total_sum) & (rating_count > 1.5)
        sums = rating_count, np.maximum(observed_sum, 0), np.where(is_defined, total_sum, 0)
        n, within, overall = (as_kernel_array(x, float).ravel() for x in np.broadcast_arrays(*sums))
        return compute_alpha_terms(n, within, overall, 1).value.reshape(np.shape(is_defined))


def _sum_distances(distance: Distance, patterns: Patterns) -> tuple[float, FloatArray]:
    """Return Σ δ over all pairs of ratings, and Σ δ from each label to every rating."""
    observed = ObservedWeighting(split_into_blocks(patterns))
    (features,) = observed.compute_sums(lambda block: [distance.compute_features(block)])
    total_sum = float(distance.sum_between(features, features)[0])
    gradient = distance.apply_matrix(features[:, 0])
    label_sums = [
        contract_statistic(distance.compute_features(block.patterns), gradient)
        for block in split_into_blocks(Patterns.from_each_label(patterns.scale))
    ]
    return total_sum, np.concatenate(label_sums)
