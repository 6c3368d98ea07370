"""Coefficients of the form (p_a - p_e) / (1 - p_e) that pool the raters.

They follow Gwet (2014), "Handbook of Inter-Rater Reliability", which allows any number of ratings
per item. In terms of disagreement each is 1 - D_o / D_e, where D_o is the mean, over items with
m ≥ 2 ratings, of Σ_pairs δ / (m (m - 1)). They differ only in D_e. Gwet also counts items with one
rating in D_e, which here is the option ``single_rating_items="keep"``.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from fastkappa._typing import Array
from fastkappa.coefficients.deletion import (
    DeletionEffects,
    compute_deletion_changes,
    compute_entry_scores,
    get_entry_groups,
)
from fastkappa.coefficients.distances.base import Distance, compute_mean_distance
from fastkappa.coefficients.distances.registry import create_weights_distance
from fastkappa.coefficients.distances.standard import NominalDistance
from fastkappa.coefficients.model import (
    Coefficient,
    CoefficientOptions,
    FitContext,
    Model,
    PartitionSupport,
    RaterSurrogate,
    Terms,
    VarianceMethod,
    is_one_of,
)
from fastkappa.coefficients.statistics import (
    SparseStatistic,
    Statistic,
    divide_or_nan,
)
from fastkappa.ratings.patterns import Patterns


@dataclass(frozen=True, eq=False, kw_only=True)
class Kappa(Model):
    """Subclasses give the statistics behind D_e, D_e itself, and its gradient."""

    distance: Distance

    variance_method: ClassVar[VarianceMethod] = "delta_t"

    def compute_chance_statistics(self, patterns: Patterns) -> Sequence[Statistic]:
        return ()

    def compute_chance(self, *sums: Array) -> Any:
        raise NotImplementedError

    def compute_chance_gradient(self, *sums: Array) -> Sequence[Array]:
        return ()

    def compute_disagreement(self, patterns: Patterns) -> Array:
        m = patterns.sizes
        return self.distance.sum_within(patterns) / np.maximum(m * (m - 1), 1)

    def compute_statistics(self, patterns: Patterns) -> Sequence[Statistic]:
        observed = np.array([patterns.sizes > 1, self.compute_disagreement(patterns)])
        return observed, *self.compute_chance_statistics(patterns)

    def apply_formula(self, *sums: Array) -> Terms:
        (paired_count, disagreement), *chance_sums = sums
        observed = divide_or_nan(disagreement, paired_count)
        chance = self.compute_chance(*chance_sums) + 0 * observed
        value = 1 - divide_or_nan(observed, chance)
        return Terms(value, observed, chance, self.distance.max_distance)

    def compute_gradient(self, *sums: Array) -> Sequence[Array]:
        (paired_count, disagreement), *chance_sums = sums
        observed, chance = disagreement / paired_count, self.compute_chance(*chance_sums)
        d_observed = np.array([observed, -np.ones_like(observed)]) / (paired_count * chance)
        d_chance = self.compute_chance_gradient(*chance_sums)
        return d_observed, *(observed / chance * (d / chance) for d in d_chance)

    def linearize_deletion(self, context: FitContext) -> Callable[[Patterns], DeletionEffects]:
        sums = self.get_group_sums(context)
        (d_paired, d_disagreement), *d_chance = self.compute_gradient(*sums)
        min_size = 1 if context.options.single_rating_items == "keep" else 2

        def compute_influence(m: Array, within: Array, score_sums: Array, groups: Any) -> Array:
            disagreement = within / np.maximum(m * (m - 1), 1)
            observed = d_paired[groups] * (m > 1) + d_disagreement[groups] * disagreement
            return observed + (m >= min_size) * score_sums / np.maximum(m, 1)

        def delete_rating(patterns: Patterns) -> DeletionEffects:
            statistics = self.compute_chance_statistics(patterns.split_entries())
            groups = get_entry_groups(patterns)
            terms = map(
                partial(compute_entry_scores, groups=groups), statistics, d_chance, strict=True
            )
            scores = sum(terms, np.zeros(len(patterns.labels)))
            changes = compute_deletion_changes(patterns, self.distance, scores, compute_influence)
            return DeletionEffects(
                changes, patterns.repeat_by_entry(patterns.sizes == 2) / sums[0][0][groups]
            )

        return delete_rating


class PercentAgreement(Kappa):
    """p_a itself, as if p_e were 0."""

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        level, distance = create_weights_distance(context)
        return cls(level=level, distance=distance)

    def compute_chance(self, *sums: Array) -> float:
        return self.distance.max_distance


def _count_labels(patterns: Patterns) -> tuple[Statistic]:
    return (NominalDistance(len(patterns.scale)).compute_features(patterns),)


def _divide_by_size(patterns: Patterns, features: Statistic) -> Statistic:
    """Return the features per rating, so that every item has the same weight."""
    if isinstance(features, SparseStatistic):
        sizes = np.repeat(patterns.sizes, np.diff(features.offsets))
        return features._replace(values=features.values / sizes)
    return features / patterns.sizes


class FleissKappa(Kappa):
    """D_e = Σ πₐ π_b δ(a, b), where π is the mean over items of each label's proportion."""

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        level, distance = create_weights_distance(context)
        return cls(
            level=level,
            sum_count=distance.feature_count,
            batch_size=distance.batch_size,
            is_costly=distance.is_costly,
            distance=distance,
        )

    def compute_chance_statistics(self, patterns: Patterns) -> Sequence[Statistic]:
        return (_divide_by_size(patterns, self.distance.compute_features(patterns)),)

    def compute_chance(self, *sums: Array) -> Array:
        n, between = self.distance.count_and_sum_between(sums[0], sums[0])
        return divide_or_nan(between, n**2)

    def compute_chance_gradient(self, *sums: Array) -> Sequence[Array]:
        (x,) = sums
        n, d_n = self.distance.count_ratings(x), self.distance.get_count_gradient()
        d_count = np.multiply.outer(d_n, self.compute_chance(x))
        return (2 * (self.distance.apply_matrix(x) / n - d_count) / n,)


class ScottPi(FleissKappa):
    """Fleiss' κ for two raters (Scott, 1955), with the same large-sample variance as Cohen's κ."""

    variance_method = "delta_z"


@dataclass(frozen=True, eq=False, kw_only=True)
class BrennanPrediger(Kappa):
    """D_e is the mean δ over all q² pairs of categories."""

    category_count: int
    mean_distance: float
    max_distance: float

    undefined_reason = "the scale has one category"

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        level, distance = create_weights_distance(context)
        scale = context.patterns.scale
        codes = np.arange(len(scale), dtype=np.int32)
        if not scale.is_declared and level != "matrix":  # Items left out bring no category.
            (counts,) = context.observed.compute_sums(_count_labels)
            codes = codes[counts[:, 0] > 0]
        max_distance = distance.max_distance
        if len(codes) < len(scale) and level != "nominal":
            rows = codes if level == "circular" else codes[:1]  # Otherwise the ends are furthest.
            max_distance = max(float(distance(np.full_like(codes, r), codes).max()) for r in rows)
        return cls(
            level=level,
            sum_count=max(len(scale), distance.feature_count),
            distance=distance,
            category_count=len(codes),
            max_distance=max_distance,
            mean_distance=compute_mean_distance(distance, scale, codes),
        )

    def compute_chance(self, *sums: Array) -> Any:
        return self.mean_distance


class GwetAc(BrennanPrediger):
    """p_e = T_w / (q (q - 1)) Σ π (1 - π), where T_w is the sum of all the weights."""

    @property
    def chance_factor(self) -> float:
        """T_w / (q (q - 1)), in units of δ."""
        q = self.category_count
        return (self.max_distance - self.mean_distance) * q / (q - 1) if q > 1 else np.nan

    def compute_chance_statistics(self, patterns: Patterns) -> Sequence[Statistic]:
        return (_divide_by_size(patterns, *_count_labels(patterns)),)

    def compute_chance(self, *sums: Array) -> Array:
        pi = divide_or_nan(sums[0], sums[0].sum(axis=0))
        diversity = NominalDistance(self.category_count).sum_between(pi, pi)
        return self.max_distance - self.chance_factor * diversity

    def compute_chance_gradient(self, *sums: Array) -> Sequence[Array]:
        pi = sums[0] / sums[0].sum()
        return (2 * self.chance_factor * (pi - pi @ pi) / sums[0].sum(),)


def is_quadratic(options: CoefficientOptions) -> bool:
    return is_one_of(options.weights, "quadratic")


def get_fleiss_surrogate(_: Coefficient, options: CoefficientOptions) -> RaterSurrogate:
    """With many raters, keeping their marginals apart changes little, so Fleiss' κ stands in."""
    return RaterSurrogate(FLEISS_KAPPA, options)


def _is_unweighted(options: CoefficientOptions) -> bool:
    return options.weights is None


def _get_partition_support(options: CoefficientOptions) -> PartitionSupport:
    return "any_scale" if is_one_of(options.weights, "quadratic", "ratio") else "shared_scale"


PERCENT_AGREEMENT = Coefficient(
    "percent_agreement",
    "Raw agreement",
    PercentAgreement.fit,
    items="paired",
    takes_single_rating_items=True,
    supports_group_sums=_is_unweighted,
    get_partition_support=lambda options: (
        "any_scale" if _is_unweighted(options) else _get_partition_support(options)
    ),
    is_chance_corrected=False,
)
FLEISS_KAPPA = Coefficient(
    "fleiss_kappa",
    "Fleiss' κ",
    FleissKappa.fit,
    items="paired",
    takes_single_rating_items=True,
    is_variance_ratio=is_quadratic,
    supports_group_sums=_is_unweighted,
    get_partition_support=_get_partition_support,
)
SCOTT_PI = Coefficient(
    "scott_pi",
    "Scott's π",
    ScottPi.fit,
    items="complete",
    needs_two_raters=True,
    alternative="fleiss_kappa",
    is_variance_ratio=is_quadratic,
    get_rater_surrogate=get_fleiss_surrogate,
    get_partition_support=_get_partition_support,
)
BRENNAN_PREDIGER = Coefficient(
    "brennan_prediger",
    "Brennan-Prediger",
    BrennanPrediger.fit,
    items="paired",
    takes_single_rating_items=True,
    get_partition_support=lambda _: "shared_scale",
)
GWET_AC = Coefficient(
    "gwet_ac",
    "Gwet's AC",
    GwetAc.fit,
    items="paired",
    takes_single_rating_items=True,
    get_partition_support=lambda _: "shared_scale",
)
