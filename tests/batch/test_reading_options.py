"""Each reading option gives the same results in memory, on disk and on a Dask cluster."""

import numpy as np
import polars as pl
import pytest

import fastkappa as fk
from tests.batch.helpers import SMALL_MEMORY_LIMIT, was_partitioned
from tests.tables import LONG

ROW_COUNT = 9000
_random = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "item": np.arange(ROW_COUNT) // 3,
        "rater": np.tile(["ann", "ben", "cho"], ROW_COUNT // 3),
        **{name: _random.integers(3, size=ROW_COUNT) for name in ("label", "a_x", "a_y", "b_x")},
        "b_y": _random.integers(3, size=ROW_COUNT),
        "answer": _random.choice(["It is 1.", "2/3", "3", "no idea"], ROW_COUNT),
        "tags": _random.choice(["a+b", "b", "b + a", "c"], ROW_COUNT),
        "round": _random.choice(["1", "2", "10", ""], ROW_COUNT),
    }
).with_columns(count=pl.col("item") % 4, group=pl.col("item") // 2)
# The first rating has a label of its own, which the last row replaces.
FRAME = pl.concat([FRAME[:1].with_columns(label=pl.lit(3, pl.Int64)), FRAME])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("options")
    for index, batch in enumerate(FRAME.iter_slices(2500)):
        batch.write_csv(directory / f"part-{index}.csv")
    return directory


@pytest.mark.parametrize(
    "options",
    [
        LONG | {"duplicates": "last"},
        LONG | {"duplicates": "last", "where": "round > 1", "recode": {2: 1}},
        LONG | {"duplicates": "last", "frequency": "count"},
        LONG | {"label": "answer", "label_pattern": r"(\d)"},
        LONG | {"label": "tags", "label_separator": "+"},
        LONG | {"item": "group", "duplicates": "union"},
        {"raters": "{label}_{rater}", "where": "_row_index >= 0", "frequency": "count"},
        {
            "raters": ["a_x", "answer"],
            "label_pattern": r"(\d)",
            "where": "round <> 2",
            "categories": range(4),
        },
    ],
    ids=str,
)
def test_partitions_match_memory(directory, client, options):
    constructor = fk.Ratings.from_long if "label" in options else fk.Ratings.from_wide

    def summarize(ratings):
        table = fk.agreement(ratings, coefficients="brennan_prediger", n_resamples=100)
        return table.rows(), [estimate.rows for estimate in table.result.estimates]

    expected = summarize(constructor(FRAME, **options))
    for ratings in (
        constructor(directory, memory_limit=SMALL_MEMORY_LIMIT, **options),
        constructor(fk.DaskFiles(fk.open_source(directory)), **options),
    ):
        assert was_partitioned(ratings)
        assert summarize(ratings) == expected


def test_label_of_a_dropped_duplicate_is_no_category_of_unmerged_data(monkeypatch):
    monkeypatch.setattr("fastkappa.batch.merging._MIN_MERGE_BYTES", 0)
    frame = FRAME.with_columns(pl.col("label") + 4 * (pl.col("item") % 400))
    options = LONG | {"duplicates": "last"}
    ratings = fk.Ratings.from_long(frame.lazy(), memory_limit=SMALL_MEMORY_LIMIT, **options)
    assert ratings._encoded_ratings[0].unmerged
    expected = fk.brennan_prediger(frame, ci=None, **options).value
    assert fk.brennan_prediger(ratings, ci=None).value == pytest.approx(expected, abs=1e-13)


def test_workers_read_virtual_columns(directory, client):
    options = {"item": "_row_index", "rater": "_file", "label": "a_x"}
    ratings = fk.Ratings.from_long(fk.DaskFiles(fk.open_source(directory)), **options)
    assert fk.conger_kappa(ratings).value == pytest.approx(
        fk.conger_kappa(directory, **options).value
    )


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.Categorical, pl.Enum(list("012"))])
def test_column_of_lists_survives_the_shuffle(tmp_path, client, dtype):
    members = pl.col("a_x", "a_y").cast(pl.String).cast(dtype)
    frame = FRAME[1:300].with_columns(
        label=pl.when(pl.col("b_x") > 0).then(pl.concat_list(members))
    )
    frame.write_parquet(tmp_path / "a.parquet")
    result = fk.krippendorff_alpha(fk.DaskFiles(fk.open_source(tmp_path)), level="masi", **LONG)
    assert result.value == pytest.approx(fk.krippendorff_alpha(frame, level="masi", **LONG).value)


def test_aggregate_condition_is_refused_on_a_cluster(directory):
    with pytest.raises(fk.InputError, match="test each row by itself"):
        fk.agreement(fk.DaskFiles(fk.open_source(directory)), **LONG, where="a_x > avg(a_x)")
