"""The interval of each of a model's outputs, by the method that ``ci`` names."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastkappa._typing import FloatArray
from fastkappa.coefficients.alpha import Alpha
from fastkappa.coefficients.model import Coefficient, ConfidenceInterval, Model, SmoothingPlan
from fastkappa.coefficients.selection import ExclusionReason
from fastkappa.errors import InputError
from fastkappa.inference import intervals
from fastkappa.inference.jackknife import MAX_TRIAL_COUNT, JackknifeValues, run_jackknife
from fastkappa.inference.sample import Replicates, Sample
from fastkappa.inference.score_intervals import compute_f_limits, compute_jackknife_limits
from fastkappa.inference.settings import IntervalSettings
from fastkappa.messages import Note, Option
from fastkappa.ratings.patterns import Patterns
from fastkappa.threads import split_range

_MAX_SUMMARIZED_COUNT = 1 << 17  # The replicates of several outputs that are copied at once.


class IntervalResult(NamedTuple):
    """Fields for an ``Estimate``, and notes on them."""

    fields: dict[str, Any]
    notes: Sequence[Note] = ()


def check_analytic_support(coefficient: Coefficient, model: Model, patterns: Patterns) -> None:
    has_design = patterns.cluster is not None or patterns.weight is not None
    if model.variance_method is None:
        variant = f"({model.level})"
    elif model.variance_method == "closed_form" and has_design:
        variant = "with clusters or sampling weights"
    else:
        return
    raise InputError(
        t"{coefficient.title} {variant} has no analytic interval. Use {Option('ci', 'smoothed')}."
    )


def compute_intervals(
    model: Model,
    sample: Sample,
    smoothing: SmoothingPlan,
    values: Sequence[float],
    settings: IntervalSettings,
) -> list[IntervalResult]:
    """Return the interval around each of ``values``, the model's outputs on the sample."""
    if sample.unit_count < 2:
        unit = "item" if sample.patterns.cluster is None else "cluster"
        return [IntervalResult({}, [Note("one_unit", t"One {unit} gives no interval.")])] * len(
            values
        )
    if settings.uses_bootstrap:
        return _compute_bootstrap_intervals(model, sample, smoothing, values, settings)
    results = []
    for low, high, se in _compute_analytic_intervals(
        model, sample, values, settings.confidence_level
    ):
        high, notes = min(high, model.value_range[1]), []
        if high - low < 1e-12:
            text = (
                t"The analytic interval has no width here. {Option('ci', 'smoothed')} allows for "
                t"what a sample this small may have missed."
            )
            notes.append(Note("zero_width", text))
        fields = {"low": float(low), "high": float(high), "se": float(se)}
        results.append(IntervalResult(fields, notes))
    return results


def _compute_analytic_intervals(
    model: Model, sample: Sample, values: Sequence[float], confidence_level: float
) -> list[ConfidenceInterval]:
    method, n = model.variance_method, sample.unit_count
    if method == "closed_form":
        return [model.compute_interval(confidence_level)]
    df: int | None = n - 1
    if method in ("jackknife", "jackknife_fisher"):
        variances: Any = [
            j.compute_moments().variance for j in run_jackknife(model, sample.blocks, n)
        ]
    else:
        variances = sample.sum_squared_influence(model.linearize(sample.observed))
        if method == "delta_z" and sample.patterns.cluster is None:
            df = None
        else:
            variances = variances * n / (n - 1)
            # As in Gwet's irrCAC, an item with one rating is a degree of freedom for α.
            singles = sample.counts.left_out.get(ExclusionReason.ONE_RATING)
            if singles and sample.patterns.cluster is None and isinstance(model, Alpha):
                df = n - 1 + int(singles.n_items[0])
    return [
        intervals.compute_fisher_interval(value, variance, confidence_level)
        if method == "jackknife_fisher"
        else intervals.compute_symmetric_interval(value, variance, df, confidence_level)
        for value, variance in zip(values, variances, strict=True)
    ]


def _compute_bootstrap_intervals(
    model: Model,
    sample: Sample,
    smoothing: SmoothingPlan,
    values: Sequence[float],
    settings: IntervalSettings,
) -> list[IntervalResult]:
    replicates = sample.draw_replicates(model, smoothing.pseudo_items, settings)
    replicates.values.flags.writeable = False
    confidence_level, n = settings.confidence_level, sample.unit_count
    tail = (1 - confidence_level) / 2
    if smoothing.expands_tails:
        tail = intervals.compute_expanded_tail(confidence_level, n)
    is_small = n <= MAX_TRIAL_COUNT and sample.patterns.size_summary == sample.totals
    jackknife = []
    if settings.ci == "bca" or (smoothing.uses_jackknife and is_small):
        jackknife = run_jackknife(model, sample.blocks, n)
    has_model_draws = replicates.unsmoothed is not replicates.values
    uses_normal_theory = bool(jackknife) and smoothing.uses_normal_theory
    is_used = {
        "percentiles": not uses_normal_theory or has_model_draws,
        "pseudo_items": smoothing.pseudo_items is not None,
        "jackknife": bool(jackknife),
        "normal_theory": uses_normal_theory,
        "clusters": sample.patterns.cluster is not None,
    }
    components = tuple(filter(is_used.get, is_used))

    z, resample_count = intervals.two_sided_z(confidence_level), replicates.values.shape[1]

    def compute_interval(index: int, sorted_values: FloatArray, se: float) -> IntervalResult:
        value, distribution = values[index], replicates.values[index]
        undefined_count, notes = resample_count - len(sorted_values), []
        fields: dict[str, Any] = {"distribution": distribution, "n_resamples": resample_count}
        if undefined_count:
            fields["n_undefined"] = undefined_count
            text = (
                t"{undefined_count:,} of {resample_count:,} replicates were undefined, and are "
                t"left out of the interval."
            )
            notes.append(Note("undefined_replicates", text))
        if len(sorted_values) < 2 or math.isnan(value):
            return IntervalResult(fields, notes)
        probabilities = tail, 1 - tail
        if settings.ci == "bca":
            acceleration = jackknife[index].compute_moments().acceleration
            probabilities = intervals.compute_bca_probabilities(
                sorted_values, value, acceleration, tail
            )
        limits = [intervals.compute_quantile(sorted_values, p) for p in probabilities]
        if settings.ci == "smoothed":
            limits.append(value)
            if smoothing.pseudo_items is not None and se < math.inf:
                # A pseudo-item on which many raters agree raises nearly every replicate.
                limits.append(max(value - z * se, sorted_values.item(0)))
            if smoothing.is_ordered and len(
                unsplit := distribution[(distribution == distribution) & ~replicates.has_split]
            ):
                limits.append(
                    intervals.compute_ordered_upper_limit(np.sort(unsplit), value, 1 - tail)
                )
            if jackknife:
                if not is_used["percentiles"]:
                    limits = [value]  # Percentiles of few scores are skewed, and add only width.
                limits += _compute_small_sample_limits(
                    model, sample, smoothing, value, jackknife[index], confidence_level
                )
        fields |= {"low": min(limits), "high": max(limits), "se": se, "ci_components": components}
        return IntervalResult(fields, notes)

    summaries = enumerate(_summarize_outputs(replicates, n))
    return [compute_interval(index, *summary) for index, summary in summaries]


def _summarize_outputs(
    replicates: Replicates, unit_count: int
) -> Iterator[tuple[FloatArray, float]]:
    """Yield each output's defined replicates in order, and its standard error."""
    output_count, resample_count = replicates.values.shape
    for outputs in split_range(output_count, _MAX_SUMMARIZED_COUNT // resample_count + 1):
        values = replicates.values[outputs]
        is_unsmoothed = replicates.unsmoothed is replicates.values
        unsmoothed = values if is_unsmoothed else replicates.unsmoothed[outputs]
        chunk = replicates._replace(values=values, unsmoothed=unsmoothed)
        sorted_rows, errors = np.sort(values), _compute_standard_errors(chunk, unit_count).tolist()
        for row, undefined_count, se in zip(
            sorted_rows, _count_undefined(sorted_rows), errors, strict=True
        ):
            yield row[: resample_count - undefined_count], se


def _count_undefined(sorted_rows: FloatArray) -> list[int]:
    """Return the number of NaN values in each row, at whose end they are."""
    if not np.isnan(sorted_rows[:, -1]).any():
        return [0] * len(sorted_rows)
    return np.isnan(sorted_rows).sum(axis=1).tolist()


def _compute_standard_deviations(values: FloatArray) -> tuple[FloatArray, Any]:
    """Return those of each row's defined values, or infinity if there is none, and their counts."""
    counts: Any = values.shape[1]
    with np.errstate(all="ignore"):
        deviations = values - values.sum(axis=1, keepdims=True) / counts
        if np.isnan(deviations[:, :1]).any():
            is_defined = values == values
            counts, defined = is_defined.sum(axis=1), np.where(is_defined, values, 0)
            deviations = np.where(is_defined, values - (defined.sum(axis=1) / counts)[:, None], 0)
        deviations *= deviations
        variances = deviations.sum(axis=1) / (counts - 1)
    return np.sqrt(np.where((counts > 1) & (variances == variances), variances, np.inf)), counts


def _compute_standard_errors(replicates: Replicates, unit_count: int) -> FloatArray:
    """Return the standard deviation of each output over resamples without smoothing."""
    errors, _ = _compute_standard_deviations(replicates.unsmoothed)
    if not len(replicates.has_pseudo_item):
        return errors
    if replicates.unsmoothed is not replicates.values:  # Each lacks two of its draws, on average.
        return errors * math.sqrt(unit_count / (unit_count + 2))
    # Only a seventh of the replicates drew no pseudo-item, so they are used only if they differ.
    unsmoothed = replicates.values.compress(~replicates.has_pseudo_item, axis=1)
    unsmoothed_errors, counts = _compute_standard_deviations(unsmoothed)
    with np.errstate(all="ignore"):
        is_lower = unsmoothed_errors < errors * (1 - 3 / np.sqrt(2 * counts))
    return np.where(is_lower & (errors < np.inf), unsmoothed_errors, errors)


def _compute_small_sample_limits(
    model: Model,
    sample: Sample,
    smoothing: SmoothingPlan,
    value: float,
    jackknife: JackknifeValues,
    confidence_level: float,
) -> list[float]:
    totals, (min_value, max_value) = sample.totals, model.value_range
    k = None if model.is_contrast else model.get_averaged_count(totals)
    sign, is_continuous = smoothing.tail_sign, smoothing.uses_normal_theory
    signed = compute_jackknife_limits(sign * value, jackknife, k, confidence_level, is_continuous)
    limits = [sign * limit for limit in signed]
    limits = [min(max(limit, min(value, min_value)), max_value) for limit in limits]
    if smoothing.uses_normal_theory and model.variance_method == "closed_form":
        limits += model.compute_interval(confidence_level)[:2]
    elif smoothing.uses_normal_theory and k is not None:
        df = totals.n_items - 1, totals.n_ratings - totals.n_items
        limits += compute_f_limits(value, k, df, confidence_level)
    return [float(limit) for limit in limits if not math.isnan(limit)]
