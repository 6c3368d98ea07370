"""REML for rating = mean + item + rater + residual, with crossed random effects.

The criterion is the profiled one of Bates et al. (2015), "Fitting linear mixed-effects models using
lme4". Its determinant takes time cubic in the number of raters, so with many raters a few
determinants correct an approximation that needs none. With thousands, those few are estimated.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy import optimize

from fastkappa._typing import FloatArray
from fastkappa.coefficients.algorithms.moments import Center
from fastkappa.coefficients.algorithms.reml_systems import (
    ConvergenceError,
    DenseSystem,
    ItemSums,
    IterativeSystem,
    Solution,
)
from fastkappa.errors import NotApplicableError
from fastkappa.ratings.patterns import Patterns
from fastkappa.threads import raise_if_cancelled

_MAX_EXACT_RATER_COUNT = 2_000  # Above it, determinants are estimated if that converges.
_MAX_DENSE_RATER_COUNT = 10_000
_PARAMETER_BOUND = 11.0  # On asinh of a ratio of standard deviations: variances may differ by 1e9.
_MAX_REGULAR_PARAMETER = _PARAMETER_BOUND - 1.5
# A pass over one rating by conjugate gradients costs as much as this many terms of raters³.
_MIN_APPROXIMATED_WORK = 25_000
_MAX_CORRECTION_COUNT = 5
_MAX_LAST_CORRECTION = 1e-4  # The error that remains is a tenth of it or less.
_DIFFERENCE_STEP = 1e-4

type _Criterion = Callable[[FloatArray], float]
type _Solver = Callable[[float, float], Solution | None]


class RemlFit(NamedTuple):
    """The three variances, and each rater's predicted effect and number of ratings."""

    item: float
    rater: float
    residual: float
    criterion: float
    mean: float
    rater_effects: FloatArray
    rating_counts: FloatArray


def fit_reml(patterns: Patterns, center: Center) -> RemlFit:
    """Fit the ratings less ``center``. Without raters, the model has item effects only."""
    sums, rater_count = ItemSums.from_patterns(patterns, center), patterns.n_raters
    frequency, means = sums.frequency, sums.means
    n, mean = float(frequency @ sums.sizes), float(np.average(means, weights=frequency))
    variance_of_means = float(np.average((means - mean) ** 2, weights=frequency))
    item_count, size_counts = float(frequency.sum()), np.bincount(sums.size_codes, frequency)
    if not sums.squares:
        item = variance_of_means * item_count / (item_count - 1) if np.ptp(means) else 0.0
        return RemlFit(item, 0.0, 0.0, -math.inf, mean, np.zeros(rater_count), np.ones(rater_count))

    def compute_criterion(item: float, solution: Solution | None) -> float:
        if solution is None:
            return math.inf
        item_terms = float(size_counts @ np.log1p(sums.distinct_sizes * item))
        determinants = item_terms + solution.log_determinant
        return determinants + (n - 1) * (1 + math.log(2 * math.pi * solution.squares / (n - 1)))

    def evaluate(solve: _Solver, point: FloatArray) -> float:
        raise_if_cancelled()
        item, rater = _get_variance_ratios(point)
        return compute_criterion(item, solve(item, rater))

    def search(solve: _Solver, start: FloatArray, approximate: _Solver | None = None) -> FloatArray:
        criterion = partial(evaluate, solve)
        if approximate is None:
            return _minimize_criterion(criterion, start)
        return _minimize_by_approximation(criterion, partial(evaluate, approximate), start)

    def fit_system(is_approximated: bool, is_estimated: bool) -> RemlFit:
        solve, approximate = _create_solvers(sums, is_approximated, is_estimated)
        point = search(solve, start, approximate)
        if point.max() > _MAX_REGULAR_PARAMETER:
            if is_estimated and rater_count <= _MAX_DENSE_RATER_COUNT:
                raise ConvergenceError  # Near a singular matrix, iterations are slow.
            # With no residual both ratios reach the bound. A tiny one keeps them in proportion.
            squares = sums.squares + 1e-7 * (sums.squares + n * variance_of_means)
            padded_sums = sums._replace(squares=squares)
            solve, approximate = _create_solvers(padded_sums, is_estimated, is_estimated)
            point = search(solve, point - 3 * (point > 3), approximate)
        item, rater = _get_variance_ratios(point)
        if (solution := solve(item, rater)) is None:
            raise ConvergenceError
        residual, effects = float(solution.squares / (n - 1)), solution.get_effects()
        return RemlFit(
            item * residual,
            rater * residual if rater_count else 0.0,
            residual,
            compute_criterion(item, solution),
            effects[-1],
            effects[:-1],
            sums.rating_counts,
        )

    item_start = math.asinh(math.sqrt(variance_of_means * (n - item_count) / sums.squares))
    start = np.array([min(item_start, _PARAMETER_BOUND - 1), 0.5][: 2 if rater_count else 1])
    max_work = _MIN_APPROXIMATED_WORK * max(len(patterns.labels), _MIN_APPROXIMATED_WORK)
    is_approximated = rater_count**3 > max_work or rater_count > _MAX_DENSE_RATER_COUNT
    if is_approximated and rater_count > _MAX_EXACT_RATER_COUNT:
        with suppress(ConvergenceError):
            return fit_system(is_approximated, is_estimated=True)
    if rater_count <= _MAX_DENSE_RATER_COUNT:
        with suppress(ConvergenceError):
            return fit_system(is_approximated, is_estimated=False)
    raise NotApplicableError(
        t"REML did not converge with {rater_count:count rater}, because the ratings have almost no "
        t"residual variance. Use ICC(1,1) or krippendorff_alpha at the interval level."
    )


def _get_variance_ratios(point: FloatArray) -> tuple[float, float]:
    """Return the items' and the raters' variances, relative to the residual's."""
    return np.sinh(point[0]) ** 2, np.sinh(point[-1]) ** 2


def _create_solvers(
    sums: ItemSums, is_approximated: bool, is_estimated: bool
) -> tuple[_Solver, _Solver | None]:
    """Return the solver whose criterion is minimized, and any cheaper one to guide the search."""
    if not is_approximated:
        return DenseSystem(sums).solve, None
    system = IterativeSystem(sums)

    def solve_with_estimate(item: float, rater: float) -> Solution | None:
        if (solution := system.solve(item, rater)) is None:
            return None
        overlap_term = system.estimate_overlap_term(item, rater)
        return solution._replace(log_determinant=solution.log_determinant + overlap_term)

    return solve_with_estimate if is_estimated else DenseSystem(sums).solve, system.solve


def _minimize_by_approximation(
    criterion: _Criterion, approximation: _Criterion, start: FloatArray
) -> FloatArray:
    """Minimize an approximation, corrected until its gradient is the costly criterion's."""

    def approximate(point: FloatArray) -> float:
        try:
            return approximation(point)
        except ConvergenceError:
            return math.inf

    def compute_error(point: FloatArray) -> float:
        return float(criterion(point)) - float(approximate(point))

    def evaluate_corrected(point: FloatArray) -> float:
        return approximate(point) + slopes @ point**2  # The criterion is even.

    point = _minimize_criterion(approximate, start, final_radius=1e-3)
    for _ in range(_MAX_CORRECTION_COUNT):
        neighbors = np.sqrt(point**2 + _DIFFERENCE_STEP * np.eye(len(point)))
        errors = np.array(list(map(compute_error, [point, *neighbors])))
        if not np.isfinite(errors).all():
            break
        slopes = (errors[1:] - errors[0]) / _DIFFERENCE_STEP
        previous, point = point, _minimize_criterion(evaluate_corrected, point, 0.01, 1e-6)
        if np.abs(point - previous).max() < _MAX_LAST_CORRECTION:
            return point
    return _minimize_criterion(criterion, point)


def _minimize_criterion(
    criterion: _Criterion, start: FloatArray, radius: float = 0.25, final_radius: float = 1e-7
) -> FloatArray:
    """Search by quadratic models. The criterion is even in each coordinate, so 0 is not a bound."""
    point = optimize.minimize(
        criterion,
        start,
        method="COBYQA",
        bounds=[(-_PARAMETER_BOUND, _PARAMETER_BOUND)] * len(start),
        options={"initial_tr_radius": radius, "final_tr_radius": final_radius},
    ).x
    return np.where(np.abs(point) < 1e-5, 0, np.abs(point))
