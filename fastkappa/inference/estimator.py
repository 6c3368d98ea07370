"""From patterns to an ``Estimate`` of each output: the one path that every coefficient takes."""

import math
from functools import partial
from typing import Any

from fastkappa._typing import FloatArray
from fastkappa.coefficients.model import (
    Coefficient,
    CoefficientOptions,
    FitContext,
    Model,
    SmoothingPlan,
)
from fastkappa.coefficients.selection import SelectionCounts
from fastkappa.errors import InputError
from fastkappa.inference.estimate import NO_REPLICATES, Estimate
from fastkappa.inference.interval_methods import (
    check_analytic_support,
    compute_intervals,
)
from fastkappa.inference.sample import Sample
from fastkappa.inference.settings import IntervalSettings
from fastkappa.inference.smoothing import plan_smoothing
from fastkappa.messages import Note, Option
from fastkappa.ratings.encoded import EncodedRatings, RowCounts
from fastkappa.ratings.partitions import MemoryPartition, PartitionedPatterns
from fastkappa.ratings.patterns import Patterns


def get_coefficient_data(
    coefficient: Coefficient, options: CoefficientOptions, ratings: EncodedRatings
) -> PartitionedPatterns:
    """Return the patterns that ``coefficient`` needs, or raise if the ratings lack their raters."""
    if by_rater := coefficient.needs_raters(options):
        name = options.form or coefficient.title
        ratings.require_raters(name, coefficient.alternative_without_raters)
    return ratings.get_partitions(by_rater)


def _check_partition_support(
    coefficient: Coefficient,
    options: CoefficientOptions,
    data: PartitionedPatterns,
    settings: IntervalSettings,
) -> None:
    """Raise, before any pass over the partitions, if the estimate needs them merged."""
    if not coefficient.supports_partitions(options, data):
        variant = getattr(options, coefficient.variant_option or "form")
        name = coefficient.title + (f" ({variant})" if isinstance(variant, str) else "")
        advice = t"round the labels, or use α with {Option('level', 'interval')}"
    elif settings.ci == "bca":
        name, advice = "BCa", t"or use {Option('ci', 'smoothed')}"
    else:
        return
    raise InputError(
        t"{name} does not support partitioned data, and the distinct rating patterns exceed "
        t"{Option('memory_limit')}. Increase that limit, {advice}."
    )


def estimate_coefficient(
    coefficient: Coefficient,
    options: CoefficientOptions,
    data: Patterns | PartitionedPatterns,
    settings: IntervalSettings,
    row_counts: RowCounts | None = None,
) -> Estimate:
    """Estimate a coefficient that has one output, for one group."""
    (estimate,) = estimate_outputs(coefficient, options, data, settings, row_counts)
    return estimate


def estimate_outputs(
    coefficient: Coefficient,
    options: CoefficientOptions,
    data: Patterns | PartitionedPatterns,
    settings: IntervalSettings,
    row_counts: RowCounts | None = None,
) -> list[Estimate]:
    """Estimate each output of a coefficient's model for one group, from one set of replicates."""
    if isinstance(data, Patterns):
        data = PartitionedPatterns.from_patterns(data)
    elif not isinstance(data.partitions, MemoryPartition):
        if len(data.partitions) == 1:  # Where it is stored, an only partition is data in memory.
            estimate = partial(estimate_outputs, coefficient, options)
            (estimates,) = data.partitions.map(lambda _, p: estimate(p, settings, row_counts))
            return estimates
        _check_partition_support(coefficient, options, data, settings)

    coefficient = coefficient.select_variant(options)
    sample = Sample(coefficient, data, is_reused=settings.uses_bootstrap)
    smoothing = plan_smoothing(coefficient, options, sample.patterns, settings)
    return estimate_sample(
        coefficient, options, sample, smoothing, settings, row_counts, data.has_shared_scale
    )


def estimate_sample(
    coefficient: Coefficient,
    options: CoefficientOptions,
    sample: Sample,
    smoothing: SmoothingPlan,
    settings: IntervalSettings,
    row_counts: RowCounts | None = None,
    has_shared_scale: bool = True,
) -> list[Estimate]:
    """Fit the coefficient's model to ``sample``, and estimate each of its outputs."""
    patterns, counts, groups = sample.patterns, sample.counts, sample.output_groups
    context = FitContext(
        patterns,
        options,
        sample.observed,
        sample.totals,
        smoothing.pseudo_items,
        sample.is_partitioned,
        has_shared_scale,
    )
    model = coefficient.fit(context)
    if settings.ci == "analytic":
        check_analytic_support(coefficient, model, patterns)
    terms = model.evaluate(sample.observed)
    description = model.describe(context, terms)
    values = [v if math.isfinite(v) else math.nan for v in terms.value.ravel().tolist()]
    intervals = None
    if settings.ci is not None and not all(map(math.isnan, values)):
        intervals = compute_intervals(model, sample, smoothing, values, settings)

    row_notes = row_counts.format_notes() if row_counts else []
    estimates = []
    for index, value in enumerate(values):
        details, group = dict(description.details), groups[index] if groups else 0
        notes = [*row_notes, *counts.format_notes(group), *description.notes]
        if patterns.cluster is not None or patterns.weight is not None:
            details.pop("p", None)  # Its test assumes a simple random sample.
        fields = {
            "coefficient": coefficient.name,
            "title": coefficient.title,
            "level": model.level,
            "value": value,
            "n_items": int(counts.used.n_items[group]),
            "n_ratings": int(counts.used.n_ratings[group]),
            "ci": settings.ci,
            "confidence_level": settings.confidence_level,
            "seed": settings.seed,
            "distribution": NO_REPLICATES,
            "details": details,
            "rows": _count_rows(row_counts, counts) if row_counts else {},
        }
        if value != value:
            notes.append(create_undefined_note(model))
        elif intervals:
            fields |= intervals[index].fields
            notes += intervals[index].notes
        if terms.observed is not None and terms.chance is not None:
            observed = details["observed_disagreement"] = terms.observed.item(index)
            chance = details["expected_disagreement"] = terms.chance.item(index)
            max_distance: Any = terms.max_distance
            if hasattr(max_distance, "item"):
                max_distance = max_distance.item()
            agreement = fields["observed"] = 1 - observed / (max_distance or 1.0)
            fields["chance"] = 1 - chance / (max_distance or 1.0)
            if (
                (groups or len(values) == 1)
                and is_paradox(value, observed, chance)
                and coefficient.is_nominal(options)
            ):
                notes.append(create_paradox_note(sample.count_labels(index), agreement))
        fields["notes"] = tuple(notes)
        estimates.append(Estimate.from_fields(fields))
    return estimates


def create_undefined_note(model: Model) -> Note:
    return Note("undefined", t"Undefined: {model.undefined_reason}.")


def is_paradox(value: Any, observed_disagreement: Any, chance_disagreement: Any) -> Any:
    """Return whether a value is low despite little disagreement, as chance gives little too."""
    return (observed_disagreement <= 0.25) & (chance_disagreement <= 0.35) & (value < 0.6)


def create_paradox_note(label_totals: FloatArray, agreement: float) -> Note:
    modal_proportion = label_totals.max() / label_totals.sum()
    return Note(
        "paradox",
        t"Raters agree {agreement:.0%} of the time, but one class has {modal_proportion:.0%} of "
        t"the ratings, so most of that would happen by chance. The low value says that they agree "
        t"much less on the rarer labels.",
    )


def _count_rows(row_counts: RowCounts, counts: SelectionCounts) -> dict[str, Any]:
    if not counts.left_out:
        return row_counts.to_dict()
    return row_counts.to_dict(
        {
            f"belonging to an item with {reason}": int(
                (left_out.n_ratings if row_counts.unit == "rating" else left_out.n_items)[0]
            )
            for reason, left_out in counts.left_out.items()
        }
    )
