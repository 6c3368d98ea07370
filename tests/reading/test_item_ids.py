import pandas as pd
import pytest

import fastkappa as fk
from tests.reading.helpers import expect_failed_check

WIDE = pd.DataFrame({"x": list("aabb"), "y": list("abbb")}, index=list("pqrs"))
COUNTS = {"p": {"a": 2}, "q": {"a": 1, "b": 1}, "r": {"b": 2}, "s": {"b": 2}}
LISTS = {item: list(row) for item, row in WIDE.iterrows()}
LONG = WIDE.rename_axis("item").melt(var_name="rater", value_name="label", ignore_index=False)


@pytest.mark.parametrize(
    "read_ratings",
    [
        lambda: fk.Ratings.from_wide(WIDE),
        lambda: fk.Ratings.from_wide(WIDE.to_dict()),
        lambda: fk.Ratings.from_wide({"x": WIDE["x"], "y": WIDE["y"][::-1]}),
        lambda: fk.Ratings.from_wide(WIDE.T, rows="raters"),
        lambda: fk.Ratings.from_counts(COUNTS),
        lambda: fk.Ratings.from_counts(pd.DataFrame(COUNTS).T),
        lambda: fk.Ratings.from_lists(LISTS),
        lambda: fk.Ratings.from_lists(pd.Series(LISTS)),
        lambda: fk.Ratings.from_long(LONG, rater="rater", label="label"),
        lambda: fk.Ratings.from_long(
            LONG.set_index("rater", append=True), rater="rater", label="label"
        ),
    ],
)
def test_index_or_keys_are_item_ids(read_ratings):
    table = fk.item_table(read_ratings())
    assert table["item"][0] == "q"
    assert sorted(table["item"]) == list("pqrs")


def test_index_names_the_raters_in_rows():
    assert set(fk.rater_table(WIDE.T, rows="raters")["rater"]) == {"x", "y"}


def test_filtered_frame_keeps_its_row_numbers():
    frame = WIDE.reset_index(drop=True)
    assert fk.item_table(frame.iloc[[1, 3, 0]])["item"][0] == 1


def test_repeated_row_numbers_are_not_ids():
    frame = WIDE.reset_index(drop=True)
    ratings = fk.Ratings.from_wide(pd.concat([frame, frame]))
    assert ratings.n_items == 8
    judge = pd.concat([frame["x"], frame["y"]])
    assert fk.validate_judge(ratings, judge).kappa.n_items == 8
    with pytest.raises(fk.InputError, match="needs item="):
        fk.Ratings.from_long(pd.concat([frame, frame]), label="x")


def test_repeated_id_is_one_item():
    frame = pd.concat([WIDE[["x"]], WIDE[["y"]]])
    assert fk.cohen_kappa(frame).value == fk.cohen_kappa(WIDE).value
    counts = pd.DataFrame(COUNTS).T.iloc[[0, 1, 1]]
    with expect_failed_check("duplicate_keys", "reset_index"):
        fk.Ratings.from_counts(counts)
    assert fk.Ratings.from_counts(counts.reset_index(drop=True)).n_items == 3


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2026-01", periods=4, freq="M"),
        pd.date_range("2026-01-01", periods=4, tz="Asia/Kolkata"),
        pd.interval_range(0, 4),
        pd.CategoricalIndex(list("pqrs")),
        pd.MultiIndex.from_product([[1, 2], ["u", "v"]]),
        pd.Index([1, "a", 2.5, None]),
        pd.Index([(1, 2), (1, 3), (2, 2), (2, 3)], tupleize_cols=False),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_any_kind_of_index_is_accepted(index):
    assert fk.cohen_kappa(WIDE.set_axis(index)).value == 0.5


@pytest.mark.parametrize("convert", [lambda series: series, dict])
def test_labels_and_weights_pair_by_id(convert):
    weight = pd.Series([1.0, 2, 3, 4], WIDE.index)
    expected = fk.cohen_kappa(list("abb"), list("bbb"), weight=[2, 3, 4])
    a, b = convert(WIDE["x"]), convert(WIDE["y"][:0:-1])
    assert fk.cohen_kappa(a, b, weight=convert(weight[::-1])).value == expected.value
    assert fk.cohen_kappa(a, convert(WIDE["y"][::-1])).value == 0.5


def test_weights_of_a_frame_pair_by_id():
    weight = pd.Series([1.0, 2, 3, 4], WIDE.index)
    expected = fk.cohen_kappa(WIDE, weight=weight.to_numpy()).value
    assert fk.cohen_kappa(WIDE, weight=weight[::-1]).value == expected
    with expect_failed_check("index_order", "pass an array"):
        fk.cohen_kappa(WIDE, weight=weight.reset_index(drop=True))


def test_conflict_within_a_repeated_index_advises_resetting_it():
    grouped = WIDE.set_axis(list("ppqq"))
    with expect_failed_check("conflicting_duplicates", r"reset_index\(drop=True\)"):
        fk.Ratings.from_wide(grouped)
    assert fk.Ratings.from_wide(grouped.reset_index(drop=True)).n_items == 4


def test_list_of_series_is_matched_by_index():
    frame = pd.DataFrame({"a": list("xxyyz"), "b": list("xyyyz")}, index=list("pqrst"))
    weights = pd.Series([1, 2, 3, 4, 5], frame.index)
    raters = [frame["a"], frame["b"][::-1]]
    result = fk.cohen_kappa(raters, rows="raters", weight=weights[::-1])
    assert result.value == pytest.approx(fk.cohen_kappa(frame, weight=weights).value)
    assert fk.item_table(raters, rows="raters")["item"][0] == "q"
    items = [row[:: -1 if name == "q" else 1] for name, row in frame.iterrows()]
    assert fk.rater_table(items).equals(fk.rater_table(frame.to_numpy()))
