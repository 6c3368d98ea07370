"""First-order replicates, against finite differences and against the exact bootstrap."""

import numpy as np
import pytest

import fastkappa as fk
from fastkappa.api.ratings import get_single_encoded
from fastkappa.coefficients import COEFFICIENTS, cohen
from fastkappa.coefficients.algorithms import concordance, ranks
from fastkappa.coefficients.model import CoefficientOptions, FitContext
from fastkappa.inference import linearization
from fastkappa.inference.estimator import get_coefficient_data
from fastkappa.inference.sample import Sample
from fastkappa.inference.weighting import BlockWeighting


def generate_scores(item_count, rater_count, correlation, seed=0):
    generator = np.random.default_rng(seed)
    errors = generator.normal(size=(item_count, rater_count)) * (1 / correlation - 1) ** 0.5
    return generator.normal(size=(item_count, 1)) + errors


@pytest.fixture
def outcomes(monkeypatch):
    """Record whether each attempt to linearize succeeded."""
    recorded, draw = [], linearization.draw_linearized_replicates

    def record_outcome(*arguments):
        recorded.append((replicates := draw(*arguments)) is not None)
        return replicates

    monkeypatch.setattr(linearization, "draw_linearized_replicates", record_outcome)
    return recorded


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "rater_count", "has_missing"),
    [
        ("krippendorff_alpha", {"level": "ordinal"}, 4, True),
        ("spearman", {}, 2, False),
        ("kendall_tau", {}, 2, False),
        ("kendall_w", {}, 4, False),
        ("light_kappa", {}, 4, True),
        ("light_kappa", {"weights": "linear"}, 4, True),
        ("light_kappa", {"weights": "quadratic"}, 4, True),
        ("conger_kappa", {}, 40, True),
        ("conger_kappa", {"weights": "linear"}, 40, True),
        ("conger_kappa", {"weights": "radical"}, 40, True),
    ],
)
def test_influence_is_the_derivative_in_each_weight(
    name, options, rater_count, has_missing, is_sparse, monkeypatch
):
    if is_sparse:
        monkeypatch.setattr(cohen, "_MAX_DENSE_SUM_COUNT", 0)
        monkeypatch.setattr(ranks, "_MIN_SWEPT_ROW_COUNT", 0)
        monkeypatch.setattr(concordance, "_LOW_BIT_COUNT", 2)
        monkeypatch.setattr(concordance, "_TASK_ROW_COUNT", 10)
    table = (4 * generate_scores(60, rater_count, 0.7)).round()
    if has_missing:
        table[np.random.default_rng(1).random(table.shape) > 3.5 / rater_count] = np.nan
    coefficient, options = COEFFICIENTS[name], CoefficientOptions(**options)
    encoded = get_single_encoded(fk.Ratings.from_wide(table))
    sample = Sample(coefficient, get_coefficient_data(coefficient, options, encoded), False)
    model = coefficient.fit(FitContext(sample.patterns, options, sample.observed, sample.totals))
    # At a million times the weights, α's n - 1 is n.
    frequency, step = sample.patterns.frequency[:, None] * 1e6, 100
    above, below = (
        model.evaluate(BlockWeighting(sample.blocks, [weights].__getitem__)).value
        for weights in (frequency + sign * step * np.eye(len(frequency)) for sign in (1, -1))
    )
    (influence,) = linearization.compute_influences(model, sample.observed, sample.blocks)
    np.testing.assert_allclose(influence, (above - below) / (2 * step) * 1e6, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "options", "design"),
    [
        ("spearman", {}, None),
        ("kendall_tau", {"ci": "percentile"}, None),
        ("krippendorff_alpha", {"level": "ordinal"}, "weight"),
        ("krippendorff_alpha", {"level": "ordinal"}, "cluster"),
    ],
)
def test_linearized_interval_matches_exact_bootstrap(name, options, design, outcomes, monkeypatch):
    table = generate_scores(20_000, 2, 0.6)
    if design:
        options |= {design: np.argsort(table[:, 0]).argsort() % 4000 + 1}
    estimate = getattr(fk, name)(table, n_resamples=8000, **options)
    monkeypatch.setattr(linearization, "MIN_TERM_COUNT", np.inf)
    exact = getattr(fk, name)(table, n_resamples=8000, **options)
    assert outcomes == [True]
    assert estimate.value == exact.value
    assert estimate.se == pytest.approx(exact.se, rel=0.07)
    assert [estimate.low, estimate.high] == pytest.approx(
        [exact.low, exact.high], abs=0.3 * exact.se
    )


def test_inaccurate_linearization_falls_back_to_exact_bootstrap(outcomes, monkeypatch):
    table = generate_scores(9_000, 2, 0.9999)
    estimate = fk.spearman(table, n_resamples=100)
    monkeypatch.setattr(linearization, "MIN_TERM_COUNT", np.inf)
    assert outcomes == [False]
    assert estimate == fk.spearman(table, n_resamples=100)


def test_linearized_interval_ignores_row_order_and_thread_count(outcomes):
    table = generate_scores(40_000, 2, 0.6)
    assert fk.spearman(table, n_threads=1) == fk.spearman(table[::-1], n_threads=3)
    assert outcomes == [True, True]
