"""Replicates follow the item bootstrap's distribution, and a seed determines them."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import fastkappa as fk
from fastkappa.inference import bootstrap
from tests import naive
from tests.tables import LONG, as_long, as_rows, generate_scores

SIGNIFICANCE_LEVEL = 1e-3  # Seeds are fixed, so the p-values are deterministic.


@pytest.mark.parametrize(
    ("name", "options", "reference"),
    [
        ("krippendorff_alpha", {"level": "nominal"}, naive.alpha),
        ("krippendorff_alpha", {"level": "ordinal"}, lambda rows: naive.alpha(rows, "ordinal")),
        ("fleiss_kappa", {"weights": "linear"}, lambda rows: naive.fleiss_kappa(rows, "linear")),
        ("cohen_kappa", {}, naive.cohen_kappa),
        ("light_kappa", {}, naive.light_kappa),
        ("spearman", {}, naive.spearman),
        ("kendall_tau", {}, naive.kendall_tau),
        ("icc", {"form": "ICC(2,1)"}, lambda rows: naive.icc(rows, "ICC(2,1)")),
    ],
)
def test_replicates_match_a_naive_bootstrap(name, options, reference):
    rows = as_rows(generate_scores(25, 2, digits=0))
    result = getattr(fk, name)(rows, ci="percentile", n_resamples=20_000, **options)
    expected = naive.draw_bootstrap_replicates([[row] for row in rows], reference, 600, seed=1)
    assert (
        stats.ks_2samp(result.distribution.round(9), expected.round(9)).pvalue > SIGNIFICANCE_LEVEL
    )


@pytest.mark.parametrize(
    ("n_items", "digits"),
    [(40_000, None), (40_000, 2), (120_000, -1)],
    ids=["distinct", "mixed", "common"],
)
def test_each_sampler_matches_a_naive_bootstrap_at_scale(n_items, digits):
    table = generate_scores(n_items, 2) * (2 if digits == -1 else 1)
    table = table if digits is None else table.round(digits)
    item_statistics = np.column_stack(
        [np.diff(table)[:, 0] ** 2, table.sum(axis=1), (table**2).sum(axis=1)]
    )
    generator, rating_count = np.random.default_rng(1), 2 * n_items
    sums = [
        np.bincount(generator.integers(n_items, size=n_items), minlength=n_items) @ item_statistics
        for _ in range(500)
    ]
    within, total, squares = np.transpose(sums)
    expected = 1 - (rating_count - 1) * within / (rating_count * squares - total**2)
    result = fk.krippendorff_alpha(table, level="interval", ci="percentile")
    assert stats.ks_2samp(result.distribution, expected).pvalue > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval", "ratio"])
@pytest.mark.parametrize("ci", ["smoothed", "bca"])
def test_result_is_independent_of_row_order_and_thread_count(level, ci):
    table = generate_scores(
        70_000 if level == "interval" else 3000,
        3,
        missing_rate=0.1,
        digits=1 if level == "nominal" else 3,
    )
    results = {
        fk.krippendorff_alpha(
            fk.Ratings.from_long(as_long(table, seed=thread_count), **LONG, n_threads=thread_count),
            level=level,
            ci=ci,
            n_threads=thread_count,
            n_resamples=300,
        )
        for thread_count in (1, 2, 5)
    }
    assert len(results) == 1


def test_reported_seed_reproduces_the_result():
    table = generate_scores(50, 3, digits=0)
    result = fk.fleiss_kappa(table, rng=np.random.default_rng(5))
    assert result == fk.fleiss_kappa(table, rng=result.seed)
    assert result.low != fk.fleiss_kappa(table, rng=1).low


def test_concurrent_calls_equal_sequential_calls():
    ratings = fk.Ratings.from_wide(generate_scores(20_000, 3))

    def compute_alpha(seed):
        return fk.krippendorff_alpha(ratings, level="interval", rng=seed, n_resamples=300)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(compute_alpha, range(12))) == list(map(compute_alpha, range(12)))


def _compute_lower_bound(_=None):
    return fk.krippendorff_alpha(generate_scores(20_000, 3), level="interval", n_resamples=300).low


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_forked_process_can_resample():
    expected = _compute_lower_bound()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_compute_lower_bound).get(60) == expected


def test_undefined_replicates_are_counted():
    result = fk.fleiss_kappa([[0, 0]] * 9 + [[1, 1]], ci="percentile")
    assert result.n_undefined == np.isnan(result.distribution).sum()
    assert result.n_undefined / 2000 == pytest.approx(0.9**10, abs=0.04)
    assert f"{result.n_undefined} of 2,000" in result.notes[0]


@pytest.mark.parametrize("pseudo_frequency", [(), (0.5, 1.5)])
def test_shared_draws_are_multinomial(pseudo_frequency):
    cumulative_counts, pseudo_draws = bootstrap.draw_shared_items(
        30, pseudo_frequency, 16_000, (0,)
    )
    draws = np.vstack([np.diff(cumulative_counts, axis=0), pseudo_draws.reshape(-1, 16_000)])
    probabilities = np.r_[np.ones(30), pseudo_frequency] / (30 + sum(pseudo_frequency))
    assert (draws.sum(axis=0) == 30).all()
    assert draws.mean(axis=1) == pytest.approx(30 * probabilities, abs=0.04)
    covariance = 30 * (np.diag(probabilities) - np.outer(probabilities, probabilities))
    assert np.cov(draws) == pytest.approx(covariance, abs=0.06)
