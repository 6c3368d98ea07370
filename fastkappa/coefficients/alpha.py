"""Krippendorff's α = 1 - D_o / D_e (Krippendorff, 2011, "Computing Krippendorff's alpha").

Over the n ratings of items that have m ≥ 2 of them,

    D_o = Σ_items Σ_pairs δ(a, b) / (m - 1) / n
    D_e = Σ_all pairs δ(a, b) / (n (n - 1))
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from fastkappa._typing import Array, FloatArray
from fastkappa.coefficients.algorithms.moments import compute_moments
from fastkappa.coefficients.algorithms.ranks import MidrankModel, convert_to_midranks
from fastkappa.coefficients.deletion import (
    DeletionEffects,
    compute_deletion_changes,
    compute_entry_scores,
    get_entry_groups,
)
from fastkappa.coefficients.distances.base import Distance
from fastkappa.coefficients.distances.ratio import RatioDistance
from fastkappa.coefficients.distances.registry import (
    check_period,
    create_level_distance,
    infer_level,
)
from fastkappa.coefficients.distances.standard import IntervalDistance
from fastkappa.coefficients.model import (
    Coefficient,
    CoefficientOptions,
    FitContext,
    Model,
    PartitionSupport,
    Terms,
    is_one_of,
)
from fastkappa.coefficients.statistics import (
    Statistic,
    Weighting,
)
from fastkappa.kernels.formulas import write_alpha_terms
from fastkappa.ratings.patterns import Patterns, SizeSummary
from fastkappa.ratings.scale import Scale


def compute_alpha_terms(n: Array, within: Array, overall: Array, max_distance: Any) -> Terms:
    """Return α from n and the two double sums of δ, with ``within`` already over m - 1."""
    values, observed, chance = np.empty(len(n)), np.empty(len(n)), np.empty(len(n))
    write_alpha_terms(n, within, overall, values, observed, chance)
    return Terms(values, observed, chance, max_distance)


@dataclass(frozen=True, eq=False, kw_only=True)
class Alpha(Model):
    distance: Distance

    variance_method = "delta_t"

    def compute_statistics(self, patterns: Patterns) -> tuple[Array, Statistic]:
        within, features = self.distance.compute_within_and_features(patterns)
        return within / (patterns.sizes - 1.0), features

    def apply_formula(self, *sums: Array) -> Terms:
        (within, features), distance = sums, self.distance
        n, overall = distance.count_and_sum_between(features, features)
        return compute_alpha_terms(n, within, overall, distance.max_distance)

    def compute_gradient(self, *sums: Array) -> tuple[Array, Array]:
        """Differentiate 1 - n within / overall. α's n - 1 is taken as n, as in Gwet (2014)."""
        (within, features), distance = sums, self.distance
        n, overall = distance.count_and_sum_between(features, features)
        d_n, d_overall = distance.get_count_gradient(), 2 * distance.apply_matrix(features)
        return -n / overall, within / overall * ((n * d_overall / overall).T - d_n).T

    def linearize_deletion(self, context: FitContext) -> Callable[[Patterns], DeletionEffects]:
        gradient = self.compute_gradient(*self.get_group_sums(context))
        return partial(self.delete_rating, gradient, context.totals, None)

    def delete_rating(
        self,
        gradient: tuple[Array, Array],
        totals: SizeSummary,
        label_scores: FloatArray | None,
        patterns: Patterns,
    ) -> DeletionEffects:
        """``label_scores`` is any further influence of one rating with each label."""

        def compute_influence(m: Array, within: Array, score_sums: Array, groups: Any) -> Array:
            return (m > 1) * (gradient[0][groups] * within / np.maximum(m - 1, 1) + score_sums)

        features = self.distance.compute_features(patterns.split_entries())
        groups = get_entry_groups(patterns)
        scores = compute_entry_scores(features, gradient[1], groups) / patterns.counts
        scores += 0 if label_scores is None else label_scores[patterns.labels]
        changes = compute_deletion_changes(patterns, self.distance, scores, compute_influence)
        lost_counts = patterns.repeat_by_entry(1 + (patterns.sizes == 2))
        return DeletionEffects(changes, lost_counts / np.asarray(totals.n_ratings)[groups])


@dataclass(frozen=True, eq=False, kw_only=True)
class PresummedAlpha(Alpha):
    """α with the sums of the weighting ``observed``, which its distance computed by a shortcut."""

    observed: Weighting
    observed_sums: tuple[Array, Array]

    def evaluate(self, weighting: Weighting) -> Terms:
        if weighting is not self.observed:
            return super().evaluate(weighting)
        return self.apply_formula(*(sums[..., None] for sums in self.observed_sums))

    def get_observed_sums(self, observed: Weighting) -> list[Array]:
        return list(self.observed_sums)


class OrdinalAlpha(MidrankModel):
    """δ is the squared difference of midranks, which depend on the sample."""

    purpose = "The ordinal level"

    def evaluate(self, weighting: Weighting) -> Terms:
        (n,), (squares,), within, rank_range = self.ranks.compute_sums(weighting)
        return compute_alpha_terms(n, within, 2 * n * squares, rank_range**2)

    def differentiate(self, squares: FloatArray, differences: float) -> tuple[FloatArray, float]:
        """Differentiate 1 - differences / (2 squares), in which n - 1 is taken as n."""
        return differences / (2 * squares**2), -1 / (2 * squares[0])

    def linearize_deletion(self, context: FitContext) -> Callable[[Patterns], DeletionEffects]:
        """Take interval α on the midranks, and add how each rating shifts the others' ranks."""
        totals = context.patterns.count_labels()
        ranks = totals.copy()
        (squares,), n = convert_to_midranks(ranks[:, None]), totals.sum()
        scale = Scale(ranks, "number")
        patterns = replace(context.patterns, scale=scale)
        interval = Alpha(distance=IntervalDistance(patterns))
        within, features = (
            np.einsum("...p,p->...", statistic, patterns.weighted_frequency)
            for statistic in cast(Any, interval.compute_statistics(patterns))
        )
        m, mean, _ = compute_moments(patterns, ranks[patterns.labels])
        factors = patterns.repeat_by_entry(4 * patterns.weighted_frequency * m / (m - 1))
        deviations = ranks[patterns.labels] - patterns.repeat_by_entry(mean)
        d_within = np.bincount(patterns.labels, factors * patterns.counts * deviations, len(scale))
        d_ranks = (2 * within * totals * ranks / squares - d_within) / (2 * squares)
        # A rating raises the midrank of every higher label by 1, and its own by a half.
        shifts = np.cumsum(d_ranks[::-1])[::-1] - d_ranks / 2
        gradient = interval.compute_gradient(within, features)
        shifts -= shifts @ totals / n
        return lambda p: interval.delete_rating(
            gradient, context.totals, shifts, replace(p, scale=scale)
        )


def fit_alpha(context: FitContext) -> Model:
    scale, (level, period, *_) = context.patterns.scale, context.options
    level = infer_level(scale) if level is None else level
    check_period(period, [level])
    if is_one_of(level, "ordinal"):
        return OrdinalAlpha.fit(context)
    name, distance = create_level_distance(
        level, period, context.patterns, context.has_shared_scale
    )
    create_model: Callable[..., Alpha] = Alpha
    if (
        isinstance(distance, RatioDistance)
        and not context.is_partitioned
        and (sums := distance.sum_sample(context.patterns))
    ):
        create_model = partial(PresummedAlpha, observed=context.observed, observed_sums=sums)
    return create_model(
        level=name,
        sum_count=distance.feature_count,
        batch_size=distance.batch_size,
        is_costly=distance.is_costly,
        product_count=distance.is_pairwise * distance.feature_count**2,
        distance=distance,
    )


def _get_partition_support(options: CoefficientOptions) -> PartitionSupport:
    if is_one_of(options.level, "ordinal"):
        return None
    return "any_scale" if is_one_of(options.level, "interval", "ratio") else "shared_scale"


KRIPPENDORFF_ALPHA = Coefficient(
    "krippendorff_alpha",
    "Krippendorff's α",
    fit_alpha,
    items="paired",
    variant_option="level",
    supports_group_sums=lambda options: is_one_of(options.level, "nominal", "ordinal", "interval"),
    get_partition_support=_get_partition_support,
    is_variance_ratio=lambda options: is_one_of(options.level, "interval", "ratio"),
)
