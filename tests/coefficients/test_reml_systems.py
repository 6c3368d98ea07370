"""REML with an estimated determinant, against the exact one."""

import numpy as np
import pytest

import fastkappa as fk
from fastkappa.coefficients.algorithms import reml_fit, reml_systems
from tests.tables import LONG


def generate_ratings(design, rater_count, item_count, residual_sd=0.6):
    """Return four ratings of each item, with variances of 1 for items and 0.25 for raters."""
    generator = np.random.default_rng(0)
    items, positions = np.divmod(np.arange(4 * item_count), 4)
    first_raters, raters = generator.integers(rater_count, size=(2, len(items)))
    if design == "neighbors":
        raters = (first_raters[items] + positions) % rater_count
    elif design == "teams":
        raters = first_raters[items] // 5 * 5 + raters % 5
    elif design == "gold":
        items, raters = np.r_[items, [0] * rater_count], np.r_[raters, :rater_count]
    labels = (
        generator.normal(size=item_count)[items] + generator.normal(0, 0.5, rater_count)[raters]
    )
    labels += generator.normal(0, residual_sd, len(labels))
    rows = {"item": items, "rater": generator.permutation(rater_count)[raters], "label": labels}
    return fk.Ratings.from_long(rows, **LONG, duplicates="first")


def use_estimates(monkeypatch):
    monkeypatch.setattr(reml_fit, "_MIN_APPROXIMATED_WORK", 1)
    monkeypatch.setattr(reml_fit, "_MAX_EXACT_RATER_COUNT", 0)


@pytest.mark.parametrize("design", ["random", "neighbors", "teams", "gold"])
def test_estimated_determinant_errs_by_under_a_hundredth_of_a_standard_error(design, monkeypatch):
    ratings = generate_ratings(design, 300, 2000)
    expected = fk.icc(ratings, form="ICC(2,1)", ci="percentile")
    use_estimates(monkeypatch)
    monkeypatch.delattr(reml_systems.DenseSystem, "solve")
    estimate = fk.icc(ratings, form="ICC(2,1)", ci="percentile")
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx(
        (expected.value, expected.low, expected.high), abs=expected.se / 100
    )


def test_more_raters_than_a_dense_matrix_allows():
    details = fk.icc(generate_ratings("random", 12_000, 30_000), form="ICC(2,1)", ci=None).details
    variances = [details[f"var_{name}"] for name in ("item", "rater", "residual")]
    assert variances == pytest.approx([1, 0.25, 0.36], rel=0.05)


def test_slow_convergence_uses_the_dense_matrix_or_raises(monkeypatch):
    ratings = generate_ratings("neighbors", 100, 500)
    expected = fk.icc(ratings, form="ICC(2,1)", ci=None).value
    use_estimates(monkeypatch)
    monkeypatch.setattr(reml_systems, "_MAX_ITERATION_COUNT", 2)
    assert fk.icc(ratings, form="ICC(2,1)", ci=None).value == pytest.approx(expected, abs=1e-5)
    monkeypatch.setattr(reml_fit, "_MAX_DENSE_RATER_COUNT", 50)
    with pytest.raises(fk.InputError, match="did not converge with 100 raters"):
        fk.icc(ratings, form="ICC(2,1)", ci=None)
