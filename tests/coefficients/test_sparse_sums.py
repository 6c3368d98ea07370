"""The algorithms for many labels, raters or set members, against the direct ones."""

import numpy as np
import pytest

import fastkappa as fk
from fastkappa.api.ratings import get_single_encoded
from fastkappa.coefficients import cohen
from fastkappa.coefficients.algorithms import reml_fit
from fastkappa.coefficients.distances import base, sets
from fastkappa.coefficients.distances.registry import create_weights_distance
from fastkappa.coefficients.model import CoefficientOptions, FitContext
from tests import naive


def generate_sparse_table(item_count, rater_count, label_count, density):
    generator = np.random.default_rng(0)
    table = generator.integers(label_count, size=(item_count, 1))
    table = table + generator.integers(3, size=(item_count, rater_count)) * 1.0
    return np.where(generator.random(table.shape) < density, table, np.nan)


@pytest.mark.parametrize("ci", ["smoothed", "analytic"])
@pytest.mark.parametrize("weights", [None, "linear", "radical"])
@pytest.mark.parametrize("label_count", [30, 400])
def test_sparse_conger_kappa_matches_dense(label_count, weights, ci, monkeypatch):
    table = generate_sparse_table(150, 40, label_count, 0.1)
    figures = []
    for limit in 0, np.inf:
        monkeypatch.setattr(cohen, "_MAX_DENSE_SUM_COUNT", limit)
        estimate = fk.conger_kappa(table, weights=weights, ci=ci, n_resamples=100)
        figures.append([estimate.value, estimate.low, estimate.high, estimate.se])
    np.testing.assert_allclose(*figures, rtol=1e-10)


@pytest.mark.parametrize("weights", ["linear", "radical"])
def test_light_kappa_with_many_labels_is_the_mean_of_cohen_kappas(weights):
    table = generate_sparse_table(200, 3, 400, 0.8)
    pairs = [table[:, pair] for pair in ([0, 1], [0, 2], [1, 2])]
    expected = np.mean([fk.cohen_kappa(pair, weights=weights, ci=None).value for pair in pairs])
    assert fk.light_kappa(table, weights=weights, ci=None).value == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("level", ["jaccard", "masi"])
@pytest.mark.parametrize(("min_size", "max_size"), [(0, 3), (0, 14), (12, 14)])
@pytest.mark.parametrize("n_resamples", [100, 200], ids=["sparse", "dense"])
def test_subset_expansion_matches_naive_alpha(level, min_size, max_size, n_resamples, monkeypatch):
    generator = np.random.default_rng(0)
    sizes = generator.integers(min_size, max_size + 1, (40, 3))
    rows = [[frozenset(generator.permutation(16)[:n].tolist()) for n in row] for row in sizes]
    direct = fk.krippendorff_alpha(rows, level=level, n_resamples=n_resamples)
    monkeypatch.setattr(sets, "_MAX_BITSET_WORK", 0)
    monkeypatch.setattr(sets, "_MAX_DENSE_WORD_COUNT", 0)
    estimate = fk.krippendorff_alpha(rows, level=level, n_resamples=n_resamples)
    assert estimate.value == pytest.approx(naive.alpha(rows, level), abs=1e-11)
    np.testing.assert_allclose(estimate.distribution, direct.distribution, atol=1e-11)


@pytest.mark.parametrize("weights", ["linear", "ratio", "circular"])
@pytest.mark.parametrize("max_label", [500, 1e18])
def test_sum_to_others_of_a_heavily_rated_item_matches_its_pairs(weights, max_label):
    generator = np.random.default_rng(0)
    table = generator.integers(501, size=(5, 900)) * 1.0
    if weights != "circular":  # The wider range has several segments of the ratio's series.
        table = np.where(table > 0, max_label ** (table / 500), 0)
    table[1:4, 6:] = np.nan
    patterns = get_single_encoded(fk.Ratings.from_wide(table, rows="items")).get_patterns()
    context = FitContext(patterns, CoefficientOptions(weights=weights), None, None)
    _, distance = create_weights_distance(context)
    expected = base.Distance.sum_to_others(distance, patterns)
    np.testing.assert_allclose(distance.sum_to_others(patterns), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("team_count", "rater_sd", "residual_sd"),
    [(1, 0.5, 0.6), (30, 0.5, 0.6), (1, 0, 0.6), (1, 1, 0.01)],
)
def test_reml_by_approximation_matches_exact(team_count, rater_sd, residual_sd, monkeypatch):
    generator, shape = np.random.default_rng(0), (900, 120)
    table = generator.normal(size=(900, 1)) + rater_sd * generator.normal(size=120)
    table += residual_sd * generator.normal(size=shape)
    is_in_team = np.subtract(*np.indices(shape)) % team_count == 0
    table[~is_in_team | (generator.random(shape) > 0.03 * team_count)] = np.nan
    expected = fk.icc(table, form="ICC(2,1)", ci=None)
    monkeypatch.setattr(reml_fit, "_MIN_APPROXIMATED_WORK", 1)
    estimate = fk.icc(table, form="ICC(2,1)", ci=None)
    assert estimate.value == pytest.approx(expected.value, abs=1e-5)
    assert estimate.details["reml_criterion"] == pytest.approx(
        expected.details["reml_criterion"], abs=1e-5
    )
