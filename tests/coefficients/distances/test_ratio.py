"""The binned sums of a large sample, against the series and against every pair of labels."""

import numpy as np
import pytest

import fastkappa as fk
from fastkappa.coefficients.distances import ratio
from tests.tables import generate_scores


@pytest.fixture
def shortcut_results(monkeypatch):
    """Use the shortcut at any size, and record whether each call took it."""
    recorded, sum_sample = [], ratio.RatioDistance.sum_sample

    def record_result(*arguments):
        recorded.append((sums := sum_sample(*arguments)) is not None)
        return sums

    monkeypatch.setattr(ratio, "_MIN_BINNED_ENTRY_COUNT", 0)
    monkeypatch.setattr(ratio, "_CHUNK_ENTRY_COUNT", 100)
    monkeypatch.setattr(ratio.RatioDistance, "sum_sample", record_result)
    return recorded


def compute_ratio_distance(a, b):
    return ((a - b) / np.where(a + b > 0, a + b, 1)) ** 2


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("log_spread", "is_binned"), [(1e-9, False), (0.15, True), (2, True), (30, True)]
)
def test_binned_sums_match_every_pair(log_spread, is_binned, has_zeros, shortcut_results):
    scores = generate_scores(400, 3)
    table = np.exp(log_spread * (scores - scores.mean()) / scores.std())
    table[:20], table[20:30, 1] = table[0], table[20:30, 0]
    if has_zeros:
        table[40:60, :2] = 0
    within = compute_ratio_distance(table[:, None], table[..., None]).sum() / 2
    overall = compute_ratio_distance(table.ravel(), table.reshape(-1, 1)).sum()
    value = fk.krippendorff_alpha(table, level="ratio", ci=None).value
    assert shortcut_results == [is_binned]
    assert value == pytest.approx(1 - within * (table.size - 1) / overall, abs=1e-12)


@pytest.mark.parametrize("ci", ["smoothed", "analytic"])
def test_binned_sums_use_sampling_weights(ci, shortcut_results, monkeypatch):
    table = np.exp(generate_scores(400, 4, missing_rate=0.2) / 4)
    table[0] = 2.0 ** np.ceil(np.log2(np.nanmax(table)))  # The last bin then has no width.
    options = {"level": "ratio", "weight": np.arange(400) % 7 + 0.5, "ci": ci, "n_resamples": 50}
    binned = fk.krippendorff_alpha(table, **options)
    monkeypatch.setattr(ratio, "_MIN_BINNED_ENTRY_COUNT", np.inf)
    expected = fk.krippendorff_alpha(table, **options)
    assert shortcut_results == [True, False]
    assert (binned.value, binned.low, binned.high) == pytest.approx(
        (expected.value, expected.low, expected.high), abs=1e-12
    )
