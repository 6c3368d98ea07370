"""One coefficient for every group. Each group's result is what it would be on its own."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from fastkappa.coefficients.model import Coefficient, CoefficientOptions, FitContext
from fastkappa.coefficients.selection import NO_OVERLAP, select_items
from fastkappa.errors import NoOverlapError, NotApplicableError
from fastkappa.inference.estimate import NO_REPLICATES, Estimate
from fastkappa.inference.estimator import (
    create_paradox_note,
    create_undefined_note,
    estimate_coefficient,
    estimate_sample,
    is_paradox,
)
from fastkappa.inference.settings import IntervalSettings
from fastkappa.inference.stacks import Stack, StackedSample, list_stacks
from fastkappa.inference.weighting import GroupWeighting
from fastkappa.ratings.ids import IdColumns
from fastkappa.ratings.patterns import Patterns
from fastkappa.sources.column import Column
from fastkappa.threads import ExecutionContext, get_thread_count, run_tasks

ESTIMATE_FIELDS = ("value", "low", "high", "se", "n_items", "n_ratings")

_MAX_SUM_COUNT = 1 << 22
_MAX_SERIAL_RATING_COUNT = 2000


def run_group_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    rating_count: float,
    title: str | None = None,
) -> list[Result]:
    """Map ``function`` over tasks that each cost about as much as reading ``rating_count``."""
    if len(tasks) < 2 * get_thread_count():  # Threads are then better used inside each task.
        return list(map(function, tasks))
    # A small task's time is spent in Python, where more threads only contend for the GIL.
    with ExecutionContext(1 if rating_count <= _MAX_SERIAL_RATING_COUNT else None):
        return run_tasks(function, tasks, title)


def estimate_groups(
    coefficient: Coefficient,
    options: CoefficientOptions,
    patterns: Patterns,
    group_count: int,
    settings: IntervalSettings,
) -> list[Estimate]:
    """Return an estimate for each group, without its replicates, so that memory stays bounded."""
    assert patterns.group is not None
    offsets = np.searchsorted(patterns.group, np.arange(group_count + 1)).tolist()
    errors: list[NotApplicableError] = []

    def estimate_group(index: int) -> Estimate:
        group = patterns.get_slice(slice(offsets[index], offsets[index + 1])).reindex_group()
        try:
            estimate = estimate_coefficient(coefficient, options, group, settings)
        except NotApplicableError as error:
            if not isinstance(error, NoOverlapError):
                errors.append(error)
            return Estimate.from_error(coefficient.name, coefficient.title, error)
        return estimate.replace_fields(distribution=NO_REPLICATES)

    def estimate_stack(stack: Stack) -> Iterable[tuple[int, Estimate]]:
        sample = StackedSample(stack)
        outputs = estimate_sample(coefficient, options, sample, stack.plans[0], settings)
        outputs = [estimate.replace_fields(distribution=NO_REPLICATES) for estimate in outputs]
        return zip(stack.groups.tolist(), outputs, strict=True)

    stacks = list_stacks(coefficient, options, patterns, group_count, settings)
    by_group = dict(chain.from_iterable(run_tasks(estimate_stack, stacks, "Small groups")))
    others = [index for index in range(group_count) if index not in by_group]
    # Resampling a rating 500 times costs about as much as reading it.
    rating_count = patterns.size_summary.n_ratings / group_count * settings.n_resamples / 500
    other_estimates = run_group_tasks(estimate_group, others, rating_count, "Groups")
    by_group |= zip(others, other_estimates, strict=True)
    estimates = [by_group[index] for index in range(group_count)]
    if errors and not any(estimate.n_items for estimate in estimates):
        raise min(errors, key=str)  # The choice must not depend on the threads' timing.
    return estimates


def compute_group_values(
    coefficient: Coefficient, options: CoefficientOptions, patterns: Patterns, group_count: int
) -> dict[str, Any] | None:
    """Return the same without intervals, as columns, from one model for all groups.

    Return None if one model cannot serve them all.
    """
    if not coefficient.supports_group_sums(options) or patterns.scale.exceeds_float_precision:
        return None
    patterns, counts, _ = select_items(coefficient.select_variant(options), patterns, group_count)
    if not len(patterns):
        return None
    weighting = GroupWeighting(patterns, group_count)
    model = coefficient.fit(FitContext(patterns, options, weighting, patterns.size_summary))
    if model.sum_count * group_count > max(_MAX_SUM_COUNT, 4 * len(patterns.labels)):
        return None
    terms = model.evaluate(weighting)

    assert patterns.group is not None
    assert terms.observed is not None
    has_overlap, is_undefined = (
        counts.used.n_items > counts.single_rating_counts,
        np.isnan(terms.value),
    )
    # Groups with the same counts have the same notes, which are then formatted once.
    keys = [has_overlap, is_undefined, counts.single_rating_counts]
    keys += [left_out.n_items for left_out in counts.left_out.values()]
    distinct = IdColumns([Column("", [np.array(key, np.int64)]) for key in keys]).factorize()
    note_indices = distinct.consume_codes().astype(np.int64)
    notes = [
        counts.format_notes(index) + [create_undefined_note(model)] * bool(is_undefined[index])
        if has_overlap[index]
        else [NO_OVERLAP]
        for index in distinct.first_indices.tolist()
    ]
    offsets = np.searchsorted(patterns.group, np.arange(group_count + 1))
    for index in np.flatnonzero(is_paradox(*terms[:3]) & coefficient.is_nominal(options)).tolist():
        totals = patterns.get_slice(slice(*offsets[index : index + 2])).count_labels()
        paradox = create_paradox_note(totals, 1 - terms.observed[index])
        notes.append([*notes[note_indices[index]], paradox])
        note_indices[index] = len(notes) - 1
    return {
        "level": model.level,
        "value": terms.value,
        **dict.fromkeys(("low", "high", "se"), np.full(group_count, np.nan)),
        "n_items": (counts.used.n_items * has_overlap).astype(np.int64),
        "n_ratings": (counts.used.n_ratings * has_overlap).astype(np.int64),
        "note_sets": list(map(tuple, notes)),
        "note_indices": note_indices,
    }
