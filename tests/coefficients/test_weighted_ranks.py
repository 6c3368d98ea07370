"""A weighted replicate of continuous scores equals the value with each item repeated by weight."""

import numpy as np
import pytest
from scipy import stats

import fastkappa as fk
from fastkappa.coefficients import COEFFICIENTS
from fastkappa.coefficients.model import CoefficientOptions, FitContext
from fastkappa.coefficients.selection import select_patterns
from fastkappa.inference.blocks import Block
from fastkappa.inference.estimator import get_coefficient_data
from fastkappa.inference.weighting import BlockWeighting, ObservedWeighting
from tests.tables import generate_scores


def compute_ordinal_alpha(rows):
    ranks = stats.rankdata(rows, nan_policy="omit").reshape(rows.shape)
    sizes = (ranks == ranks).sum(axis=1)
    within = sizes @ np.nanvar(ranks, axis=1, ddof=1) / sizes.sum()
    return 1 - within / np.nanvar(ranks, ddof=1)


def compute_kendall_w(rows):
    return stats.friedmanchisquare(*rows).statistic / rows.shape[1] / (len(rows) - 1)


@pytest.mark.parametrize("dtype", [np.uint8, float])
@pytest.mark.parametrize("digits", [None, 3])
@pytest.mark.parametrize(
    ("name", "n_raters", "missing_rate", "reference"),
    [
        ("krippendorff_alpha", 4, 0.2, compute_ordinal_alpha),
        ("krippendorff_alpha", 2, 0, compute_ordinal_alpha),
        ("spearman", 2, 0, lambda rows: stats.spearmanr(*rows.T).statistic),
        ("kendall_tau", 2, 0, lambda rows: stats.kendalltau(*rows.T).statistic),
        ("kendall_w", 6, 0, compute_kendall_w),
    ],
)
def test_replicate_equals_the_value_of_repeated_items(
    name, n_raters, missing_rate, reference, digits, dtype
):
    table = generate_scores(5000, n_raters, missing_rate=missing_rate, digits=digits)
    table[:40, 1], table[40:60] = table[:40, 0], table[60]
    coefficient, options = COEFFICIENTS[name], CoefficientOptions(level="ordinal")
    coefficient_data = get_coefficient_data(
        coefficient, options, fk.Ratings.from_wide(table)._encoded_ratings[0]
    )
    patterns = select_patterns(coefficient, coefficient_data.sample)
    block = Block(patterns, slice(0, len(patterns)), use_cache=True)
    observed, totals = ObservedWeighting([block]), patterns.size_summary
    model = coefficient.fit(FitContext(patterns, options, observed, totals))
    assert model.batch_size
    weights = np.random.default_rng(0).poisson(1, (len(patterns), 3)).astype(dtype)
    replicates = model.evaluate(BlockWeighting([block], lambda _: weights)).value

    rows = np.full((len(patterns), n_raters), np.nan)
    rows[np.arange(n_raters) < patterns.sizes[:, None]] = patterns.get_entry_values().repeat(
        patterns.counts
    )
    keywords = {"level": "ordinal"} if name == "krippendorff_alpha" else {}
    expected = [
        reference(rows.repeat(replicate_weights.astype(int), axis=0))
        for replicate_weights in weights.T
    ]
    assert getattr(fk, name)(table, n_resamples=20, **keywords).value == pytest.approx(
        reference(rows.repeat(patterns.frequency, axis=0)), abs=1e-11
    )
    assert replicates == pytest.approx(expected, abs=1e-11)
    single_replicate = model.evaluate(BlockWeighting([block], lambda _: weights[:, :1].copy()))
    assert single_replicate.value.item() == pytest.approx(expected[0], abs=1e-11)


@pytest.mark.parametrize("digits", [None, 4, 2])
def test_large_samples_match_scipy(digits):
    table = generate_scores(150_000, 2, digits=digits)
    for function, reference in (fk.spearman, stats.spearmanr), (fk.kendall_tau, stats.kendalltau):
        assert function(table).value == pytest.approx(reference(*table.T).statistic, abs=1e-12)
    assert fk.krippendorff_alpha(table, level="ordinal", ci=None).value == pytest.approx(
        compute_ordinal_alpha(table), abs=1e-12
    )


def test_as_many_labels_as_ratings_need_not_all_be_used():
    table = np.random.default_rng(0).integers(6000, size=(3000, 2))
    estimate = fk.krippendorff_alpha(table, level="ordinal", categories=range(6000), ci=None)
    assert estimate.value == pytest.approx(compute_ordinal_alpha(table), abs=1e-12)


@pytest.mark.parametrize("weight", [None, np.arange(5000) % 7 + 0.3])
def test_equal_rankings_give_exactly_one(weight):
    scores = generate_scores(5000, 1)
    for function in fk.spearman, fk.kendall_w:
        assert function(np.c_[scores, 2 * scores], weight=weight, ci=None).value == 1
    estimate = fk.krippendorff_alpha(np.c_[scores, scores], level="ordinal", weight=weight, ci=None)
    assert estimate.value == 1
