"""The second interval, for new raters from the same pool."""

import numpy as np
import polars as pl
import pytest

import fastkappa as fk
from fastkappa.coefficients import COEFFICIENTS
from fastkappa.coefficients.model import CoefficientOptions
from fastkappa.inference import rater_effects
from fastkappa.inference.rater_effects import compute_rater_effects
from tests.tables import LONG, as_long, generate_scores


def generate_unequal_raters(item_count=400, rater_count=30, missing_rate=0.85, seed=0):
    generator = np.random.default_rng(seed)
    errors = generator.normal(size=(item_count, rater_count)) * generator.uniform(
        0.2, 1.8, rater_count
    )
    table = (generator.normal(size=(item_count, 1)) + errors).round().clip(-2, 2) + 3
    return np.where(generator.random(table.shape) < missing_rate, np.nan, table)


TABLE, COMPLETE = generate_unequal_raters(), generate_unequal_raters(missing_rate=0)


def get_limits(estimate):
    return estimate.random_rater_low, estimate.random_rater_high


@pytest.mark.parametrize(
    ("name", "options", "table", "tolerance"),
    [
        *(
            ("krippendorff_alpha", {"level": x}, TABLE, 0.02)
            for x in ("nominal", "ordinal", "ratio")
        ),
        ("fleiss_kappa", {}, TABLE, 0.02),
        ("fleiss_kappa", {"single_rating_items": "keep"}, TABLE, 0.02),
        ("gwet_ac", {"weights": "linear"}, TABLE, 0.02),
        ("brennan_prediger", {}, TABLE, 0.02),
        ("percent_agreement", {"weights": "quadratic"}, TABLE, 0.02),
        ("kendall_w", {}, COMPLETE, 0.02),
        # These take the effects of a coefficient that pools the raters.
        ("conger_kappa", {}, TABLE, 0.15),
        ("light_kappa", {}, COMPLETE, 0.15),
        ("icc", {"form": "ICC(1,1)"}, COMPLETE, 0.15),
    ],
)
def test_effects_match_leaving_out_each_rater(name, options, table, tolerance):
    function, coefficient = getattr(fk, name), COEFFICIENTS[name]
    values = [function(np.delete(table, r, 1), ci=None, **options).value for r in range(30)]
    expected = np.array(values) - np.mean(values)
    surrogate = coefficient.get_rater_surrogate(coefficient, CoefficientOptions(**options))
    ratings = fk.Ratings.from_wide(table)._encoded_ratings[0]
    changes = compute_rater_effects(coefficient, surrogate, ratings).changes[:, 0]
    changes = changes * surrogate.get_slope(function(table, ci=None, **options))
    assert np.linalg.norm(changes - expected) < tolerance * np.linalg.norm(expected)


def test_default_adds_an_interval_and_keeps_the_first():
    default, fixed, random = (
        fk.krippendorff_alpha(TABLE, level="ordinal", random_raters=option)
        for option in (None, False, True)
    )
    assert get_limits(fixed) == (None, None)
    assert (default.low, default.high, default.se) == (fixed.low, fixed.high, fixed.se)
    assert default.random_rater_low < default.low < default.high < default.random_rater_high
    assert (random.low, random.high) == get_limits(random) == get_limits(default)
    assert random.se / fixed.se == pytest.approx(
        (random.high - random.low) / (fixed.high - fixed.low), rel=0.1
    )


def test_anonymous_or_few_raters_get_no_interval():
    anonymous = fk.Ratings.from_long(as_long(TABLE), item="item", label="label")
    lists = fk.Ratings.from_lists(COMPLETE.tolist())
    for data in anonymous, lists, COMPLETE[:, :9]:
        assert get_limits(fk.fleiss_kappa(data)) == (None, None)
    assert fk.fleiss_kappa(COMPLETE[:, :9], random_raters=True).random_rater_low is not None
    with pytest.raises(fk.InputError, match="3 or more known raters"):
        fk.fleiss_kappa(anonymous, random_raters=True)


def test_icc_counts_raters_once_and_only_where_they_are_random():
    absolute = fk.icc(COMPLETE, form="ICC(2,1)")
    assert get_limits(absolute) == (absolute.low, absolute.high)
    assert get_limits(fk.icc(COMPLETE, form="ICC(3,1)")) == (None, None)
    with pytest.raises(fk.InputError, match="these raters only"):
        fk.icc(COMPLETE, form="ICC(3,1)", random_raters=True)


def test_many_items_do_not_narrow_it():
    estimate = fk.fleiss_kappa(generate_unequal_raters(20_000, 12, 0.5))
    assert estimate.high - estimate.low < 0.01
    assert estimate.random_rater_high - estimate.random_rater_low > 0.1
    assert "raters_dominate" in [note.code for note in estimate.notes]


def test_equal_weights_change_nothing_and_copies_in_a_cluster_little():
    expected = fk.fleiss_kappa(TABLE, ci="analytic")
    weighted = fk.fleiss_kappa(TABLE, ci="analytic", weight=np.full(len(TABLE), 7.0))
    assert get_limits(weighted) == pytest.approx(get_limits(expected))
    clusters = np.arange(len(TABLE)).repeat(5)
    copies = fk.fleiss_kappa(TABLE.repeat(5, axis=0), ci="analytic", cluster=clusters)
    assert get_limits(copies) == pytest.approx(get_limits(expected), abs=1e-6)


@pytest.mark.parametrize("name", ["krippendorff_alpha", "gwet_ac"])
def test_each_group_has_the_interval_that_it_would_have_alone(name):
    tables = {"a": TABLE, "b": generate_unequal_raters(seed=1) + 2, "few": COMPLETE[:50, :4]}
    frame = pl.concat(as_long(t).with_columns(group=pl.lit(key)) for key, t in tables.items())
    options = {"level": "ordinal"} if name == "krippendorff_alpha" else {}
    result = fk.agreement(
        fk.Ratings.from_long(frame, **LONG, by="group"), coefficients=name, **options
    )
    for group, *limits in result.select("group", "random_rater_low", "random_rater_high").rows():
        expected = get_limits(getattr(fk, name)(tables[group], **options))
        assert limits == pytest.approx(expected)
    assert result["random_rater_low"].null_count() == 1


def test_category_table_matches_each_label_against_the_rest():
    table = fk.category_table(TABLE, ci="analytic")
    for label, low in table.select("label", "kappa_random_rater_low").rows():
        binary = np.where(np.isnan(TABLE), np.nan, label == TABLE)
        assert low == pytest.approx(
            fk.fleiss_kappa(binary, ci="analytic").random_rater_low, abs=1e-3
        )


def test_real_crowd(public_data):
    ratings = fk.Ratings.from_long(
        public_data / "rte_long.csv", item="item", rater="worker", label="label"
    )
    # The symmetric jackknife interval is about 0.24 ± 0.19, and the lower side is 10% longer.
    expected = 0.24 - 1.1 * 0.19, 0.24 + 0.19
    assert get_limits(fk.krippendorff_alpha(ratings)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
@pytest.mark.parametrize("design", [{}, {"weight": "weight"}])
def test_cells_in_chunks_give_the_same_interval(level, design, monkeypatch):
    frame = as_long(
        generate_scores(400, 12, missing_rate=0.6, digits=0 if level == "nominal" else 2)
    )
    frame = frame.with_columns(weight=pl.col("item") % 3 + 1)
    options = {**LONG, **design, "level": level, "n_resamples": 50}
    expected = fk.krippendorff_alpha(frame, **options)
    monkeypatch.setattr(rater_effects, "_CHUNK_CELL_COUNT", 100)
    monkeypatch.setattr(rater_effects.EncodedRatings, "get_rater_cells", None)
    assert fk.krippendorff_alpha(frame, **options) == expected
    assert expected.random_rater_low < expected.low
