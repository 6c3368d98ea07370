"""What a coefficient supplies to the estimator.

A coefficient states the statistics of one item, and a formula from their sums to its value. The
value, bootstrap, jackknife, groups, clusters and sampling weights then differ only in how a
``Weighting`` weights those sums.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from fastkappa._typing import Array, FloatArray
from fastkappa.coefficients.deletion import DeletionEffects
from fastkappa.coefficients.statistics import Statistic, Weighting, contract_statistic
from fastkappa.messages import Note
from fastkappa.ratings.partitions import PartitionedPatterns
from fastkappa.ratings.patterns import Patterns, SizeSummary
from fastkappa.ratings.rater_cells import RaterCells
from fastkappa.validation import check_choice

type VarianceMethod = Literal["delta_t", "delta_z", "jackknife_fisher", "jackknife", "closed_form"]
type PartitionSupport = Literal["any_scale", "shared_scale"] | None


class CoefficientOptions(NamedTuple):
    """The options that select a variant of a coefficient."""

    level: Any = None
    period: float | None = None
    weights: Any = None
    form: str | None = None
    single_rating_items: str | None = None


class FitContext(NamedTuple):
    """Everything that a model may depend on.

    Attributes
    ----------
    patterns
        The patterns that the coefficient uses or, if ``is_partitioned``, a sample of them.
    observed
        The weighting in which each of those items, in every partition, counts once.
    totals
        The sizes of those items, over every partition.
    pseudo_items
        The smoothed interval's patterns, which replicates may contain though the data does not.
    has_shared_scale
        Whether every partition's label codes index ``patterns.scale``.
    """

    patterns: Patterns
    options: CoefficientOptions
    observed: Weighting
    totals: SizeSummary
    pseudo_items: Patterns | None = None
    is_partitioned: bool = False
    has_shared_scale: bool = True


class Terms(NamedTuple):
    """A formula's result, with a last axis that runs over replicates.

    Attributes
    ----------
    value
        For a model with several outputs, it has a row for each.
    observed, chance
        The two disagreements, if the value is ``1 - observed / chance``.
    max_distance
        The disagreement of the two most distant labels.
    unsmoothed
        The value without the variation that the model drew from ``Weighting.generator``, if any.
    auxiliary
        Intermediate results that ``Model.describe`` needs.
    """

    value: Array
    observed: Array | None = None
    chance: Array | None = None
    max_distance: Any = 1.0
    unsmoothed: Array | None = None
    auxiliary: Any = None


class Description(NamedTuple):
    """Figures that are reported beside the value, and notes on the method."""

    details: dict[str, Any]
    notes: Sequence[Note] = ()


class ConfidenceInterval(NamedTuple):
    low: float
    high: float
    se: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A coefficient, fitted to one sample. It is immutable, so threads and replicates can share it.

    Attributes
    ----------
    level
        How labels are compared, in one word.
    sum_count
        About how many sums a replicate needs.
    batch_size
        How many replicates to evaluate at once, if not as many as ``sum_count`` allows.
    is_costly
        Whether replicates cost so much that a large sample should try those of ``linearize``.
    product_count
        How many multiplications by a matrix's elements the formula may need for a replicate.
    variance_method
        The source of the analytic interval, if there is one. "delta_t" is the delta method with a
        small-sample correction and t, and "delta_z" the same with neither; both call
        ``linearize``. "closed_form" calls ``compute_interval``.
    is_contrast
        Whether the value is a difference, and not a ratio of variances.
    value_range
        The bounds of an interval that is computed from a variance.
    """

    level: str = "nominal"
    sum_count: int = 1
    batch_size: int | None = None
    is_costly: bool = False
    product_count: int = 0

    variance_method: ClassVar[VarianceMethod | None] = None
    is_contrast: ClassVar[bool] = False
    value_range: ClassVar[tuple[float, float]] = -1.0, 1.0
    undefined_reason: ClassVar[str] = (
        "all the ratings have one label, so agreement by chance is certain"
    )

    def compute_statistics(self, patterns: Patterns) -> Sequence[Statistic]:
        raise NotImplementedError

    def apply_formula(self, *sums: Array) -> Terms:
        raise NotImplementedError

    def evaluate(self, weighting: Weighting) -> Terms:
        return self.apply_formula(*weighting.compute_sums(self.compute_statistics))

    def describe(self, context: FitContext, terms: Terms) -> Description:
        """Return the details and notes for ``terms``, the result on ``context.observed``."""
        return Description({})

    def compute_gradient(self, *sums: Array) -> Sequence[FloatArray]:
        """Return the formula's derivative in each sum."""
        raise NotImplementedError

    def get_observed_sums(self, observed: Weighting) -> list[Array]:
        """Return the sample's sums, without the axis of replicates."""
        return [sums[..., 0] for sums in observed.compute_sums(self.compute_statistics)]

    def linearize(self, observed: Weighting) -> Callable[[Patterns], FloatArray]:
        """Return a function that gives each pattern's influence, with a row for each output."""
        gradient = self.compute_gradient(*self.get_observed_sums(observed))

        def compute_influence(patterns: Patterns) -> FloatArray:
            terms = map(
                contract_statistic, self.compute_statistics(patterns), gradient, strict=True
            )
            return np.sum(list(terms), axis=0)[None]

        return compute_influence

    def linearize_deletion(self, context: FitContext) -> Callable[[Patterns], DeletionEffects]:
        """Return a function that gives the effect of deleting a rating from pooled patterns.

        If the model is nominal and ``supports_group_sums``, the patterns may have groups.
        """
        raise NotImplementedError

    def get_group_sums(self, context: FitContext) -> list[Array]:
        """Return the sample's sums, with a last axis over its groups if it has any."""
        if context.patterns.group is None:
            return self.get_observed_sums(context.observed)
        return context.observed.compute_sums(self.compute_statistics)

    def get_averaged_count(self, totals: SizeSummary) -> float:
        """Return the k for which (1 + (k - 1) value) / (1 - value) is a ratio of mean squares."""
        return totals.n_ratings / totals.n_items

    def compute_interval(self, confidence_level: float) -> ConfidenceInterval:
        raise NotImplementedError


class SmoothingPlan(NamedTuple):
    """What the smoothed interval does beyond taking percentiles. docs/intervals.md has the reasons.

    Attributes
    ----------
    is_ordered
        Whether the upper limit also covers the replicates that drew no split pseudo-item.
    expands_tails
        Whether the percentiles widen as from z to t.
    uses_jackknife, uses_normal_theory
        Whether the interval also covers the jackknife's t interval, and the F interval.
    tail_sign
        The direction in which the value would move if a small sample gained its missing tail.
    """

    pseudo_items: Patterns | None = None
    is_ordered: bool = False
    expands_tails: bool = False
    uses_jackknife: bool = False
    uses_normal_theory: bool = False
    tail_sign: Literal[-1, 1] = 1


class RaterSurrogate(NamedTuple):
    """A coefficient that pools raters, and that leaving one out changes as it does the original.

    Attributes
    ----------
    get_slope
        From the original's ``Estimate`` to its derivative in the surrogate.
    relabel
        From the original's patterns to the surrogate's ratings, if those are not the same.
    is_in_item_interval
        Whether the original's smoothed and analytic intervals treat raters as random already.
    """

    coefficient: Coefficient
    options: CoefficientOptions
    get_slope: Callable[[Any], float] = lambda _: 1.0
    relabel: Callable[[Patterns], RaterCells] | None = None
    is_in_item_interval: bool = False


@dataclass(frozen=True)
class Coefficient:
    """A coefficient's name, the ratings that it needs, and how to fit its model.

    Attributes
    ----------
    items
        Which it uses: all "rated" items, those "paired" with a second rating, or those that are
        "complete", with a rating from every rater.
    needs_raters
        Whether it matters who gave which label.
    alternative_without_raters, alternative
        What to use instead where raters are unknown, and where the design is unsuitable.
    supports_group_sums
        Whether one model can serve every group, because labels that a group lacks have no effect.
    get_partition_support
        Whether a model that was fitted to a sample of the patterns can sum other partitions: those
        on "any_scale", only those on a "shared_scale", or none.
    variant_option
        The field of ``CoefficientOptions`` that selects among its variants, if it has any.
    is_chance_corrected
        Whether 0 is what chance would give, and 1 is perfect agreement.
    takes_single_rating_items
        Whether ``single_rating_items="keep"`` changes ``items`` from "paired" to "rated".
    is_variance_ratio
        Whether, on scores, it is 1 less the ratio of the variance within items to the total.
    plan_smoothing
        What the smoothed interval adds, if not what ``inference.smoothing`` would.
    get_rater_surrogate
        How to find the raters' variance, or None if the coefficient treats raters as fixed.
    """

    name: str
    title: str
    fit: Callable[[FitContext], Model]
    items: Literal["rated", "paired", "complete"] = "rated"
    needs_raters: Callable[[CoefficientOptions], bool] = lambda _: False
    needs_two_raters: bool = False
    alternative_without_raters: str = "fleiss_kappa"
    alternative: str = ""
    supports_group_sums: Callable[[CoefficientOptions], bool] = lambda _: False
    get_partition_support: Callable[[CoefficientOptions], PartitionSupport] = lambda _: None
    variant_option: Literal["level", "weights", "form"] | None = "weights"
    is_chance_corrected: bool = True
    takes_single_rating_items: bool = False
    is_variance_ratio: Callable[[CoefficientOptions], bool] = lambda _: False
    plan_smoothing: Callable[[Patterns], SmoothingPlan] | None = None
    get_rater_surrogate: Callable[[Coefficient, CoefficientOptions], RaterSurrogate | None] = (
        RaterSurrogate
    )

    def select_variant(self, options: CoefficientOptions) -> Coefficient:
        """Return the coefficient with the ``items`` that ``options`` ask for."""
        if options.single_rating_items in (None, "drop"):
            return self
        check_choice("single_rating_items", options.single_rating_items, ["drop", "keep"])
        return replace(self, items="rated") if self.takes_single_rating_items else self

    def supports_partitions(self, options: CoefficientOptions, data: PartitionedPatterns) -> bool:
        """Return whether it can be computed from ``data``, wherever that is."""
        if len(data.partitions) == 1:  # The whole estimate is then computed in that partition.
            return True
        support = self.get_partition_support(options)
        return support == "any_scale" or (support == "shared_scale" and data.has_shared_scale)

    def is_nominal(self, options: CoefficientOptions) -> bool:
        """Return whether all different labels are equally distant."""
        if self.variant_option == "level":
            return options.level is None or is_one_of(options.level, "nominal")
        return self.variant_option == "weights" and options.weights is None


def is_one_of(option: Any, *names: str) -> bool:
    """Return whether ``option``, which may also be a matrix or a function, is one of ``names``."""
    return isinstance(option, str) and option in names
