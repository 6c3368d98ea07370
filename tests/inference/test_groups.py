"""Estimates for each group of the ``by`` columns."""

import math

import numpy as np
import polars as pl
import pytest

import fastkappa as fk
from fastkappa.inference import groups
from tests.tables import LONG, as_long, generate_scores

pytestmark = pytest.mark.filterwarnings("ignore::fastkappa.errors.UndefinedWarning")

TABLES_BY_TASK = {
    "a": generate_scores(40, 3, missing_rate=0.2, digits=0),
    "b": generate_scores(25, 3, seed=1, digits=0) + 1e9,
    "c": np.array([[0, 0, 0]] * 30 + [[0, 0, 1]] * 3),
    "constant": np.ones((5, 3)),
    "one rating per item": np.array([[1, np.nan], [np.nan, 2]]),
    None: generate_scores(10, 3, seed=2, digits=0),
}
FRAME = pl.concat(
    as_long(table).with_columns(task=pl.lit(name, pl.String))
    for name, table in TABLES_BY_TASK.items()
)


@pytest.mark.parametrize("ci", [None, "smoothed", "bca"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            ("krippendorff_alpha", {"level": level})
            for level in ("nominal", "ordinal", "interval", "ratio")
        ),
        ("fleiss_kappa", {}),
        ("percent_agreement", {}),
        ("gwet_ac", {"weights": "linear"}),
        ("conger_kappa", {}),
    ],
)
def test_group_result_equals_the_result_of_its_rows_only(name, options, ci):
    ratings = fk.Ratings.from_long(FRAME, **LONG, by="task")
    table = fk.agreement(ratings, coefficients=name, ci=ci, n_resamples=200, **options)
    assert table["task"].to_list() == list(TABLES_BY_TASK)
    for row in table.iter_rows(named=True):
        if row["task"] == "one rating per item":
            assert math.isnan(row["value"])
            assert "two ratings" in row["notes"]
            continue
        group_ratings = fk.Ratings.from_long(as_long(TABLES_BY_TASK[row["task"]], seed=3), **LONG)
        expected = getattr(fk, name)(group_ratings, ci=ci, n_resamples=200, **options)
        for key in "value", "low", "high", "n_items", "n_ratings":
            assert row[key] == pytest.approx(
                getattr(expected, key), abs=0 if ci else 1e-12, nan_ok=True
            )
        assert row["notes"] == " ".join(expected.notes)


def test_multiple_group_and_label_columns():
    frame = FRAME.with_columns(level=pl.col("item") % 2, high=pl.col("label") > 10)
    ratings = fk.Ratings.from_long(
        frame, item="item", rater="rater", label=["label", "high"], by=["task", "level"]
    )
    table = fk.agreement(ratings, coefficients="fleiss_kappa", ci=None)
    assert table.columns[:3] == ["task", "level_group", "label"]
    assert table[:3, :3].rows() == [("a", 0, "label"), ("a", 0, "high"), ("a", 1, "label")]
    group_frame = frame.filter(task="a", level=0)
    assert table["value"][1] == pytest.approx(
        fk.fleiss_kappa(fk.Ratings.from_long(group_frame, item="item", label="high")).value
    )


def test_two_rater_coefficient_allows_different_raters_per_group():
    frame = FRAME.filter(
        pl.col("task").is_in(["a", "b"]) & (pl.col("rater") != 1) | (pl.col("task") == "c")
    )
    frame = frame.with_columns(rater=pl.format("{} {}", "task", "rater"))
    table = fk.agreement(fk.Ratings.from_long(frame, **LONG, by="task"), coefficients="cohen_kappa")
    assert table["value"][1] == pytest.approx(fk.cohen_kappa(TABLES_BY_TASK["b"][:, ::2]).value)
    assert "for two raters" in table["notes"][2]


def test_scalar_function_on_groups_raises_and_names_agreement():
    with pytest.raises(fk.InputError, match="agreement"):
        fk.fleiss_kappa(fk.Ratings.from_long(FRAME, **LONG, by="task"))


def generate_small_groups(class_count, seed=0):
    """Return 48 groups of 1 to 140 items, some with one label or with one rating per item."""
    generator, frames = np.random.default_rng(seed), []
    for group in range(48):
        item_count = [1, 2, 3, 140][group] if group < 4 else 12 + group % 3
        proportions = generator.dirichlet(np.ones(class_count) * (0.1 if group % 2 else 5))
        table = fk.simulate_labels(generator, item_count, 12, proportions, 0.7).astype(float)
        table[generator.random(table.shape) < (0.85 if group % 3 else 0.5)] = np.nan
        table[:, 0] = generator.choice(class_count, item_count, p=proportions)
        if group == 4:
            table[:, 1:] = np.nan
        frames.append(as_long(table * (group != 5)).drop_nans().with_columns(group=group))
    return pl.concat(frames)


@pytest.mark.parametrize(
    ("name", "class_count", "options"),
    [
        ("krippendorff_alpha", 2, {"level": "nominal"}),
        ("krippendorff_alpha", 9, {"level": "nominal", "ci": "percentile"}),
        ("krippendorff_alpha", 80, {"level": "nominal"}),
        ("krippendorff_alpha", 4, {"level": "nominal", "categories": range(70)}),
        ("fleiss_kappa", 20, {}),
        ("fleiss_kappa", 3, {"single_rating_items": "keep", "random_raters": True}),
        ("percent_agreement", 3, {}),
    ],
)
def test_stacked_group_equals_its_rows_only(name, class_count, options, monkeypatch):
    frame, options = generate_small_groups(class_count), {**LONG, "n_resamples": 300, **options}
    stacked_groups, create_sample = [], groups.StackedSample
    monkeypatch.setattr(
        groups, "StackedSample", lambda s: stacked_groups.extend(s.groups) or create_sample(s)
    )
    table = fk.agreement(frame, coefficients=name, by="group", **options)
    assert len(stacked_groups) >= 43
    for group, estimate in enumerate(table.result.estimates):
        rows = frame.filter(group=group).drop("group")
        if rows["item"].is_unique().all():
            assert math.isnan(estimate.value)
            assert "two ratings" in estimate.notes[0]
            continue
        expected = getattr(fk, name)(rows, **options)
        assert estimate == expected.replace_fields(distribution=np.empty(0), rows={}), group
