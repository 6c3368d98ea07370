"""The second interval: for new items and for new raters from the same pool.

The raters' variance, from ``inference.rater_effects``, is added in quadrature to each side of the
item interval, with Student's t for the effective number of raters.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from fastkappa.coefficients.model import (
    Coefficient,
    CoefficientOptions,
    RaterSurrogate,
)
from fastkappa.errors import InputError
from fastkappa.inference.estimate import Estimate
from fastkappa.inference.groups import run_group_tasks
from fastkappa.inference.intervals import approximate_t_quantile
from fastkappa.inference.rater_effects import RaterVariance, list_effect_tasks
from fastkappa.inference.settings import IntervalSettings
from fastkappa.messages import Note, Option
from fastkappa.ratings.encoded import EncodedRatings
from fastkappa.ratings.rater_cells import MIN_RANDOM_RATER_COUNT

_MIN_REQUESTED_RATER_COUNT = 3
_SKEW_FACTOR = 1.1  # The outliers of a pool are poor raters, whom a panel may happen to lack.
_PROPORTIONS = frozenset(("percent_agreement", "kendall_w"))


def add_random_rater_intervals(
    estimates: Sequence[Estimate],
    coefficient: Coefficient,
    options: CoefficientOptions,
    ratings: EncodedRatings,
    settings: IntervalSettings,
) -> list[Estimate]:
    """Add the second interval to each group's estimate or, without groups, to each output's."""
    min_rater_count = get_min_rater_count(ratings, settings)
    if min_rater_count is None or not (surrogate := get_surrogate(coefficient, options, settings)):
        return list(estimates)
    if is_in_item_interval(surrogate, settings):
        return [copy_item_interval(estimate) for estimate in estimates]

    outputs = [estimates] if ratings.groups is None else [[estimate] for estimate in estimates]
    has_interval = [not all(math.isnan(estimate.high) for estimate in group) for group in outputs]
    if not any(has_interval):
        return list(estimates)

    def update_group(index: int, result: RaterVariance | None) -> Sequence[Estimate]:
        if not has_interval[index]:
            return outputs[index]
        if result is None or result.rater_count < min_rater_count:
            return [omit_interval(estimate, settings) for estimate in outputs[index]]
        return [
            widen_interval(
                estimate, variance * surrogate.get_slope(estimate) ** 2, result.df, settings
            )
            for estimate, variance in zip(outputs[index], result.variances, strict=True)
        ]

    def update_groups(groups: range) -> list[Estimate]:
        effects = tasks[groups]() if any(has_interval[groups.start : groups.stop]) else None
        results = effects.compute_variances() if effects else {}
        return [e for g in groups for e in update_group(g, results.get(g - groups.start))]

    tasks = list_effect_tasks(coefficient, surrogate, ratings)
    rating_count = ratings.n_ratings // len(tasks) if len(tasks) > 1 else math.inf
    return list(chain.from_iterable(run_group_tasks(update_groups, [*tasks], rating_count)))


def get_surrogate(
    coefficient: Coefficient, options: CoefficientOptions, settings: IntervalSettings
) -> RaterSurrogate | None:
    surrogate = coefficient.get_rater_surrogate(coefficient, options)
    if surrogate is None and settings.random_raters:
        raise InputError(
            t"{options.form or coefficient.title} describes these raters only, so it does not take "
            t"{Option('random_raters', True)}."
        )
    return surrogate


def is_in_item_interval(surrogate: RaterSurrogate, settings: IntervalSettings) -> bool:
    return surrogate.is_in_item_interval and settings.ci in ("smoothed", "analytic")


def get_min_rater_count(ratings: EncodedRatings, settings: IntervalSettings) -> int | None:
    """Return how many raters a group needs for the second interval, or None if none gets it."""
    if settings.ci is None or settings.random_raters is False:
        return None
    rater_count = 0 if ratings.raters is None else len(ratings.raters)
    if not settings.random_raters:
        return MIN_RANDOM_RATER_COUNT if rater_count >= MIN_RANDOM_RATER_COUNT else None
    if rater_count < _MIN_REQUESTED_RATER_COUNT:
        raise InputError(
            t"{Option('random_raters', True)} needs {_MIN_REQUESTED_RATER_COUNT} or more known "
            t"raters, and there are {rater_count}. In long data, name the {Option('rater')} column."
        )
    return _MIN_REQUESTED_RATER_COUNT


def widen_interval(
    estimate: Estimate,
    variance: float,
    df: float,
    settings: IntervalSettings,
    is_contrast: bool = False,
) -> Estimate:
    """Add the raters' ``variance`` to an estimate's interval, to give its second interval."""
    value, confidence_level = estimate.value, estimate.confidence_level
    if math.isnan(estimate.high) or math.isnan(variance):
        return estimate
    # Rounding hides the order of additions, so that row order and partitions change nothing.
    variance, df = float(np.float32(variance)), float(np.float32(df))
    half_width = approximate_t_quantile(confidence_level, df) * math.sqrt(variance)
    max_value = 2.0 if is_contrast else 1.0
    min_value = 0.0 if estimate.coefficient in _PROPORTIONS and not is_contrast else -max_value
    below, above = max(value - estimate.low, 0), max(estimate.high - value, 0)
    low = value - math.hypot(below, _SKEW_FACTOR * half_width)
    high = min(
        value + math.hypot(above, half_width * (_SKEW_FACTOR if is_contrast else 1)), max_value
    )
    low, high = max(low, min(estimate.low, min_value)), max(high, estimate.high)
    fields: dict[str, Any] = {"random_rater_low": low, "random_rater_high": high}
    notes = estimate.notes
    if half_width > below + above:  # Any number of items would narrow it by a ninth at most.
        text = (
            "Most of the uncertainty about new raters comes from how much these raters differ. "
            "More items would not reduce it, but more raters with even workloads would."
        )
        notes = (*notes, Note("raters_dominate", text))
    if settings.random_raters:
        se = math.sqrt(estimate.se**2 + variance)
        # Satterthwaite's degrees of freedom, with the items' variance taken as known.
        total_df = df * (se**2 / variance) ** 2 if variance and se == se else math.inf
        details = {**estimate.details, "random_rater_df": min(total_df, 1e6)}
        fields |= {"low": low, "high": high, "se": se, "details": details}
    return estimate.replace_fields(notes=notes, **fields)


def copy_item_interval(estimate: Estimate) -> Estimate:
    if math.isnan(estimate.high):
        return estimate
    return replace(estimate, random_rater_low=estimate.low, random_rater_high=estimate.high)


def omit_interval(estimate: Estimate, settings: IntervalSettings) -> Estimate:
    """Remove an item interval that would otherwise pass for the requested one."""
    if not settings.random_raters:
        return estimate
    note = Note("too_few_raters", "There are too few raters for an interval over new raters.")
    return replace(
        estimate, low=math.nan, high=math.nan, se=math.nan, notes=(*estimate.notes, note)
    )
