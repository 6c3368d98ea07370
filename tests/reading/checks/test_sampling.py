"""Tables whose rows represent unequal numbers of items."""

import numpy as np
import polars as pl
import pytest

import fastkappa as fk
from fastkappa.batch import loading
from tests.cli.running import run_expecting_error, run_json
from tests.reading.helpers import expect_failed_check

SPAN_ROLES = {name: name for name in ("item", "rater", "start", "end")}


@pytest.fixture(scope="module")
def population():
    generator = np.random.default_rng(0)
    truth = generator.random(20_000) < 0.05
    a, b = (truth ^ (generator.random(len(truth)) < 0.03) for _ in range(2))
    return pl.DataFrame({"a": a.astype(int), "b": b.astype(int)})


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_stratified_sample_needs_its_weights(population, is_partitioned, tmp_path, monkeypatch):
    path = tmp_path / "sample.csv"
    sample = fk.stratified_sample(population, n=1500, oversample="b")
    sample.write_csv(path)
    if is_partitioned:
        monkeypatch.setattr(loading, "estimate_encoding_bytes", lambda *_: 2**60)
    with expect_failed_check("unused_weight_column", 'weight="weight"'):
        fk.Ratings.from_wide(path, raters=["a", "b"])
    arguments = ["agree", path, "--raters", "a,b", "--coefficient", "cohen_kappa"]
    assert "--weight weight" in run_expecting_error(*arguments)
    (weighted,) = run_json(*arguments, "--weight", "weight")
    (unweighted,) = run_json(*arguments, "--skip-checks", "unused_weight_column")
    for result, weight in (weighted, sample["weight"]), (unweighted, None):
        expected = fk.cohen_kappa(sample["a"], sample["b"], weight=weight, ci=None).value
        assert result["value"] == pytest.approx(expected)
    assert weighted["value"] != pytest.approx(unweighted["value"])


@pytest.mark.parametrize(
    "weights",
    [
        np.random.default_rng(0).normal(70, 10, 400).round(),
        np.random.default_rng(0).normal(70, 10, 400),
        [1.0] * 400,
        [1, 2, 5, 1] * 100,
        [1, 2, 5, 10] * 100,
        [1.0, 2.0, 5.0, 10.0] * 100,
        [10, 20, 30, 100] * 100,
        ["light", "heavy"] * 200,
        [[1, 2]] * 400,
    ],
    ids=[
        "kilograms",
        "unrounded",
        "constant",
        "priorities",
        "points",
        "float points",
        "large points",
        "words",
        "lists",
    ],
)
def test_other_column_named_weight_is_ignored(population, weights):
    frame = population.head(400).with_columns(weight=pl.Series(weights))
    ratings = fk.Ratings.from_wide(frame, raters=["a", "b"])
    expected = fk.cohen_kappa(frame["a"], frame["b"], ci=None).value
    assert fk.cohen_kappa(ratings, ci=None).value == expected


@pytest.mark.parametrize(
    "name", ["Freq", "n", "count", "size", "Cases", "n_items", "Total", "weight"]
)
@pytest.mark.parametrize("layout", [["--raters", "a,b"], ["--wide"]])
def test_tallied_table_needs_its_frequencies(population, name, layout, tmp_path):
    path = tmp_path / "tallies.csv"
    population.group_by("a", "b").len(name).write_csv(path)
    arguments = ["agree", path, *layout, "--coefficient", "fleiss_kappa", "--ci", "none"]
    assert f"--frequency {name}" in run_expecting_error(*arguments)
    (result,) = run_json(*arguments, "--frequency", name)
    assert result["value"] == pytest.approx(fk.fleiss_kappa(population, ci=None).value)
    (result,) = run_json(*arguments, "--skip-checks", "unused_frequency_column,non_rater_column")
    assert result["n_items"] == 4


@pytest.mark.parametrize(
    ("a", "b", "counts"),
    [
        ([0, 0, 1, 1, 1], [0, 1, 0, 1, 1], [5, 3, 8, 2, 9]),
        ([1, 2, 3, 4, 5, 5], [1, 3, 2, 5, 4, 6], [5, 3, 8, 2, 9, 4]),
        ([0, 0, 1, 1], [0, 1, 0, 1], [0.5, 1.5, 2, 4]),
        ([0, 0, 1, 1], [0, 1, 0, 1], ["few", "many", "few", "few"]),
        ([0, 0, 1, 1], [0, 1, 0, 1], [1, 2, 3, 4]),
    ],
    ids=["repeated combination", "scores", "fractions", "words", "row numbers"],
)
def test_other_column_named_count_is_ignored(a, b, counts):
    frame = pl.DataFrame({"a": a, "b": b, "count": counts}, strict=False)
    assert fk.Ratings.from_wide(frame, raters=["a", "b"]).n_items == len(a)


@pytest.mark.parametrize(("label_count", "rater_count", "strata"), [(5, 4, []), (2, 2, ["site"])])
def test_sparse_or_stratified_tally_needs_its_frequencies(label_count, rater_count, strata):
    generator = np.random.default_rng(0)
    noise = generator.integers(label_count, size=(400, rater_count))
    truth = generator.integers(label_count, size=(400, 1))
    codes = np.where(generator.random(noise.shape) < 0.9, truth, noise)
    frame = pl.DataFrame(codes)
    raters = frame.columns
    tally = frame.with_columns(site=pl.int_range(400) % 2).group_by(*raters, *strata).len("n")
    with expect_failed_check("unused_frequency_column", 'frequency="n"'):
        fk.Ratings.from_wide(tally, raters=raters)
    result = fk.fleiss_kappa(tally, raters=raters, frequency="n", ci=None)
    assert result.value == pytest.approx(fk.fleiss_kappa(frame, ci=None).value)


def test_stratified_tally_with_low_agreement_needs_its_frequencies():
    tally = {"a": [0, 0, 1, 1] * 4, "b": [0, 1] * 8, "Freq": [9, 8, 7, 12] * 4}
    with expect_failed_check("unused_frequency_column", "same number of rows"):
        fk.Ratings.from_wide(tally, raters=["a", "b"])


def test_weight_in_long_data_is_refused_only_if_items_share_its_values():
    items = np.repeat(np.arange(40), 3)
    rows = {"item": items, "label": items % 2, "weight": (110 + items) * 0.453592}
    assert fk.Ratings.from_long(rows, item="item", label="label").n_items == 40
    rows["weight"] = np.where(items % 2, 100 / 7, 10 / 3)
    with expect_failed_check("unused_weight_column", 'weight="weight"'):
        fk.Ratings.from_long(rows, item="item", label="label")


def test_spans_need_rows_for_raters_who_marked_nothing():
    rows = [(item, rater, 0, 5) for item in range(20) for rater in "ab"[: 1 + item % 2]]
    blank_rows = [(item, "b", None, None) for item in range(0, 20, 2)]

    def compute_f1(rows, **options):
        frame = pl.DataFrame(rows, list(SPAN_ROLES), orient="row")
        return fk.estimate_span_agreement(frame, **SPAN_ROLES, ci=None, **options)["value"][0]

    with expect_failed_check("unlisted_raters", "10 of 20 documents"):
        compute_f1(rows)
    assert compute_f1(rows + blank_rows) == pytest.approx(2 / 3)
    assert compute_f1(rows, skip_checks=["unlisted_raters"]) == 1


@pytest.mark.parametrize("layout", ["named", "default", "long", "partitioned"])
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Int64])
@pytest.mark.parametrize("sizes", [(400, 600), (1000, 2000), (100, 300)])
def test_round_and_close_weights_are_refused(sizes, dtype, layout, tmp_path, monkeypatch):
    a = np.repeat([1, 0], sizes)
    b = a ^ (np.random.default_rng(0).random(len(a)) < 0.1)
    sample = fk.stratified_sample({"a": a, "b": b}, n=200, oversample="a").cast({"weight": dtype})
    expected = fk.fleiss_kappa(sample, raters=["a", "b"], weight="weight").value
    flags = ["--raters", "a,b"] if layout == "named" else ["--wide"]
    if layout in ("long", "partitioned"):
        sample = sample.with_row_index("item").unpivot(["a", "b"], index=["item", "weight"])
        flags = ["--item", "item", "--rater", "variable", "--label", "value"]
    if layout == "partitioned":
        monkeypatch.setattr(loading, "estimate_encoding_bytes", lambda *_: 2**60)
    sample.write_csv(path := tmp_path / "sample.csv")
    arguments = ["agree", path, *flags, "--coefficient", "fleiss_kappa", "--ci", "none"]
    assert "--weight weight" in run_expecting_error(*arguments)
    assert run_json(*arguments, "--weight", "weight")[0]["value"] == pytest.approx(expected)


@pytest.mark.parametrize("row_count", [4, 6, 8])
def test_small_table_with_an_unrelated_size_passes(row_count):
    a, b = [2, 1, 3, 1, 2, 3, 1, 3][:row_count], [2, 1, 3, 2, 3, 1, 3, 2][:row_count]
    frame = pl.DataFrame({"a": a, "b": b, "size": [12, 40, 7, 31, 18, 9, 55, 23][:row_count]})
    assert fk.Ratings.from_wide(frame, raters=["a", "b"]).n_items == row_count
    tally = frame.to_pandas().groupby(["a", "b"], as_index=False).sum()
    with expect_failed_check("unused_frequency_column", 'frequency="size"'):
        fk.Ratings.from_wide(tally, raters=["a", "b"])


def test_long_data_with_weights_is_refused_as_long_data():
    rows = {"item": [1, 1, 2, 2] * 5, "label": range(20), "weight": [2.5, 7.5] * 10}
    with expect_failed_check("long_data_as_wide"):
        fk.Ratings.from_wide(rows)
