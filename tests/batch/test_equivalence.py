"""Every coefficient has the same result in memory, on disk and on Dask."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastkappa as fk
from fastkappa.batch import dask_partitions, disk_partitions, label_counts, merging
from fastkappa.coefficients import COEFFICIENTS
from tests.inference.test_random_raters import generate_unequal_raters
from tests.tables import LONG, as_long, generate_scores

LIMIT = {"memory_limit": "100kB"}
VARIANTS = [
    *(("krippendorff_alpha", {"level": x}) for x in ("nominal", "ordinal", "interval", "ratio")),
    *(("icc", {"form": form}) for form in ("ICC(1,1)", "ICC(2,k)")),
    *((name, {}) for name in COEFFICIENTS if name not in ("krippendorff_alpha", "icc")),
    *((name, {"weights": "quadratic"}) for name in ("scott_pi", "fleiss_kappa", "gwet_ac")),
]
# The variants that need the patterns merged, whatever the labels.
MERGED_ONLY = {"ordinal", "ICC(2,k)", "cohen_kappa", "conger_kappa", "light_kappa"}
MERGED_ONLY |= {"pearson", "spearman", "kendall_tau", "kendall_w"}


def to_dask(frames):
    frames = [frame.to_pandas() for frame in frames]
    return dd.from_delayed(list(map(dask.delayed, frames)), frames[0][:0], verify_meta=False)


def read_three_ways(frames, directory, **options):
    """Return the ratings of some frames in memory, and a list of those on disk and on Dask."""
    for index, frame in enumerate(frames):
        frame.write_parquet(directory / f"{index}.parquet")
    options = LONG | options
    in_memory = fk.Ratings.from_long(directory, **options)
    partitioned = [
        fk.Ratings.from_long(d, **options, **LIMIT) for d in (directory, to_dask(frames))
    ]
    flags = [ratings._encoded_ratings[0].was_partitioned for ratings in (in_memory, *partitioned)]
    assert flags == [False, True, True]
    return in_memory, partitioned


def estimate_or_explain(name, options, ratings, **interval):
    try:
        return getattr(fk, name)(ratings, **options, **interval)
    except fk.InputError as error:
        return str(error)


@st.composite
def rating_files(draw, max_label):
    """Three files of long ratings whose label columns differ in dtype."""
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    item_count, rater_count = 4000, draw(st.sampled_from([2, 3, 7]))
    table = generator.integers(1, max_label, size=(item_count, 1)) + generator.integers(
        2, size=(item_count, rater_count)
    )
    table = np.where(generator.random(table.shape) < draw(st.sampled_from([0, 0.5])), np.nan, table)
    table[draw(st.sampled_from([12, item_count])) :, 1:] = np.nan  # Most may have one rating.
    table[:5, :2] = np.arange(10).reshape(5, 2) // 3 + 1
    frame = as_long(table)
    dtypes = draw(
        st.lists(
            st.sampled_from([pl.Int16, pl.Float32, pl.Float64, pl.String]), min_size=3, max_size=3
        )
    )
    return [
        frame[index::3].cast({"label": pl.Int64}).cast({"label": dtype})
        for index, dtype in enumerate(dtypes)
    ]


@settings(max_examples=4)
@given(frames=rating_files(max_label=5))
def test_merged_partitions_equal_memory(frames, tmp_path_factory):
    in_memory, partitioned = read_three_ways(frames, tmp_path_factory.mktemp("files"))
    results = [estimate_or_explain(*variant, in_memory, n_resamples=20) for variant in VARIANTS]
    assert sum(isinstance(result, fk.Estimate) for result in results) >= 12
    for ratings in partitioned:
        for variant, expected in zip(VARIANTS, results, strict=True):
            assert estimate_or_explain(*variant, ratings, n_resamples=20) == expected


@settings(max_examples=4)
@given(frames=rating_files(max_label=2000))
def test_unmerged_partitions_equal_memory(frames, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merging, "_MIN_MERGE_BYTES", 0)
        in_memory, partitioned = read_three_ways(frames, tmp_path_factory.mktemp("files"))
    for ratings in partitioned:
        assert ratings._encoded_ratings[0].unmerged
        assert (ratings.n_items, ratings.n_ratings) == (in_memory.n_items, in_memory.n_ratings)
        for name, options in VARIANTS:
            if MERGED_ONLY & {name, *options.values()}:
                assert "partitioned" in estimate_or_explain(name, options, ratings, ci=None)
                continue
            result, expected = (
                estimate_or_explain(name, options, data, ci="analytic")
                for data in (ratings, in_memory)
            )
            if isinstance(expected, str):
                assert result == expected
            elif name == "icc" and expected.details["method"] == "reml":
                assert "differ in number of ratings" in result
            else:
                assert (result.n_items, result.rows) == (expected.n_items, expected.rows)
                assert result.notes == expected.notes
                assert (result.value, result.low) == pytest.approx((expected.value, expected.low))


@pytest.mark.usefixtures("force_unmerged")
def test_few_paired_items_among_many_single_ratings(tmp_path):
    table = generate_scores(12_000, 2)
    table[20:, 1] = np.nan
    in_memory, partitioned = read_three_ways(list(as_long(table).iter_slices(7000)), tmp_path)
    expected = fk.krippendorff_alpha(in_memory, level="interval", n_resamples=4000)
    for ratings in partitioned:
        result = fk.krippendorff_alpha(ratings, level="interval", n_resamples=4000)
        assert (result.value, result.n_items) == (pytest.approx(expected.value), 20)
        limits = pytest.approx((expected.low, expected.high), abs=0.4 * expected.se)
        assert (result.low, result.high) == limits


@pytest.mark.usefixtures("force_unmerged")
@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_one_dask_partition_of_continuous_labels(level):
    frame = as_long(generate_scores(6000, 2, digits=3))
    ratings = fk.Ratings.from_long(to_dask([frame]), **LONG, **LIMIT)
    encoded = ratings._encoded_ratings[0]
    assert len(encoded.scale) < frame["label"].n_unique()
    assert not encoded.unmerged.has_shared_scale
    expected = fk.krippendorff_alpha(fk.Ratings.from_long(frame, **LONG), level=level)
    assert fk.krippendorff_alpha(ratings, level=level) == expected


def test_unshared_scales_are_refused_for_nominal_labels(tmp_path, force_unmerged):
    frames = list(as_long(generate_scores(6000, 2)).iter_slices(7000))
    assert label_counts.MAX_LABEL_COUNT < 6000
    for ratings in read_three_ways(frames, tmp_path)[1]:
        with pytest.raises(fk.InputError, match=r"\(nominal\) does not support partitioned"):
            fk.krippendorff_alpha(ratings, level="nominal")


@pytest.mark.parametrize("groups", [["1.1", "1.10"], ["north", "south"]])
def test_text_column_whose_first_rows_are_null(groups, tmp_path):
    frame = as_long(generate_scores(3000, 2, digits=0))
    group = pl.col("item").mod(3).replace_strict({0: None, 1: groups[0], 2: groups[1]})
    frames = [f.with_columns(group=group).sort("group") for f in frame.iter_slices(3000)]
    in_memory, partitioned = read_three_ways(frames, tmp_path, by="group")
    expected = fk.agreement(in_memory, level="nominal", ci=None)
    assert set(expected["group"]) == {None, *groups}
    for ratings in partitioned:
        assert fk.agreement(ratings, level="nominal", ci=None).equals(expected)


def test_boolean_integer_and_text_labels(tmp_path):
    items = np.arange(3000)
    labels = [items % 2 == 0, items % 3, np.array(["true", "1", "other"])[items % 3]]
    frames = [
        pl.DataFrame({"item": items, "rater": index, "label": values})
        for index, values in enumerate(labels)
    ]
    in_memory, partitioned = read_three_ways(frames, tmp_path, skip_checks="inconsistent_coding")
    for ratings in partitioned:
        assert ratings.n_ratings == 9000
        assert fk.krippendorff_alpha(ratings) == fk.krippendorff_alpha(in_memory)


def test_large_integer_ids_beside_floats_on_dask():
    ids = [[1, 2**53, 2**53 + 1], [1, 2**53, 2**53 + 1], [0.5]]
    frames = [
        pl.DataFrame({"item": items, "rater": index, "label": list("xyz")[: len(items)]})
        for index, items in enumerate(ids)
    ]
    assert fk.Ratings.from_long(to_dask(frames), **LONG).n_items == 4


@pytest.mark.parametrize("constructor", ["from_pandas", "from_map"])
def test_list_labels_on_dask(constructor):
    sets = [["a"], ["a", "b"], [], ["b", "c"], ["c", "b"], ["a"]]
    frame = pd.DataFrame({"item": [1, 1, 2, 3, 3, 2], "rater": [1, 2, 1, 1, 2, 2], "label": sets})
    if constructor == "from_pandas":
        data = dd.from_pandas(frame, npartitions=2)
    else:
        data = dd.from_map(lambda start: frame[start : start + 3], [0, 3])
    result, expected = (
        fk.krippendorff_alpha(fk.Ratings.from_long(d, **LONG), level="masi") for d in (data, frame)
    )
    assert result == expected


@pytest.mark.parametrize("design", [{}, {"by": "group"}, {"cluster": "page", "weight": "weight"}])
@pytest.mark.parametrize("rater_count", [12, 60])
@pytest.mark.parametrize("max_cell_count", [0, 10**9])
def test_interval_for_new_raters(rater_count, design, max_cell_count, tmp_path, monkeypatch):
    monkeypatch.setattr(disk_partitions, "_MAX_SMALL_ROW_COUNT", 0)
    monkeypatch.setattr(dask_partitions, "_MAX_SMALL_ROW_COUNT", 0)
    merge_cells = merging._merge_rater_cells
    monkeypatch.setattr(
        merging, "_merge_rater_cells", lambda *a: merge_cells(*a[:3], max_cell_count > 0)
    )
    frame = as_long(generate_unequal_raters(1500, rater_count, 1 - 4 / rater_count))
    item = pl.col("item")
    frame = frame.with_columns(group=item % 2, page=item // 5, weight=item % 3 + 1)
    in_memory, partitioned = read_three_ways(list(frame.iter_slices(3500)), tmp_path, **design)
    options = {"coefficients": "krippendorff_alpha", "level": ["nominal", "ordinal"]}
    expected = fk.agreement(in_memory, **options, n_resamples=50)
    assert (expected["random_rater_low"] < expected["low"]).all()
    for ratings in partitioned:
        assert fk.agreement(ratings, **options, n_resamples=50).equals(expected)


@pytest.mark.usefixtures("force_unmerged")
def test_interval_for_new_raters_of_unmerged_scores(tmp_path):
    table = generate_scores(3000, 40, missing_rate=0.9) * np.linspace(0.8, 1.2, 40)
    in_memory, partitioned = read_three_ways(list(as_long(table).iter_slices(7000)), tmp_path)
    expected = fk.krippendorff_alpha(in_memory, level="interval", ci="analytic")
    assert expected.random_rater_low < expected.low - 0.02
    for ratings in partitioned:
        assert ratings._encoded_ratings[0].unmerged
        result = fk.krippendorff_alpha(ratings, level="interval", ci="analytic")
        assert result.random_rater_low == pytest.approx(expected.random_rater_low)
