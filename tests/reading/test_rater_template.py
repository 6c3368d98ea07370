import numpy as np
import pytest

import fastkappa as fk

COLUMNS = {
    "item_id": [1, 2, 3, 4],
    "tone_ann": list("aabb"),
    "main_topic_ann": [1, 2, 1, 2],
    "tone_ben": list("abbb"),
    "main_topic_ben": [1, 2, 1, 2],
}


def test_each_question_has_its_own_result():
    table = fk.agreement(
        COLUMNS, item="item_id", raters="{label}_{rater}", coefficients="cohen_kappa"
    )
    assert table.select("label", "value").rows() == [("tone", 0.5), ("main_topic", 1.0)]


def test_template_names_the_raters():
    assert set(fk.rater_table(COLUMNS, raters="tone_{rater}")["rater"]) == {"ann", "ben"}


def test_rater_names_may_contain_the_separator():
    names = [f"{label}_{rater}" for label in ("a", "b") for rater in ("ann_lee", "ben_fox")]
    columns = {name: [0, 1, 1] for name in names}
    table = fk.agreement(columns, raters="{label}_{rater}", coefficients="cohen_kappa")
    assert table["label"].to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("raters", "cause"),
    [
        ("{label}_{rater}", "'item_id' matches raters=, but no second"),
        ("{label}-{rater}", "No column"),
        ("{label}_ann", "has {rater} once"),
        (["tone_{rater}", "item_id"], "stands alone"),
        ("*_{rater}", "both match"),
    ],
)
def test_invalid_template_names_its_cause(raters, cause):
    with pytest.raises(fk.InputError) as raised:
        fk.Ratings.from_wide(COLUMNS, raters=raters)
    assert cause in str(raised.value)


def test_item_columns_select_items_and_keep_rater_names():
    rows = {"coder": ["ann", "ben"], "site": ["n", "s"], "q1": [0, 0], "q2": [1, 1], "q3": [0, 1]}
    expected = fk.cohen_kappa([0, 1, 0], [0, 1, 1]).value
    assert fk.cohen_kappa(rows, rows="raters", item_columns="q*").value == expected
    assert set(fk.rater_table(rows, item_columns="q*")["rater"]) == {"ann", "ben"}
    assert set(fk.rater_table(rows, item_columns="q*", rater="site")["rater"]) == {"n", "s"}


def test_rows_of_one_rater_are_joined():
    rows = {
        "worker": ["a", "b", "a", "b"],
        "q1": ["x", "x", None, None],
        "q2": ["y", "x", None, None],
        "q3": [None, None, "y", "y"],
        "q4": [None, None, "x", "x"],
    }
    options = {"item_columns": "q*", "rater": "worker"}
    result = fk.cohen_kappa(rows, **options)
    assert (result.value, result.n_items) == (fk.cohen_kappa(list("xyyx"), list("xxyx")).value, 4)
    assert "Joined 2 rows to an earlier row of the same rater." in result.notes
    rows["q2"][3] = "y"
    with pytest.raises(fk.InputError, match="duplicates"):
        fk.cohen_kappa(rows, **options)
    assert fk.cohen_kappa(rows, **options, duplicates="last").value == 1
    assert fk.cohen_kappa(rows, **options, duplicates="first").value == result.value


def test_thousands_of_named_raters_are_read():
    labels = np.random.default_rng(0).integers(3, size=(20_000, 4))
    columns = {f"r{index}": row for index, row in enumerate(labels)}
    assert fk.Ratings.from_wide(columns, raters=list(columns)).n_ratings == labels.size
