"""The mixed-model equations of REML, with the items' effects eliminated.

What remains has a row for each rater, one for the mean and one for the rating. It depends on the
variances only through each item's number of ratings. ``item`` and ``rater`` are those two
variances, relative to the residual's.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
lazy from scipy import linalg, sparse

from fastkappa._typing import FloatArray, IntArray
from fastkappa.coefficients.algorithms.moments import Center, compute_moments
from fastkappa.ratings.patterns import Patterns
from fastkappa.threads import raise_if_cancelled

_MAX_ITERATION_COUNT = 1000
_MAX_OVERLAP_SIZE = 16  # An item with more ratings has too many pairs of raters to list.
_OVERLAP_SAMPLE_SIZE = 100
_PROBE_COUNT = 32
_DETERMINANT_TOLERANCE = 1e-4


class ConvergenceError(ArithmeticError):
    """An iterative method reached its limit of iterations."""


class ItemSums(NamedTuple):
    """What the equations need of the ratings.

    Attributes
    ----------
    frequency, sizes, means
        Each pattern's weight, number of ratings and mean.
    distinct_sizes, size_codes
        The distinct ``sizes``, and each pattern's index in them.
    indicators
        A sparse matrix with a 1 where a pattern has a rater, or None if raters are pooled.
    rating_counts, deviations
        Each rater's number of ratings, and their sum of deviations from their items' means.
    squares
        The sum of squared deviations from the items' means.
    """

    frequency: FloatArray
    sizes: FloatArray
    means: FloatArray
    distinct_sizes: FloatArray
    size_codes: IntArray
    indicators: Any
    rating_counts: FloatArray
    deviations: FloatArray
    squares: float

    @classmethod
    def from_patterns(cls, patterns: Patterns, center: Center) -> Self:
        frequency, values = patterns.weighted_frequency, center.get_entry_values(patterns)
        m, means, squares = compute_moments(patterns, values, center.offsets[0])
        indicators, rating_counts, deviations = None, np.empty(0), np.empty(0)
        if patterns.raters is not None:
            elements = (np.ones(len(patterns.raters)), patterns.raters, patterns.offsets)
            indicators = sparse.csr_array(elements, shape=(len(m), patterns.n_raters))
            rating_counts = indicators.T @ frequency
            deviations = values - center.offsets[0] - patterns.repeat_by_entry(means)
            deviations *= patterns.repeat_by_entry(frequency)
            deviations = np.bincount(patterns.raters, deviations, patterns.n_raters)
        sizes, size_codes = np.unique(m, return_inverse=True)
        rater_sums = indicators, rating_counts, deviations
        return cls(frequency, m, means, sizes, size_codes, *rater_sums, float(frequency @ squares))


class Solution(NamedTuple):
    """The equations' solution at some variances.

    Attributes
    ----------
    log_determinant
        That of the rows of the raters and the mean.
    squares
        The penalized sum of squared residuals.
    get_effects
        Returns each rater's predicted effect, followed by the mean.
    """

    log_determinant: float
    squares: float
    get_effects: Callable[[], FloatArray]


class DenseSystem:
    """Solves by a Cholesky factorization, in time cubic in the number of raters."""

    def __init__(self, sums: ItemSums) -> None:
        self._sums = sums

    @cached_property
    def _matrices(self) -> tuple[FloatArray, Callable[[FloatArray], FloatArray]]:
        """The cross products within items, and a function that gives those between them."""
        sums = self._sums
        m, weights, indicators = sums.sizes, sums.frequency / sums.sizes, sums.indicators
        rows = sparse.csr_array(np.column_stack([m, m * sums.means]))
        within = np.zeros((len(sums.rating_counts) + 2,) * 2)
        if indicators is not None:
            rows = sparse.hstack([indicators, rows], format="csr")
            overlaps = indicators.T @ (indicators * weights[:, None])
            within[:-2, :-2] = np.diag(sums.rating_counts) - overlaps.toarray()
            within[-1, :-2] = within[:-2, -1] = sums.deviations
        within[-1, -1] = sums.squares
        size_count = len(sums.distinct_sizes)
        return within, _prepare_cross_products(rows, weights, sums.size_codes, size_count)

    def solve(self, item: float, rater: float) -> Solution | None:
        """Return None if rounding makes the matrix indefinite."""
        (within, sum_between), rater_count = self._matrices, len(self._sums.rating_counts)
        scaling = np.r_[np.full(rater_count, math.sqrt(rater)), 1, 1]
        matrix = sum_between(1 / (1 + self._sums.distinct_sizes * item))
        matrix += within
        matrix *= scaling
        matrix *= scaling[:, None]
        matrix[range(rater_count), range(rater_count)] += 1
        matrix[-1, -1] *= 1 + 1e-14  # This keeps a perfect fit positive definite.
        try:
            upper = linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError:
            return None
        return Solution(
            2 * np.log(upper.diagonal()[:-1]).sum(),
            upper[-1, -1] ** 2,
            lambda: linalg.solve_triangular(upper[:-1, :-1], upper[:-1, -1]) * scaling[:-1],
        )


def _prepare_cross_products(
    rows: Any, weights: FloatArray, size_codes: IntArray, size_count: int
) -> Callable[[FloatArray], FloatArray]:
    """Return a function from a factor for each item size to Σ weight × factor × (row ⊗ row)."""
    row_count, width = rows.shape
    if rows.nnz * 8 > row_count * width and width > 32:  # Most raters rated most items.
        dense = rows.toarray()
        return lambda factors: dense.T @ (dense * (weights * factors[size_codes])[:, None])
    products = _multiply_by_size(rows, weights, size_codes, size_count)
    stacked = sparse.vstack([product.reshape(1, -1) for product in products], format="csr").T
    return lambda factors: (stacked @ factors).reshape(width, width)


def _multiply_by_size(
    rows: Any, weights: FloatArray, size_codes: IntArray, size_count: int
) -> list[Any]:
    """Return Σ weight × (row ⊗ row) for each of the first ``size_count`` size codes."""
    indices_by_size = (np.flatnonzero(size_codes == code) for code in range(size_count))
    return [rows[i].T @ (rows[i] * weights[i, None]) for i in indices_by_size]


class IterativeSystem:
    """Solves by conjugate gradients, each step of which is linear in the number of ratings."""

    def __init__(self, sums: ItemSums) -> None:
        self._sums, size_count = sums, len(sums.distinct_sizes)
        indicators, pattern_count = sums.indicators, len(sums.sizes)
        elements = sums.frequency, sums.size_codes, np.arange(pattern_count + 1)
        by_size = sparse.csr_array(elements, (pattern_count, size_count)).T.tocsr()
        self._size_moments = by_size @ sums.means[:, None] ** np.arange(3)
        self._size_borders = by_size @ indicators, (by_size * sums.means) @ indicators
        # Where the same raters meet on many items, their overlaps are fewer than their ratings.
        is_small = sums.sizes <= _MAX_OVERLAP_SIZE
        small_rows = indicators[is_small]
        sample = small_rows[:, :: indicators.shape[1] // _OVERLAP_SAMPLE_SIZE + 1]
        overlap_size_count = 0
        if (sample.T.tocsr() @ small_rows).nnz < sample.nnz:
            overlap_size_count = int((sums.distinct_sizes <= _MAX_OVERLAP_SIZE).sum())
        self._overlaps = _multiply_by_size(
            indicators, sums.frequency, sums.size_codes, overlap_size_count
        )
        self._other_indices = np.flatnonzero(sums.size_codes >= overlap_size_count)
        self._other_rows = indicators[self._other_indices]

    def _create_product(self, item: float, rater: float) -> tuple[FloatArray, Any]:
        """Return the diagonal of the raters' matrix, and a function that multiplies by it."""
        sums, rows, indices = self._sums, self._other_rows, self._other_indices
        couplings = rater * item / (1 + sums.distinct_sizes * item)
        counts, columns = 1 + rater * sums.rating_counts, rows.T
        matrix = sparse.diags_array(counts, format="csr")
        for coupling, overlaps in zip(couplings, self._overlaps, strict=False):
            matrix -= coupling * overlaps
        weights = sums.frequency[indices] * couplings[sums.size_codes[indices]]

        def multiply(x: FloatArray) -> FloatArray:
            raise_if_cancelled()
            item_sums = (rows @ x).T
            item_sums *= weights
            return matrix @ x - columns @ item_sums.T

        return counts - couplings @ self._size_borders[0], multiply

    def solve(self, item: float, rater: float) -> Solution | None:
        """Compute ``DenseSystem.solve``, but without the raters' overlaps in the determinant."""
        sums, (diagonal, multiply) = self._sums, self._create_product(item, rater)
        factors = 1 / (1 + sums.distinct_sizes * item)
        border = np.array([factors @ matrix for matrix in self._size_borders])
        border[1] += sums.deviations
        count, total, squares = (factors * sums.distinct_sizes) @ self._size_moments
        operator = sparse.linalg.LinearOperator((len(diagonal),) * 2, multiply, dtype=float)
        options = {"maxiter": _MAX_ITERATION_COUNT, "M": sparse.diags_array(1 / diagonal)}
        results = [sparse.linalg.cg(operator, row, rtol=1e-8, **options) for row in border]
        if any(status for _, status in results):
            raise ConvergenceError
        x = np.array([solution for solution, _ in results])
        # This form of border A⁻¹ borderᵀ has an error of second order in that of x.
        products = rater * (border @ x.T + x @ (border.T - multiply(x.T)))
        count, total = count - products[0, 0], total - products[0, 1]
        squares += sums.squares - products[1, 1] - total**2 / count
        if not min(diagonal.min(), count, squares) > 0:
            return None
        mean = total / count
        return Solution(
            np.log(diagonal).sum() + math.log(count),
            squares,
            lambda: np.append(rater * (x[1] - mean * x[0]), mean),
        )

    @cached_property
    def _probes(self) -> FloatArray:
        """Vectors with disjoint supports, which cover the raters with random signs.

        Their estimate of a trace errs only by the elements between two raters of one vector. So
        raters who work together are put next to each other, and assigned to the vectors in turn.
        """
        indicators = self._sums.indicators[self._sums.sizes <= 4 * _PROBE_COUNT]
        rater_count = indicators.shape[1]
        graph = sparse.block_array([[None, indicators.T], [indicators, None]], format="csr")
        order = sparse.csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
        probes = np.zeros((rater_count, _PROBE_COUNT))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], rater_count)
        probes[order[order < rater_count], np.arange(rater_count) % _PROBE_COUNT] = signs
        return probes

    def estimate_overlap_term(self, item: float, rater: float) -> float:
        """Return what the log-determinant of ``solve`` lacks, by Lanczos quadrature of probes."""
        diagonal, multiply = self._create_product(item, rater)
        scaling, norms = diagonal[:, None] ** -0.5, np.linalg.norm(self._probes, axis=0)
        vectors, previous = self._probes / np.maximum(norms, 1), np.zeros(_PROBE_COUNT)
        alphas: list[FloatArray] = []
        betas: list[FloatArray] = []
        beta, estimate, next_check = np.zeros(_PROBE_COUNT), math.inf, 4
        for step in range(1, _MAX_ITERATION_COUNT + 1):
            # The identity is subtracted, so that a probe that is exhausted adds logarithms of 1.
            product = scaling * multiply(scaling * vectors) - vectors - beta * previous
            alphas.append(np.einsum("rp,rp->p", vectors, product))
            if step == next_check:
                terms = map(
                    _integrate_logarithm, np.transpose(alphas), np.transpose(betas), strict=True
                )
                previous_estimate, estimate = estimate, float(norms**2 @ list(terms))
                if abs(estimate - previous_estimate) < _DETERMINANT_TOLERANCE:
                    return estimate
                next_check += max(step // 3, 2)
            product -= alphas[-1] * vectors
            beta = np.linalg.norm(product, axis=0)
            beta[beta < 1e-12] = 0
            betas.append(beta)
            previous, vectors = vectors, product / np.where(beta > 0, beta, np.inf)
        raise ConvergenceError


def _integrate_logarithm(diagonal: FloatArray, off_diagonal: FloatArray) -> float:
    """Return the first element of ln(I + T), for a symmetric tridiagonal matrix T."""
    values, vectors = linalg.eigh_tridiagonal(diagonal, off_diagonal)
    if values[0] <= -1:
        raise ConvergenceError
    return float(vectors[0] ** 2 @ np.log1p(values))
